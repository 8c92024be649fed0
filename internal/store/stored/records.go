package stored

import (
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
)

// These are the kinds of record in a session. A record's key is its kind, a dot and a name.
// Each record also holds the fold's working state, which only the fold reads.
const (
	KindTask    = "task"
	KindRun     = "run"
	KindSession = "session"
	KindSeen    = "seen"
)

// SessionKey is the key of the one record of KindSession.
const SessionKey = KindSession + "._"

// Task is the record of a task.
type Task struct {
	View tasklog.Task `json:"view"`
	Meta TaskMeta     `json:"meta"`
}

// TaskMeta is what queries need to know of a task besides its view.
type TaskMeta struct {
	// Since is when the task first started or, if that is unknown, was recorded.
	Since time.Time `json:"since"`
	// FirstSeq is the log sequence of the first event about the task. It orders tasks with the same Since.
	FirstSeq uint64 `json:"born"`
	// Runs lists every run that has an event about the task.
	Runs []string `json:"runs"`
	// PastStatuses holds every status that the task has had. From it, a watch can tell which filters the
	// task may have matched before.
	PastStatuses StatusSet `json:"held"`
	// OnlyEndSeen is true if the log has reported nothing of the task but an ending.
	OnlyEndSeen bool `json:"hearsay,omitzero"`
	// CopyLikelihood is 0 if the task was started in this session. It is 1 if its start may be a fork's copy
	// of another session's, and 2 if that is likely.
	CopyLikelihood int              `json:"copy,omitzero"`
	Endings        []tasklog.Ending `json:"endings,omitempty"`
	Episode        Episode          `json:"episode,omitzero"`
	Spending       Spending         `json:"spending,omitzero"`
	// SpentByModel divides a workflow's [tasklog.Task.Spent] among its agents' models, if that is known.
	SpentByModel map[string]tasklog.Spent `json:"spent_by_model,omitempty"`
}

// Episode is the present wait of a waiting task, or the silence of a running one since its latest event.
type Episode struct {
	Status tasklog.Status `json:"status"`
	// Life is the fold's serial of the life.
	Life int `json:"life"`
	// Seq is the log sequence of the event that began the episode. At is the agent's time then, if that is known,
	// and ReceivedAt the recorder's.
	Seq        uint64    `json:"seq"`
	At         time.Time `json:"at,omitzero"`
	ReceivedAt time.Time `json:"received_at,omitzero"`
}

// Spending is the total of [tasklog.Task.Spent], with the log sequence of the event that last changed it.
type Spending struct {
	Seq   uint64 `json:"seq"`
	Total int64  `json:"total"`
}

// StatusSet is the set of statuses that a task has had, and whether it was ever listed by default.
type StatusSet uint16

// WasShown is in the set if the task was ever in the background and not ambient.
const WasShown StatusSet = 1 << 15

// statuses gives each status its bit in a [StatusSet], by index.
var statuses = tasklog.Statuses()

// StatusSetOf returns the set of one status, which is empty if the status is unknown.
func StatusSetOf(status tasklog.Status) StatusSet {
	if i := slices.Index(statuses, status); i >= 0 {
		return 1 << i
	}
	return 0
}

// Run is the record of a run.
type Run struct {
	View tasklog.Run `json:"view"`
	// Position is kept so that the whole run need not be read when a recorder asks where it stands.
	Position Position `json:"position"`
	// Cost is what a total over several runs needs in order to count nothing twice.
	Cost []CostSpan `json:"cost,omitempty"`
}

// Session is the record of a session.
type Session struct {
	View tasklog.Session `json:"view"`
}
