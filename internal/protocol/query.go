package protocol

import (
	"github.com/tasklog-dev/tasklog"
)

// These are the methods of the query service.
const (
	List    = Method[ListRequest, tasklog.TaskList]("tasklog.query.list")
	Get     = Method[Ref, tasklog.Task]("tasklog.query.get")
	Runs    = Method[RunsRequest, tasklog.RunList]("tasklog.query.runs")
	Run     = Method[Ref, tasklog.Run]("tasklog.query.run")
	Session = Method[Ref, tasklog.Session]("tasklog.query.session")
	Changes = Method[ChangesRequest, ChangePage]("tasklog.query.changes")
	Endings = Method[EndingsRequest, tasklog.EndingList]("tasklog.query.endings")
	Count   = Method[CountRequest, tasklog.TaskCounts]("tasklog.query.tally")
	Status  = Method[StatusRequest, tasklog.Health]("tasklog.query.status")
)

// These are the default and the largest number of items in one reply.
const (
	DefaultLimit = 50
	MaxLimit     = 1000
)

// Ref names a task, a run or a session by an id, an alias, or a prefix that fits only one.
type Ref struct {
	ID string `json:"id"`
}

// These are the orders in which a list can be sorted.
const (
	SortTime   = "time"
	SortTokens = "tokens"
)

// ListRequest asks for a page of tasks.
type ListRequest struct {
	tasklog.Filter
	Sort  string `json:"sort,omitempty"`
	Limit int    `json:"limit,omitzero"`
	// Page is the Next field of the previous reply, or empty for the first page.
	Page string `json:"page,omitempty"`
}

// RunsRequest asks for a page of runs, the latest recorded first.
type RunsRequest struct {
	tasklog.RunFilter
	Limit int    `json:"limit,omitzero"`
	Page  string `json:"page,omitempty"`
}

// CountRequest asks how many tasks appear in some runs.
type CountRequest struct {
	Runs []string `json:"runs"`
}
