package tasklog

// Status is where a task stands.
type Status string

// The first four statuses are live and the last four are finished.
const (
	StatusPending   Status = "pending"
	StatusRunning   Status = "running"
	StatusWaiting   Status = "waiting" // for a person
	StatusPaused    Status = "paused"
	StatusCompleted Status = "completed"
	StatusFailed    Status = "failed"
	StatusStopped   Status = "stopped"
	StatusEnded     Status = "ended" // over, outcome unknown
)

// Statuses returns every status, the live ones first.
func Statuses() []Status {
	return []Status{
		StatusPending, StatusRunning, StatusWaiting, StatusPaused,
		StatusCompleted, StatusFailed, StatusStopped, StatusEnded,
	}
}

// Finished reports whether s is the status of a life that is over.
func (s Status) Finished() bool {
	return s == StatusCompleted || s == StatusFailed || s == StatusStopped || s == StatusEnded
}

// EndCause says how the end of a life is known.
type EndCause string

// Every cause but EndReported is inferred, and yields to later evidence.
const (
	EndReported  EndCause = "reported"   // the agent said so
	EndDropped   EndCause = "dropped"    // it left the agent's inventory without a result
	EndRunClosed EndCause = "run_closed" // the process or the input ended first
	EndRunLost   EndCause = "run_lost"   // the recorder's heartbeat lapsed
	EndOrphaned  EndCause = "orphaned"   // a resumed agent guessed at it
)

// Kind is the sort of work that a task does.
type Kind string

// The kinds of task.
const (
	KindShell    Kind = "shell"
	KindAgent    Kind = "agent"
	KindWorkflow Kind = "workflow"
	KindTool     Kind = "tool" // an MCP or plugin call
	KindOther    Kind = "other"
)

// Kinds returns every kind.
func Kinds() []Kind {
	return []Kind{KindShell, KindAgent, KindWorkflow, KindTool, KindOther}
}

// Source names who emitted a frame. Any program may name its own, matching [a-z][a-z0-9-]{0,31}.
type Source string

// The built-in sources.
const (
	SourceClaudeCode Source = "claude-code"
	SourceOpencode   Source = "opencode"
	SourceLich       Source = "lich"
	SourceExec       Source = "exec"
	SourceCodex      Source = "codex"
)

// Sources returns the sources that have a constant here. A log may hold others.
func Sources() []Source {
	return []Source{SourceClaudeCode, SourceOpencode, SourceLich, SourceExec, SourceCodex}
}
