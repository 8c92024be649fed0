package history

import (
	"cmp"
	"time"

	"github.com/tasklog-dev/tasklog"
)

// Change is a change of a life's status, or of how its end is known.
type Change struct {
	Life int `json:"life"`
	// From is absent if the event began the life.
	From     tasklog.Status   `json:"from,omitempty"`
	Status   tasklog.Status   `json:"status"`
	EndCause tasklog.EndCause `json:"end_cause,omitempty"`
	// Inferred is true if the status follows from the event, which did not report it.
	Inferred bool `json:"inferred"`
	// At is when the change happened. It is absent if the frames do not tell.
	At    time.Time      `json:"at,omitzero"`
	Event *tasklog.Event `json:"event"`
}

// Timeline collects the changes of one task.
type Timeline struct {
	// Task is the agent's id.
	Task    string
	Changes []Change
	lives   []tasklog.Life
}

// Note takes the session's next step.
func (s *Timeline) Note(step Step) {
	if !step.Concerns(s.Task) {
		return
	}
	before := s.lives
	s.lives = step.State.Lives(s.Task)
	s.Changes = append(s.Changes, changesOf(step, s.Task, before, s.lives)...)
	// The frame that first names a life often has no time, and one soon after it has.
	if n := len(s.Changes); n > 0 {
		if c := &s.Changes[n-1]; c.From == "" && !c.Status.Finished() {
			c.At = cmp.Or(s.lives[c.Life-1].StartedAt, c.At)
		}
	}
}

// changesOf returns what a step changed of a task's lives.
func changesOf(step Step, task string, before, after []tasklog.Life) (changes []Change) {
	next := 0
	for i, life := range after {
		// A life that is learned of late goes before those that are known. Only its start tells.
		var was tasklog.Life
		if next < len(before) && (len(after)-i == len(before)-next || life.StartedAt.Equal(before[next].StartedAt)) {
			was = before[next]
			next++
		}
		if life.Status == was.Status && life.EndCause == was.EndCause {
			continue
		}
		change := Change{Life: i + 1, From: was.Status, Status: life.Status, EndCause: life.EndCause, Event: step.Event}
		switch {
		case life.Status.Finished():
			change.At, change.Inferred = life.EndedAt, life.EndCause != tasklog.EndReported
		case was.Status == "":
			change.At = life.StartedAt
		default:
			change.Inferred = step.Event.Task != task && (was.EndCause == tasklog.EndRunClosed || was.EndCause == tasklog.EndRunLost)
		}
		change.At = cmp.Or(change.At, step.Happened)
		changes = append(changes, change)
	}
	return changes
}
