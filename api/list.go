package api

import (
	"cmp"
	"context"
	"math"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Sort is the order of a list.
type Sort string

// The orders. All put the greatest first.
const (
	ByTime Sort = protocol.SortTime
	// ByTokens goes by [tasklog.Usage.Tokens], and BySpent by [tasklog.Spent.Total]. Tasks without the figure come last.
	ByTokens Sort = protocol.SortTokens
	BySpent  Sort = protocol.SortSpent
)

// ListOptions says which part of a list to return. The zero value is the 50 newest.
type ListOptions struct {
	Sort Sort
	// Limit is the most to return. If it is negative, all are.
	Limit int
	// Page is the Next of an earlier list with the same filter and order.
	Page string
	// At lists tasks as they stood at a point in the past. That folds sessions from the log, so the
	// filter must name a run or a session. Such a list has no pages and no cursor, and takes a task for a copy
	// only if the filter's session selects the original too.
	At tasklog.Point
	// AwaitSources lets the filter of tasks name a source that the log does not have yet, as that of a watch
	// may. It is for a list from whose cursor a watch goes on. The list itself does not wait.
	AwaitSources bool
}

// limit returns the most items that the options allow.
func (o ListOptions) limit() int {
	if o.Limit < 0 {
		return math.MaxInt
	}
	return cmp.Or(o.Limit, protocol.DefaultLimit)
}

// TaskList is part or all of the tasks that pass a filter. [tasklog.TaskList] describes its fields.
type TaskList tasklog.TaskList

// RunList is part or all of the runs that pass a filter. [tasklog.RunList] describes its fields.
type RunList tasklog.RunList

// List returns the tasks that pass a filter.
func (c *Client) List(ctx context.Context, filter tasklog.Filter, options ListOptions) (*TaskList, error) {
	if !options.At.IsZero() {
		return c.listPast(ctx, filter, options)
	}
	list := &TaskList{}
	tasks, next, err := gather(options, func(limit int, token string) ([]tasklog.Task, string, error) {
		request := protocol.ListRequest{
			Filter: filter, Sort: string(options.Sort), Limit: limit, Page: token, AwaitSources: options.AwaitSources,
		}
		page, err := protocol.List.CallRetrying(ctx, c.js.Conn(), request)
		if token == options.Page {
			*list = TaskList(page) // only the first page has the counts
		}
		return page.Tasks, page.Next, err
	})
	if err != nil {
		return nil, err
	}
	list.Tasks = tasks
	list.Next = next
	return list, nil
}

// Runs returns the runs that pass a filter, the latest recorded first. It uses only the options' Limit and Page.
func (c *Client) Runs(ctx context.Context, filter tasklog.RunFilter, options ListOptions) (*RunList, error) {
	list := &RunList{}
	runs, next, err := gather(options, func(limit int, token string) ([]tasklog.Run, string, error) {
		page, err := protocol.Runs.CallRetrying(ctx, c.js.Conn(), protocol.RunsRequest{RunFilter: filter, Limit: limit, Page: token})
		if token == options.Page {
			*list = RunList(page) // only the first page has the counts
		}
		return page.Runs, page.Next, err
	})
	if err != nil {
		return nil, err
	}
	list.Runs = runs
	list.Next = next
	return list, nil
}

// gather asks for pages until it has as many items as the options want, since a reply may hold fewer.
// It returns them, never nil, with the token of the page that follows.
func gather[T any](options ListOptions, ask func(limit int, token string) (page []T, next string, err error)) ([]T, string, error) {
	limit := options.limit()
	items := []T{}
	token := options.Page
	for {
		page, next, err := ask(min(limit-len(items), protocol.MaxLimit), token)
		if err != nil {
			return nil, "", err
		}
		items = append(items, page...)
		token = next
		if next == "" || len(items) >= limit {
			return items, next, nil
		}
	}
}
