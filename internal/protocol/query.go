package protocol

import (
	"github.com/tasklog-dev/tasklog"
)

// These are the methods of the query service.
const (
	List          = Method[ListRequest, tasklog.TaskList]("tasklog.query.list")
	Get           = Method[Ref, tasklog.Task]("tasklog.query.get")
	Runs          = Method[RunsRequest, tasklog.RunList]("tasklog.query.runs")
	Run           = Method[Ref, tasklog.Run]("tasklog.query.run")
	Session       = Method[Ref, tasklog.Session]("tasklog.query.session")
	Changes       = Method[ChangesRequest, ChangePage]("tasklog.query.changes")
	Endings       = Method[EndingsRequest, tasklog.EndingList]("tasklog.query.endings")
	Count         = Method[CountRequest, tasklog.TaskCounts]("tasklog.query.tally")
	CountSessions = Method[CountSessionsRequest, SessionCounts]("tasklog.query.tally_sessions")
	Sources       = Method[SourcesRequest, SourceList]("tasklog.query.sources")
	Status        = Method[StatusRequest, tasklog.Health]("tasklog.query.status")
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
	SortSpent  = "spent"
)

// ListRequest asks for a page of tasks.
type ListRequest struct {
	tasklog.Filter
	Sort  string `json:"sort,omitempty"`
	Limit int    `json:"limit,omitzero"`
	// Page is the Next field of the previous reply, or empty for the first page.
	Page string `json:"page,omitempty"`
	// AwaitSources accepts a source that the log does not have yet, as a watch does.
	AwaitSources bool `json:"await_sources,omitzero"`
}

// RunsRequest asks for a page of runs, the latest recorded first.
type RunsRequest struct {
	tasklog.RunFilter
	Limit int    `json:"limit,omitzero"`
	Page  string `json:"page,omitempty"`
}

// SourcesRequest asks for the sources that have a task or a run.
type SourcesRequest struct {
	// Prefix keeps the sources whose names start with it.
	Prefix string `json:"prefix,omitempty"`
	Limit  int    `json:"limit,omitzero"`
}

// SourceList holds sources, from the one with the most tasks.
type SourceList struct {
	Sources []SourceCount `json:"sources"`
	// Total includes the sources that the limit cut off.
	Total int `json:"total"`
}

// SourceCount is how much a log holds of one source. Tasks counts hidden tasks too, but no copies.
type SourceCount struct {
	Name  tasklog.Source `json:"name"`
	Tasks int            `json:"tasks"`
	Runs  int            `json:"runs"`
}

// CountRequest asks how many tasks appear in some runs.
type CountRequest struct {
	Runs []string `json:"runs"`
}

// CountSessionsRequest asks how many tasks each of some sessions has. It names them by their whole ids.
type CountSessionsRequest struct {
	Sessions []string `json:"sessions"`
}

// SessionCounts counts the tasks of each session that has any, hidden ones too.
type SessionCounts struct {
	Tasks map[string]map[tasklog.Status]int `json:"tasks"`
}
