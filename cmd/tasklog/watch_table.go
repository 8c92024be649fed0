package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

// boardSize is more tasks than a terminal has lines.
const boardSize = 300

// board is the tasks of a live table, by id.
type board map[string]tasklog.Task

// sorted puts live tasks first, and then the latest to start or end.
func (b board) sorted() []tasklog.Task {
	return slices.SortedFunc(maps.Values(b), func(x, y tasklog.Task) int {
		if x.Finished != y.Finished {
			if x.Finished {
				return 1
			}
			return -1
		}
		return cmp.Or(sortTime(&y).Compare(sortTime(&x)), cmp.Compare(x.ID, y.ID))
	})
}

func sortTime(t *tasklog.Task) time.Time { return cmp.Or(t.EndedAt, t.StartedAt, t.LastEventAt) }

func (b board) apply(change tasklog.Change) {
	switch change.Type {
	case tasklog.ChangeReset:
		clear(b)
	case tasklog.ChangeRemoved:
		delete(b, change.ID)
	case tasklog.ChangeTask:
		change.Task.Workflow = nil // the table has no use for it
		b[change.ID] = *change.Task
		if len(b) > 2*boardSize {
			for _, task := range b.sorted()[boardSize:] {
				delete(b, task.ID)
			}
		}
	}
}

func (a *app) watchTable(ctx context.Context, client *api.Client, filter tasklog.Filter) error {
	list, err := client.List(ctx, filter, api.ListOptions{Limit: boardSize})
	if err != nil {
		return err
	}
	tasks := board{}
	for _, task := range list.Tasks {
		tasks[task.ID] = task
	}
	screen := a.out.Screen(func(p *terminal.Printer) {
		a.noteDisconnected(p)
		if sorted := tasks.sorted(); len(sorted) > 0 {
			p.Tasks(sorted[:min(len(sorted), max(p.Height-3, 1))])
		} else {
			p.Note("No tasks yet. They appear here as they start.")
		}
	})
	defer screen.Close()
	for change, err := range client.Watch(ctx, filter, list.Cursor) {
		if err != nil {
			return err
		}
		screen.Update(func() { tasks.apply(change) })
	}
	return nil
}
