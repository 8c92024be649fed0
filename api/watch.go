package api

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/history"
	"github.com/tasklog-dev/tasklog/internal/query"
)

// Watch yields, in order, every change after a cursor to the tasks that pass a filter.
// Changes to one task may be merged, but its final state is always delivered.
//
// With an empty cursor, or one that can no longer be honoured, it yields a reset and then a
// snapshot. It waits out any outage, so it ends only with ctx, a closed connection or [ErrInvalid].
// That error is the last item. A slow caller holds up nobody else.
func (c *Client) Watch(ctx context.Context, filter tasklog.Filter, from tasklog.Cursor) iter.Seq2[tasklog.Change, error] {
	return func(yield func(tasklog.Change, error) bool) {
		request := query.ChangesRequest{Filter: filter, Cursor: from}
		for synced := false; ; request.Wait = synced {
			page, err := query.Changes.Call(ctx, c.js.Conn(), request)
			if errors.Is(err, ErrUnavailable) && !c.js.Conn().IsClosed() {
				continue
			} else if err != nil {
				yield(tasklog.Change{}, err)
				return
			}
			for _, change := range page.Changes {
				synced = synced && change.Type != tasklog.ChangeReset
				if !yield(tasklog.Change(change), nil) {
					return
				}
			}
			request.Cursor = page.Cursor
			if !synced && !page.More {
				if synced = true; !yield(tasklog.Change{Type: tasklog.ChangeSynced, Cursor: page.Cursor}, nil) {
					return
				}
			}
		}
	}
}

// Wait returns the views of the named tasks, in the order given, once each has settled.
// It returns at once if they already have. Names are as for [Client.Get].
//
// If ctx ends first, it returns the latest views with the error.
func (c *Client) Wait(ctx context.Context, names ...string) ([]tasklog.Task, error) {
	tasks := make([]tasklog.Task, len(names))
	var filter tasklog.Filter
	for i, name := range names {
		var err error
		if tasks[i], err = c.Get(ctx, name); err != nil {
			return nil, err
		}
		filter.IDs = append(filter.IDs, tasks[i].ID)
	}
	unsettled := func(t tasklog.Task) bool { return !t.Settled }
	if !slices.ContainsFunc(tasks, unsettled) {
		return tasks, nil
	}
	for change, err := range c.Watch(ctx, filter, "") {
		if err != nil {
			return tasks, err
		}
		for i := range tasks {
			switch {
			case tasks[i].ID != change.ID || tasks[i].Settled:
			case change.Task == nil:
				return tasks, fmt.Errorf("task %s was pruned: %w", names[i], ErrNotFound)
			default:
				tasks[i] = history.AtLife(change.Task, tasks[i].Life)
			}
		}
		if !slices.ContainsFunc(tasks, unsettled) {
			break
		}
	}
	return tasks, nil
}
