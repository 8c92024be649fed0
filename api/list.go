package api

import (
	"cmp"
	"context"
	"math"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/query"
)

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
	// Limit is the most to return. If it is negative, all are.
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
	list := &TaskList{}
	var err error
	list.Tasks, list.Next, err = gather(options, func(limit int, token string) ([]tasklog.Task, string, error) {
		request := query.ListRequest{Filter: filter, Sort: string(options.Sort), Limit: limit, Page: token}
		page, err := query.List.CallRetrying(ctx, c.js.Conn(), request)
		if token == options.Page {
			list.Total, list.Hidden, list.Cursor, list.Behind = page.Total, page.Hidden, page.Cursor, page.Behind
		}
		return page.Tasks, page.Next, err
	})
	if err != nil {
		return nil, err
	}
	return list, nil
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
	list := &RunList{}
	var err error
	list.Runs, list.Next, err = gather(options, func(limit int, token string) ([]tasklog.Run, string, error) {
		page, err := query.Runs.CallRetrying(ctx, c.js.Conn(), query.RunsRequest{RunFilter: filter, Limit: limit, Page: token})
		if token == options.Page {
			list.Total, list.Behind = page.Total, page.Behind
		}
		return page.Runs, page.Next, err
	})
	if err != nil {
		return nil, err
	}
	return list, nil
}

// gather asks for pages until it has as many items as the options want, since a reply may hold fewer.
// It returns them, never nil, with the token of the page that follows.
func gather[T any](options ListOptions, ask func(limit int, token string) (page []T, next string, err error)) ([]T, string, error) {
	limit := cmp.Or(options.Limit, query.DefaultLimit)
	if limit < 0 {
		limit = math.MaxInt
	}
	items, token := []T{}, options.Page
	for {
		page, next, err := ask(min(limit-len(items), query.MaxLimit), token)
		if err != nil {
			return nil, "", err
		}
		items, token = append(items, page...), next
		if next == "" || len(items) >= limit {
			return items, next, nil
		}
	}
}
