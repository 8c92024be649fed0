// Package query declares what tasklog's services can be asked over NATS.
//
// The methods under tasklog.query only read, and are promised for good. Replies that carry views are
// generic in their type, so that the service can pass on stored JSON without decoding it.
package query

import (
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/rpc"
	"github.com/tasklog-dev/tasklog/internal/stored"
)

// The methods of the query service.
const (
	List    = rpc.Method[ListRequest, TaskPage[tasklog.Task]]("tasklog.query.list")
	Get     = rpc.Method[Ref, tasklog.Task]("tasklog.query.get")
	Runs    = rpc.Method[RunsRequest, RunPage[tasklog.Run]]("tasklog.query.runs")
	Run     = rpc.Method[Ref, tasklog.Run]("tasklog.query.run")
	Session = rpc.Method[Ref, tasklog.Session]("tasklog.query.session")
	Changes = rpc.Method[ChangesRequest, ChangePage[tasklog.Task]]("tasklog.query.changes")
	Endings = rpc.Method[EndingsRequest, EndingPage[tasklog.Task]]("tasklog.query.endings")
	Tally   = rpc.Method[TallyRequest, TallyReply]("tasklog.query.tally")
	Status  = rpc.Method[StatusRequest, Health]("tasklog.query.status")
)

// Limits of one reply.
const (
	DefaultLimit = 50
	MaxLimit     = 1000
)

// Ref names a task, a run or a session by an id, an alias, or a prefix that fits only one.
type Ref struct {
	ID string `json:"id"`
}

// The orders of a list.
const (
	SortTime   = "time"
	SortTokens = "tokens"
)

// ListRequest asks for a page of tasks.
type ListRequest struct {
	tasklog.Filter
	Sort  string `json:"sort,omitempty"`
	Limit int    `json:"limit,omitzero"`
	// Page is the Next of the page before.
	Page string `json:"page,omitempty"`
}

// TaskPage is a page of tasks. It may hold fewer than were asked for, to fit in one message.
type TaskPage[Task any] struct {
	Tasks []Task `json:"tasks"`
	// Total counts the tasks that pass the filter, and Hidden those that only All would add.
	// Only the first page has them.
	Total  int    `json:"total"`
	Hidden int    `json:"hidden"`
	Next   string `json:"next,omitempty"`
	// Cursor starts a watch that delivers every change after this page was read.
	Cursor tasklog.Cursor `json:"cursor"`
	// Behind is how many messages of the log the views lacked when the wait for them ran out.
	Behind uint64 `json:"behind,omitzero"`
}

// RunsRequest asks for a page of runs, the latest recorded first.
type RunsRequest struct {
	tasklog.RunFilter
	Limit int    `json:"limit,omitzero"`
	Page  string `json:"page,omitempty"`
}

// RunPage is a page of runs.
type RunPage[Run any] struct {
	Runs   []Run  `json:"runs"`
	Total  int    `json:"total"`
	Next   string `json:"next,omitempty"`
	Behind uint64 `json:"behind,omitzero"`
}

// ChangesRequest asks for the changes after a cursor. Without one, or with one that can no longer
// be honoured, the reply starts with a reset.
type ChangesRequest struct {
	tasklog.Filter
	Cursor tasklog.Cursor `json:"cursor,omitempty"`
	// Wait holds the reply back until there is a change, for up to 5 seconds.
	Wait bool `json:"wait,omitzero"`
}

// ChangePage is a run of changes.
type ChangePage[Task any] struct {
	Changes []Change[Task] `json:"changes"`
	// Cursor is for the next request. More is true if that would not have to wait.
	Cursor tasklog.Cursor `json:"cursor"`
	More   bool           `json:"more,omitzero"`
}

// Change has the form of a [tasklog.Change].
type Change[Task any] struct {
	Type   tasklog.ChangeType `json:"type"`
	Cursor tasklog.Cursor     `json:"cursor"`
	ID     string             `json:"id,omitempty"`
	Task   *Task              `json:"task,omitempty"`
}

// EndingKey is a position among endings. It means the same in every generation.
type EndingKey struct {
	Seq  uint64 `json:"seq"`
	Task string `json:"task,omitempty"`
	Life int    `json:"life,omitzero"`
}

// EndingsRequest asks for the endings after a position, in order. A key without a task stands for
// the end of its sequence. The filter's Status is held against the ending, not the task.
type EndingsRequest struct {
	tasklog.Filter
	After EndingKey `json:"after"`
	Limit int       `json:"limit,omitzero"`
	// Wait holds the reply back until there is an ending, for up to 5 seconds.
	Wait bool `json:"wait,omitzero"`
}

// EndingPage is a run of endings.
type EndingPage[Task any] struct {
	Endings []Ending[Task] `json:"endings"`
	// Next is the position after the page. More is true if endings are known to follow it.
	Next EndingKey `json:"next"`
	More bool      `json:"more,omitzero"`
}

// Ending is a settled life, with its task as it is now.
type Ending[Task any] struct {
	stored.Ending
	Task Task `json:"task"`
}

// TallyRequest asks how many tasks some runs spoke of.
type TallyRequest struct {
	Runs []string `json:"runs"`
}

// TallyReply counts the tasks that a list shows by status, and the hidden ones apart.
type TallyReply struct {
	Tasks  map[tasklog.Status]int `json:"tasks"`
	Hidden int                    `json:"hidden"`
	Behind uint64                 `json:"behind,omitzero"`
}

// StatusRequest asks how the log and its views are doing.
type StatusRequest struct {
	// Wait first lets the views catch up with the log, within the usual bound.
	Wait bool `json:"wait,omitzero"`
}

// Health is the state of a log and its views.
type Health struct {
	// Events counts the events that recorders stored, and ServiceEvents the rest.
	Events        uint64 `json:"events"`
	ServiceEvents uint64 `json:"service_events"`
	// Lag counts the messages of the log that the views do not hold yet.
	Lag        uint64                 `json:"lag"`
	LastSeq    uint64                 `json:"last_seq"`
	Unreadable uint64                 `json:"unreadable"`
	Tasks      map[tasklog.Status]int `json:"tasks"`
	Runs       int                    `json:"runs"`
	Sessions   int                    `json:"sessions"`

	Generation int `json:"generation"`
	// Projector is absent if none is running.
	Projector  *ProjectorState `json:"projector,omitempty"`
	LogBytes   uint64          `json:"log_bytes"`
	ViewsBytes uint64          `json:"views_bytes"`
	Replicas   int             `json:"replicas"`
	Disk       Disk            `json:"disk,omitzero"`
	Warnings   []string        `json:"warnings,omitempty"`
	// Now is the service's clock.
	Now time.Time `json:"now"`
}
