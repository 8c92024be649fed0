package api

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Watch yields, in order, every change after a cursor to the tasks that pass a filter.
// Changes to one task may be merged, but its final state is always delivered.
//
// With an empty cursor, or one that can no longer be honoured, it yields a reset and then a
// snapshot. It waits out any outage, so it ends only with ctx, a closed connection or [ErrInvalid].
// That error is the last item. A slow caller holds up nobody else.
func (c *Client) Watch(ctx context.Context, filter tasklog.Filter, from tasklog.Cursor) iter.Seq2[tasklog.Change, error] {
	return func(yield func(tasklog.Change, error) bool) {
		request := protocol.ChangesRequest{Filter: filter, Cursor: from}
		synced := false
		for {
			request.Wait = synced
			page, err := protocol.Changes.CallRetrying(ctx, c.js.Conn(), request)
			if errors.Is(err, ErrUnavailable) && !c.js.Conn().IsClosed() {
				continue
			} else if err != nil {
				yield(tasklog.Change{}, err)
				return
			}
			for _, change := range page.Changes {
				if change.Type == tasklog.ChangeReset {
					synced = false
				}
				if !yield(change, nil) {
					return
				}
			}
			request.Cursor = page.Cursor
			if !synced && !page.More {
				synced = true
				if !yield(tasklog.Change{Type: tasklog.ChangeSynced, Cursor: page.Cursor}, nil) {
					return
				}
			}
		}
	}
}

// Wait returns the views of the named tasks, in the order given, once each has settled.
// It returns at once if they already have. Names are as for [Client.Get].
//
// If ctx ends first, it returns the latest views with the error. If a task is pruned meanwhile, the
// error is an [ErrNotFound].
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
	// No removal comes for a task that was pruned before a snapshot.
	inSnapshot := map[string]bool{}
	for change, err := range c.Watch(ctx, filter, "") {
		if err != nil {
			return tasks, err
		}
		switch change.Type {
		case tasklog.ChangeReset:
			clear(inSnapshot)
		case tasklog.ChangeTask:
			inSnapshot[change.ID] = true
		}
		for i, task := range tasks {
			switch {
			case task.Settled:
			case change.Type == tasklog.ChangeTask && change.ID == task.ID:
				tasks[i] = change.Task.AtLife(task.Life)
			case change.Type == tasklog.ChangeRemoved && change.ID == task.ID,
				change.Type == tasklog.ChangeSynced && !inSnapshot[task.ID] && c.isGone(ctx, task.ID):
				return tasks, fmt.Errorf("task %s was pruned: %w", names[i], ErrNotFound)
			}
		}
		if !slices.ContainsFunc(tasks, unsettled) {
			break
		}
	}
	return tasks, nil
}

// isGone reports whether the views lack a task although they are up to date with the log.
func (c *Client) isGone(ctx context.Context, id string) bool {
	list, err := c.List(ctx, tasklog.Filter{IDs: []string{id}}, ListOptions{})
	return err == nil && len(list.Tasks) == 0 && list.Behind == 0
}
