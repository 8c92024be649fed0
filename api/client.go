// Package api reads a tasklog: its views now, their changes, and the events behind them.
//
// Reads see earlier writes: each waits, for up to 5 seconds, until the views hold all that the log
// held when it began. They ride out a restart of the server or of the service.
package api

import (
	"context"
	"iter"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/rpc"
)

// The errors that callers can act on. Test for them with errors.Is.
var (
	// ErrInvalid means that a filter, a cursor or a page token is not valid.
	ErrInvalid error = rpc.ErrInvalid
	// ErrNotFound means that nothing has the name, or that it was pruned.
	ErrNotFound error = rpc.ErrNotFound
	// ErrAmbiguous means that a name fits more than one. The message lists some.
	ErrAmbiguous error = rpc.ErrAmbiguous
	// ErrRefused means that a task cannot be stopped or moved. The message says why.
	ErrRefused error = rpc.ErrRefused
	// ErrUnavailable means that no service could answer for 15 seconds.
	ErrUnavailable error = rpc.ErrUnavailable
)

// Client reads one log. It is safe for concurrent use, and holds nothing that needs closing.
type Client struct {
	js  jetstream.JetStream
	log eventlog.Log
}

// New returns a client on the caller's connection.
func New(js jetstream.JetStream) *Client { return &Client{js, eventlog.Open(js)} }

// Sort is the order of a list.
type Sort string

// The orders. Both put the greatest first.
const (
	ByTime   Sort = query.SortTime
	ByTokens Sort = query.SortTokens
)

// ListOptions says which part of a list to return. The zero value is the 50 newest.
type ListOptions struct {
	Sort Sort
	// Limit is the most tasks to return. If it is negative, all are.
	Limit int
	// Page is the Next of an earlier list with the same filter and order.
	Page string
}

// TaskList is part or all of the tasks that pass a filter.
type TaskList struct {
	Tasks []tasklog.Task `json:"tasks"`
	// Total counts the tasks that pass the filter, and Hidden those that only Filter.All would add.
	// Both are 0 on a later page.
	Total  int `json:"total"`
	Hidden int `json:"hidden"`
	// Next is the page that follows, if there is one.
	Next string `json:"next,omitempty"`
	// Cursor starts a watch that delivers every change after this list.
	Cursor tasklog.Cursor `json:"cursor"`
	// Behind is how many events the views lacked when the wait for them ran out.
	Behind uint64 `json:"behind,omitzero"`
}

// List returns the tasks that pass a filter.
func (c *Client) List(ctx context.Context, filter tasklog.Filter, options ListOptions) (*TaskList, error) {
	list := &TaskList{Tasks: []tasklog.Task{}, Next: options.Page}
	for first := true; first || list.Next != "" && wanted(options.Limit, len(list.Tasks)) > 0; first = false {
		request := query.ListRequest{Filter: filter, Sort: string(options.Sort), Limit: wanted(options.Limit, len(list.Tasks)), Page: list.Next}
		page, err := query.List.Call(ctx, c.js.Conn(), request)
		if err != nil {
			return nil, err
		}
		if first {
			list.Total, list.Hidden, list.Cursor, list.Behind = page.Total, page.Hidden, page.Cursor, page.Behind
		}
		list.Tasks, list.Next = append(list.Tasks, page.Tasks...), page.Next
	}
	return list, nil
}

// wanted returns how many more to ask for.
func wanted(limit, have int) int {
	switch {
	case limit < 0:
		return query.MaxLimit
	case limit == 0:
		return query.DefaultLimit - have
	}
	return min(limit-have, query.MaxLimit)
}

// Tasks yields every task that passes a filter, newest first, holding one page in memory at a time.
// An error is the last item.
func (c *Client) Tasks(ctx context.Context, filter tasklog.Filter) iter.Seq2[tasklog.Task, error] {
	return func(yield func(tasklog.Task, error) bool) {
		for options := (ListOptions{Limit: query.MaxLimit}); ; {
			list, err := c.List(ctx, filter, options)
			if err != nil {
				yield(tasklog.Task{}, err)
				return
			}
			for _, task := range list.Tasks {
				if !yield(task, nil) {
					return
				}
			}
			if options.Page = list.Next; list.Next == "" {
				return
			}
		}
	}
}

// Get returns the task with an ID, an agent's id or an alias, or with a prefix of one that fits no other.
func (c *Client) Get(ctx context.Context, name string) (tasklog.Task, error) {
	return query.Get.Call(ctx, c.js.Conn(), query.Ref{ID: name})
}

// RunList is part or all of the runs that pass a filter.
type RunList struct {
	Runs  []tasklog.Run `json:"runs"`
	Total int           `json:"total"`
	// Next and Behind are as in a [TaskList].
	Next   string `json:"next,omitempty"`
	Behind uint64 `json:"behind,omitzero"`
}

// Runs returns the runs that pass a filter, the latest recorded first, whatever options.Sort says.
func (c *Client) Runs(ctx context.Context, filter tasklog.RunFilter, options ListOptions) (*RunList, error) {
	list := &RunList{Runs: []tasklog.Run{}, Next: options.Page}
	for first := true; first || list.Next != "" && wanted(options.Limit, len(list.Runs)) > 0; first = false {
		request := query.RunsRequest{RunFilter: filter, Limit: wanted(options.Limit, len(list.Runs)), Page: list.Next}
		page, err := query.Runs.Call(ctx, c.js.Conn(), request)
		if err != nil {
			return nil, err
		}
		list.Runs, list.Total, list.Next, list.Behind = append(list.Runs, page.Runs...), page.Total, page.Next, page.Behind
	}
	return list, nil
}

// Run returns the run with an id, or with a prefix of one that fits no other.
func (c *Client) Run(ctx context.Context, id string) (tasklog.Run, error) {
	return query.Run.Call(ctx, c.js.Conn(), query.Ref{ID: id})
}

// Session returns the session with an id, or with a prefix of one that fits no other.
func (c *Client) Session(ctx context.Context, id string) (tasklog.Session, error) {
	return query.Session.Call(ctx, c.js.Conn(), query.Ref{ID: id})
}
