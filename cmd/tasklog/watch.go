package main

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/terminal"
)

type watchOptions struct {
	filter  tasklog.Filter
	cursor  string
	onlyNew bool
	asJSON  bool
}

func (a *app) watchCommand() *cobra.Command {
	var o watchOptions
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Follow tasks as they change",
		Long: "Follow tasks as they change: a live table on a terminal, and a JSON line for each change in a pipe.\n" +
			"The lines start with a reset and the tasks as they are now. Each has a cursor, from which a later\n" +
			"watch goes on with no gap and no repeat.",
		Example: `  tasklog watch
  tasklog watch --new --status failed | jq -r 'select(.task.settled) | .task.title'
  tasklog watch --cursor "$(tasklog ls --with-cursor | jq -r .cursor)"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			if a.out.Interactive && !o.asJSON && o.cursor == "" && !o.onlyNew {
				return a.watchTable(cmd.Context(), client, o.filter)
			}
			return a.watchLines(cmd.Context(), client, o)
		},
	}
	a.addFilterFlags(cmd, &o.filter)
	cmd.Flags().StringVar(&o.cursor, "cursor", "", "print JSON lines from after a `cursor`")
	cmd.Flags().BoolVar(&o.onlyNew, "new", false, "print JSON lines of what changes from now on")
	cmd.MarkFlagsMutuallyExclusive("cursor", "new")
	addJSONFlag(cmd, &o.asJSON)
	return cmd
}

func (a *app) watchLines(ctx context.Context, client *api.Client, o watchOptions) error {
	cursor := tasklog.Cursor(o.cursor)
	if o.onlyNew {
		list, err := client.List(ctx, o.filter, api.ListOptions{Limit: 1})
		if err != nil {
			return err
		}
		cursor = list.Cursor
	}
	for change, err := range client.Watch(ctx, o.filter, cursor) {
		if err == nil {
			err = terminal.JSONLine(a.out, change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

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
		return cmp.Or(cmp.Or(y.EndedAt, y.StartedAt, y.LastEventAt).Compare(cmp.Or(x.EndedAt, x.StartedAt, x.LastEventAt)), cmp.Compare(x.ID, y.ID))
	})
}

func (b board) apply(change tasklog.Change) {
	switch change.Type {
	case tasklog.ChangeReset:
		clear(b)
	case tasklog.ChangeRemoved:
		delete(b, change.ID)
	case tasklog.ChangeTask:
		change.Task.Workflow = nil // the table has no use for it
		if b[change.ID] = *change.Task; len(b) > 2*boardSize {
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
