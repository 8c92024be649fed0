package tasklog

import "time"

// Task is the view of one shell, subagent, workflow or tool call.
// Its outcome, times, usage and workflow are those of its latest life.
type Task struct {
	// ID is unique in a log, and the same in every log that holds the task.
	ID string `json:"id"`
	// TaskID is the agent's own id, unique in the session.
	TaskID string `json:"task_id"`
	// Aliases are the agent's other names for the task: job ids, tickets, labels.
	Aliases []string `json:"aliases,omitempty"`
	Session string   `json:"session"`
	// Run is the latest run that mentioned the task.
	Run    string `json:"run"`
	Source Source `json:"source"`
	// SameAs is the ID of the original, if this is its copy under another session id.
	SameAs string `json:"same_as,omitempty"`

	Kind       Kind   `json:"kind"`
	NativeType string `json:"native_type,omitempty"`
	// Title is the description at launch. Progress changes only Activity.
	Title    string `json:"title,omitempty"`
	Activity string `json:"activity,omitempty"`
	LastTool string `json:"last_tool,omitempty"`
	Command  string `json:"command,omitempty"`
	Model    string `json:"model,omitempty"`
	// Prompt is what a subagent was asked at its launch, and ResumePrompt what began its latest life, if that
	// is not the first. Each is cut at 4 KiB.
	Prompt       string `json:"prompt,omitempty"`
	ResumePrompt string `json:"resume_prompt,omitempty"`

	// These fields are those of the task's runs: the labels of all, and otherwise of the first that has a value.

	Folder string            `json:"folder,omitempty"`
	Host   string            `json:"host,omitempty"`
	User   string            `json:"user,omitempty"`
	Commit string            `json:"commit,omitempty"`
	Branch string            `json:"branch,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// AgentVersion and RunModel are [Run.AgentVersion] and [Run.Model]. Model is the task's own.
	AgentVersion string `json:"agent_version,omitempty"`
	RunModel     string `json:"run_model,omitempty"`

	Status       Status   `json:"status"`
	NativeStatus string   `json:"native_status,omitempty"`
	EndCause     EndCause `json:"end_cause,omitempty"`
	Finished     bool     `json:"finished"`
	// Settled is true once a finished task's outcome is no longer expected to change.
	// Act on an ending only then.
	Settled    bool `json:"settled"`
	Background bool `json:"background"`
	// Ambient marks the agent's housekeeping.
	Ambient bool `json:"ambient"`
	// CanStop is true while the task is live and its recorder takes stop requests.
	CanStop bool `json:"can_stop,omitzero"`
	// NoticeDelivered says whether the model has been told of the ending, where the source shows it.
	NoticeDelivered *bool `json:"notice_delivered,omitempty"`

	StartedAt       time.Time `json:"started_at,omitzero"`
	BackgroundedAt  time.Time `json:"backgrounded_at,omitzero"`
	StopRequestedAt time.Time `json:"stop_requested_at,omitzero"`
	EndedAt         time.Time `json:"ended_at,omitzero"`
	LastEventAt     time.Time `json:"last_event_at,omitzero"`

	// Spent is summed over all the task's model calls and lives and, for a workflow, over its agents. It leaves out
	// the tasks that this one launched. It is nil unless the agent's records give it exactly.
	Spent *Spent `json:"spent,omitempty"`

	Usage      Usage  `json:"usage,omitzero"`
	Summary    string `json:"summary,omitempty"`
	Error      string `json:"error,omitempty"`
	ExitCode   *int   `json:"exit_code,omitempty"`
	OutputFile string `json:"output_file,omitempty"`
	// Parent is the TaskID of the task that launched this one.
	Parent     string   `json:"parent,omitempty"`
	ToolUseIDs []string `json:"tool_use_ids,omitempty"`
	// Details holds what only one source has, such as a lich worker's branch.
	Details map[string]string `json:"details,omitempty"`

	// Life counts from 1. A resumed subagent has several.
	Life         int       `json:"life"`
	EarlierLives []Life    `json:"earlier_lives,omitempty"`
	Workflow     *Workflow `json:"workflow,omitempty"`

	// Abridged marks a view on a plain NATS subject whose text was left out to fit the message.
	Abridged bool `json:"abridged,omitzero"`
}

// Usage holds the latest figures that the agent gave. They are never sums, and nil means unknown.
type Usage struct {
	Tokens     *int64 `json:"tokens,omitempty"`
	ToolUses   *int64 `json:"tool_uses,omitempty"`
	DurationMS *int64 `json:"duration_ms,omitempty"`
}

// Elapsed returns how long the latest life has lasted by now, and false if that is unknown.
// The clock of a finished task stops at its end or, failing that, at the last sign of it.
func (t *Task) Elapsed(now time.Time) (time.Duration, bool) {
	end := now
	if t.Finished {
		end = t.EndedAt
	}
	switch {
	case !t.StartedAt.IsZero() && !end.IsZero():
		return max(end.Sub(t.StartedAt), 0), true
	case t.Usage.DurationMS != nil && t.Life <= 1: // The agent counts from the start of the first life.
		return time.Duration(*t.Usage.DurationMS) * time.Millisecond, true
	case !t.StartedAt.IsZero() && t.LastEventAt.After(t.StartedAt):
		return t.LastEventAt.Sub(t.StartedAt), true
	}
	return 0, false
}
