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
//
// The filter may name a source that the log does not have yet. [tasklog.Change.Note] then says so.
func (c *Client) Watch(ctx context.Context, filter tasklog.Filter, from tasklog.Cursor) iter.Seq2[tasklog.Change, error] {
	return func(yield func(tasklog.Change, error) bool) {
		request := protocol.ChangesRequest{Filter: filter, Cursor: from}
		synced := false
		for {
			request.Wait = synced
			page, err := protocol.Changes.CallRetrying(ctx, c.js.Conn(), request)
			if errors.Is(err, ErrUnavailable) && !c.js.Conn().IsClosed() {
				continue
			}
			if err != nil {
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
				if !yield(tasklog.Change{Type: tasklog.ChangeSynced, Cursor: page.Cursor, Note: page.Note}, nil) {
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
		task, err := c.Get(ctx, name)
		if err != nil {
			return nil, err
		}
		tasks[i] = task
		filter.IDs = append(filter.IDs, task.ID)
	}
	if allSettled(tasks) {
		return tasks, nil
	}
	// A task that was pruned before a snapshot gets no removal, and shows only by its absence from that.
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
			if task.Settled {
				continue
			}
			removed := change.Type == tasklog.ChangeRemoved && change.ID == task.ID
			absent := change.Type == tasklog.ChangeSynced && !inSnapshot[task.ID]
			wasPruned := removed || (absent && c.isGone(ctx, task.ID))
			if wasPruned {
				return tasks, fmt.Errorf("task %s was pruned: %w", names[i], ErrNotFound)
			}
			if change.Type == tasklog.ChangeTask && change.ID == task.ID {
				// The task may have begun another life already, and the caller waits for the end of this one.
				tasks[i] = change.Task.AtLife(task.Life)
			}
		}
		if allSettled(tasks) {
			break
		}
	}
	return tasks, nil
}

func allSettled(tasks []tasklog.Task) bool {
	return !slices.ContainsFunc(tasks, func(task tasklog.Task) bool { return !task.Settled })
}

// isGone reports whether the views lack a task although they are up to date with the log.
func (c *Client) isGone(ctx context.Context, id string) bool {
	list, err := c.List(ctx, tasklog.Filter{IDs: []string{id}}, ListOptions{})
	return err == nil && len(list.Tasks) == 0 && list.Behind == 0
}
