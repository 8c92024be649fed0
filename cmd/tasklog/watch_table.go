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

const (
	// liveTableSize is how many tasks a live table keeps. It is more than a terminal has lines.
	liveTableSize = 300
	// reservedLines leaves room for the heading, the note of a lost connection and the cursor.
	reservedLines = 3
)

// watchTable shows a table of tasks, and redraws it as they change.
func (a *app) watchTable(ctx context.Context, client *api.Client, filter tasklog.Filter) error {
	list, err := client.List(ctx, filter, api.ListOptions{Limit: liveTableSize, AwaitSources: true})
	if err != nil {
		return err
	}
	a.printNote(list.Note)
	table := liveTable{}
	for _, task := range list.Tasks {
		table[task.ID] = task
	}
	screen := a.out.Screen(func(out *terminal.Printer) {
		a.noteIfDisconnected(out)
		table.draw(out)
	})
	defer screen.Close()
	for change, err := range client.Watch(ctx, filter, list.Cursor) {
		if err != nil {
			return err
		}
		screen.Update(func() { table.apply(change) })
	}
	return nil
}

// liveTable holds the tasks that `watch` may show, by id.
type liveTable map[string]tasklog.Task

func (t liveTable) apply(change tasklog.Change) {
	switch change.Type {
	case tasklog.ChangeReset:
		clear(t)
	case tasklog.ChangeRemoved:
		delete(t, change.ID)
	case tasklog.ChangeTask:
		change.Task.Workflow.OmitAgents() // there can be thousands, and the table only counts them
		t[change.ID] = *change.Task
		t.trim()
	}
}

// trim drops the tasks at the bottom of the table. It waits until the table has twice its size, so that
// sorting is rare.
func (t liveTable) trim() {
	if len(t) <= 2*liveTableSize {
		return
	}
	for _, task := range t.sorted()[liveTableSize:] {
		delete(t, task.ID)
	}
}

// draw writes as many tasks as fit the terminal.
func (t liveTable) draw(out *terminal.Printer) {
	tasks := t.sorted()
	if len(tasks) == 0 {
		out.Note("No tasks yet. They appear here as they start.")
		return
	}
	maxRows := max(out.Height-reservedLines, 1)
	out.Tasks(tasks[:min(len(tasks), maxRows)])
}

// sorted returns live tasks before finished ones, and in each group the latest to start or end first.
func (t liveTable) sorted() []tasklog.Task {
	return slices.SortedFunc(maps.Values(t), func(x, y tasklog.Task) int {
		switch {
		case !x.Finished && y.Finished:
			return -1
		case x.Finished && !y.Finished:
			return 1
		}
		latestFirst := sortTime(&y).Compare(sortTime(&x))
		return cmp.Or(latestFirst, cmp.Compare(x.ID, y.ID))
	})
}

func sortTime(task *tasklog.Task) time.Time {
	return cmp.Or(task.EndedAt, task.StartedAt, task.LastEventAt)
}
