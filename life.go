package tasklog

import "time"

// Life is one start-to-end of a task.
type Life struct {
	Status       Status    `json:"status"`
	NativeStatus string    `json:"native_status,omitempty"`
	EndCause     EndCause  `json:"end_cause,omitempty"`
	StartedAt    time.Time `json:"started_at,omitzero"`
	EndedAt      time.Time `json:"ended_at,omitzero"`
	Usage        Usage     `json:"usage,omitzero"`
	Summary      string    `json:"summary,omitempty"`
	Error        string    `json:"error,omitempty"`
	ExitCode     *int      `json:"exit_code,omitempty"`
	ResumePrompt string    `json:"resume_prompt,omitempty"`
}

// A view has the fields of its latest life as its own. The next two methods are the only code that
// lists those fields, and a test fails if either lacks one.

// LatestLife returns the part of the view that belongs to its latest life.
func (t *Task) LatestLife() Life {
	return Life{
		Status: t.Status, NativeStatus: t.NativeStatus, EndCause: t.EndCause,
		StartedAt: t.StartedAt, EndedAt: t.EndedAt, Usage: t.Usage,
		Summary: t.Summary, Error: t.Error, ExitCode: t.ExitCode, ResumePrompt: t.ResumePrompt,
	}
}

// SetLatestLife replaces what [Task.LatestLife] returns, and sets Finished to match.
func (t *Task) SetLatestLife(life Life) {
	t.Status = life.Status
	t.NativeStatus = life.NativeStatus
	t.EndCause = life.EndCause
	t.StartedAt = life.StartedAt
	t.EndedAt = life.EndedAt
	t.Usage = life.Usage
	t.Summary = life.Summary
	t.Error = life.Error
	t.ExitCode = life.ExitCode
	t.ResumePrompt = life.ResumePrompt
	t.Finished = life.Status.Finished()
}

// AtLife returns the view as of the end of one of the task's lives, counting from 1, such as that of an
// [Ending]. What is kept only of the latest life, such as a workflow's tree, is left out of an earlier one.
// For the latest life, or one that the task does not have, it returns the view as it is.
func (t *Task) AtLife(life int) Task {
	view := *t
	if life < 1 || life > len(t.EarlierLives) {
		return view
	}
	view.SetLatestLife(t.EarlierLives[life-1])
	view.Life = life
	view.EarlierLives = t.EarlierLives[:life-1]
	view.Finished = true
	view.Settled = true
	view.CanStop = false
	view.Activity = ""
	view.LastTool = ""
	view.Workflow = nil
	return view
}
