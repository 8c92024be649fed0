package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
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
