// Package query declares what tasklog's services can be asked over NATS.
//
// The methods under tasklog.query only read, and are promised for good. Replies that carry views are
// generic in their type, so that the service can pass on stored JSON without decoding it.
package query

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/rpc"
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
