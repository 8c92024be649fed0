package tasklog

import "time"

// Run is the view of one recording: one agent process, one file, or one connection's share of a session.
type Run struct {
	ID string `json:"id"`
	// Session is the first session id that the run saw, and SessionIDs is every one.
	Session    string    `json:"session"`
	SessionIDs []string  `json:"session_ids,omitempty"`
	Source     Source    `json:"source,omitempty"`
	Status     RunStatus `json:"status"`

	// Supersedes lists the runs in which an earlier release recorded the same input, and kept less of it.
	// SupersededBy is set on those.
	Supersedes   []string `json:"supersedes,omitempty"`
	SupersededBy string   `json:"superseded_by,omitempty"`

	Labels map[string]string `json:"labels,omitempty"`
	// Input names the file or server that was read, or the program that was run.
	Input string `json:"input,omitempty"`
	// OnDisk marks one of the runs that together record a session from the agent's own files. Each file has a run,
	// and so does a wrapped process whose tasks are in those files.
	OnDisk bool   `json:"on_disk,omitzero"`
	Host   string `json:"host,omitempty"`
	Folder string `json:"folder,omitempty"`
	Commit string `json:"commit,omitempty"`
	Branch string `json:"branch,omitempty"`
	// User is the recorder's own claim, which nothing checks.
	User         string `json:"user,omitempty"`
	AgentVersion string `json:"agent_version,omitempty"`
	Model        string `json:"model,omitempty"`
	// CostUSD is the agent's own latest figure, for its conversation and all its tasks. It may include what earlier
	// runs cost, so never add these up: [RunList.CostUSD] and [Stats.CostUSD] count everything once.
	CostUSD *float64 `json:"cost_usd,omitempty"`
	// ExitCode and Signal say how a wrapped process ended.
	ExitCode *int   `json:"exit_code,omitempty"`
	Signal   string `json:"signal,omitempty"`

	// RecordedAt is when the recording began, which for an import is not when the agent ran.
	RecordedAt time.Time `json:"recorded_at"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	EndedAt    time.Time `json:"ended_at,omitzero"`

	// Tasks counts the tasks that the run mentioned, hidden ones too.
	Tasks map[Status]int `json:"tasks,omitempty"`
	// Events counts what the recorder stored.
	Events uint64 `json:"events"`
	// Unreadable counts frames that were broken in the input or that the fold could not read.
	Unreadable int `json:"unreadable,omitzero"`
	// NotUnderstood counts frames that are about tasks, but that this release could read only in part or not
	// at all. They are stored, so a later release may understand them. Until then, tasks may be missing or wrong.
	NotUnderstood int `json:"not_understood,omitzero"`
	// Refused counts frames that were past a limit of size or nesting.
	Refused int `json:"refused,omitzero"`
	// Gaps counts the places where frames are known to be missing.
	Gaps int `json:"gaps,omitzero"`
}

// RunStatus says whether a run can be expected to go on.
type RunStatus string

// A closed or lost run opens again if more of it arrives.
const (
	RunOpen   RunStatus = "open"
	RunClosed RunStatus = "closed"
	RunLost   RunStatus = "lost"
)

// Session is the view of one conversation, across the runs that recorded it.
type Session struct {
	ID   string   `json:"id"`
	Runs []string `json:"runs,omitempty"`
	// TurnStartedAt is when the user's last turn began.
	TurnStartedAt time.Time `json:"turn_started_at,omitzero"`
	// Current holds the IDs of the live tasks, then of at most 20 that finished since the user's
	// last turn began. Foreground and ambient tasks are left out.
	Current []string `json:"current,omitempty"`
}
