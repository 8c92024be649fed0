package source

import (
	"time"

	"github.com/tasklog-dev/tasklog"
)

// Facts is what one frame says, in terms that no longer depend on the agent.
// Throughout, the zero value of a field means that the frame does not say.
type Facts struct {
	// Unreadable marks a frame that should name a task or an inventory and does not.
	Unreadable bool
	// NotUnderstood marks a frame that was kept for its structure, and of which some or all means nothing to
	// this release. The other facts take effect all the same.
	NotUnderstood bool
	// At is the frame's own time.
	At time.Time
	// SessionID is the id on the frame, which need not be the run's first.
	SessionID string

	// Folder, Commit, Branch, AgentVersion and Model describe the run.
	Folder, Commit, Branch, AgentVersion, Model string

	// Cost is set if the frame says what the conversation has cost so far.
	Cost *Cost

	// Turn is set if the frame begins or ends a turn.
	Turn Turn
	// Inventory is true if Updates lists every live background task of the run.
	Inventory bool
	// Updates take effect in order.
	Updates []Update
	// Open is set for an open frame, and for no other.
	Open *OpenFacts
}

// OpenFacts is what an open frame says of its run. It takes effect after the frame's update.
type OpenFacts struct {
	Source tasklog.Source
	// Live has an entry for every live task of the run. It is nil unless the frame has an inventory.
	Live []Update
	// LostAfter is how long the run may be silent from now on.
	LostAfter time.Duration
	// Close is true if the run is over.
	Close bool
}

// Turn marks a boundary of a turn of the conversation.
type Turn int

// The boundaries. A dialect that knows at the start whose turn it is needs only UserTurnBegan.
// Otherwise the fold pairs beginnings and ends in order.
const (
	// TurnBegan begins a turn when it is not yet known who started it.
	TurnBegan Turn = iota + 1
	// UserTurnBegan begins a turn that the user started.
	UserTurnBegan
	// UserTurnEnded ends a turn that the user started.
	UserTurnEnded
	// OtherTurnEnded ends a turn that something else started, such as a notification.
	OtherTurnEnded
)

// Signal is what an update says about a task's life.
type Signal int

// The signals.
const (
	// Describe only adds details. It does not show that the task is at work.
	Describe Signal = iota
	// Start is the launch of a life. A run must send it once for each life.
	Start
	// Progress shows that the task is at work. An inventory's entries use it too.
	Progress
	// SetStatus gives a live Status outright. After a reported end it opens the next life.
	SetStatus
	// End gives a finished Status. More may follow, so the task is not yet settled.
	End
	// Notify is an End after which nothing more is expected, so it settles the life.
	Notify
	// Retract repeats the run's latest Notify, which has turned out not to be the agent's, and undoes it.
	Retract
)

// Copy says how likely a start is to be a copy that a fork made of another session's.
type Copy int

// The likelihoods, in rising order.
const (
	CopyNever Copy = iota
	// CopyPossible marks a start in which nothing shows which session made it.
	CopyPossible
	// CopyLikely marks a start that names another session than the one it is in.
	CopyLikely
)

// Guess says when an ending is only the agent's guess at how a task of an earlier process ended.
type Guess int

// The conditions for a guess.
const (
	// GuessNever marks an ending that is a report.
	GuessNever Guess = iota
	// GuessAtStart marks a guess if the run has neither mentioned the task nor begun a turn.
	GuessAtStart
	// GuessIfUnmentioned marks a guess if the run has not mentioned the task.
	GuessIfUnmentioned
	// GuessAlways marks an ending that is known to be a guess.
	GuessAlways
)

// Update is what a frame says about one task.
type Update struct {
	// Task is the agent's id. An update that names an unknown task creates it.
	Task string
	// Alias names the latest task to have been given that alias. If there is none, Task is used;
	// if that is empty, the update is ignored.
	Alias  string
	Signal Signal
	// Life is the agent's id for the life, and Call that of the tool call that began it.
	// Within one task, the ids of lives must sort in the order of those lives.
	Life, Call string
	// ByTime marks an update from one of several files that together record a session, and that
	// may be read in any order. Its life is found by its call and its time, not by its order in
	// the run. A subagent's second Notify in one run then shows that it resumed in between, unless it
	// only repeats the first.
	ByTime bool
	// IfKnown makes the fold ignore the update rather than create the task.
	IfKnown bool
	// IsPatch marks an update from an open frame. Its Task is an id among those of its Source, it is about
	// the latest life, and each of its values replaces the one before.
	IsPatch bool
	// Secondhand marks what one file says of a task that has a file of its own. Wherever that has recorded a life,
	// it decides how the life ends, and whether it outlasts a run.
	Secondhand bool
	// Copy matters only with Start.
	Copy Copy

	// These fields describe the task as a whole. Most are those of [tasklog.Task].

	// Source overrides the dialect's.
	Source     tasklog.Source
	Kind       tasklog.Kind
	NativeType string
	Title      string
	Command    string
	Model      string
	Parent     string
	OutputFile string
	Aliases    []string
	Details    map[string]string
	Background bool
	// Foreground takes Background back. Only a patch may have it.
	Foreground bool
	// Moved says that the task began in the foreground, in a frame that is also its first.
	Moved   bool
	Ambient *bool
	// Prompt is what began the life. Resumes says that this is not the task's first, even if no earlier one is known.
	Prompt  string
	Resumes bool
	// Spent holds running totals of the task's model calls.
	Spent []Spending
	// StartedAt and EndedAt are for times other than the frame's own.
	StartedAt, EndedAt time.Time

	// These fields describe the progress of a life.

	Activity string
	LastTool string
	Usage    tasklog.Usage
	Tree     *Tree
	// Waiting turns a running life into one that waits for a person, or back. Unlike SetStatus, it never
	// changes a life that has finished.
	Waiting *bool
	// InferredWait is like Waiting, for a wait that the agent does not report. It points to the time at which the
	// wait began, or to zero if there is none. It never ends a wait that was reported.
	InferredWait *time.Time

	// These fields describe the status or the end of a life.

	// Status is live with SetStatus, and finished with End or Notify. Other signals ignore it.
	Status       tasklog.Status
	NativeStatus string
	Summary      string
	Error        string
	ExitCode     *int
	Guess        Guess
	// Report is a result that was delivered apart from the ending. It takes the place of any Summary.
	Report string
	// ObservedModel is a model that was seen at work. It counts only until an update gives a Model.
	ObservedModel string
	// LastError is the error with which the task's own record ends, or "" if the record has gone on since.
	// It is the life's error unless the ending gives one. Any signal may have it, and Report too.
	LastError *string
	// Tentative marks a reported ending that a later one replaces.
	Tentative bool
	// Vanished marks an ending that nobody reported: the task was found to be gone.
	// It counts as a drop, and Progress or SetStatus revives the task.
	Vanished        bool
	NoticeDelivered *bool
}

// Tree is an update to a workflow. Its entries are merged by index, field by field.
type Tree struct {
	Name   string
	Phases []tasklog.Phase
	Agents []tasklog.Agent
	// Provisional marks entries pieced together from a poorer source, whose indexes may not be the
	// agent's. They show only until the first entries that are not provisional.
	Provisional bool
	// Traces is keyed by an agent's index. Only the files of a session on disk have it.
	Traces map[int]AgentTrace
}

// AgentTrace is what a history needs to know of a workflow's agent, and no view shows.
type AgentTrace struct {
	// ID names the agent's latest attempt. Unlike the index, it is the same in provisional and real trees.
	ID      string
	EndedAt time.Time
}
