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
	var options watchOptions
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Follow tasks as they change",
		Long: "Follow tasks as they change. On a terminal this shows a live table, and in a pipe it prints a JSON line\n" +
			"for each change. The first lines are a reset and the tasks as they are now. Each line has a cursor,\n" +
			"from which a later watch resumes without missing or repeating a change.",
		Example: `  tasklog watch
  tasklog watch --new --status failed | jq -r 'select(.task.settled) | .task.title'
  tasklog watch --cursor "$(tasklog ls --with-cursor | jq -r .cursor)"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.watch(cmd.Context(), options) },
	}
	a.addFilterFlags(cmd, &options.filter)
	cmd.Flags().StringVar(&options.cursor, "cursor", "", "print JSON lines for the changes after this `cursor`")
	cmd.Flags().BoolVar(&options.onlyNew, "new", false, "print JSON lines for the changes from now on")
	cmd.MarkFlagsMutuallyExclusive("cursor", "new")
	addJSONFlag(cmd, &options.asJSON)
	return cmd
}

func (a *app) watch(ctx context.Context, options watchOptions) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	wantsLines := options.asJSON || options.cursor != "" || options.onlyNew
	if wantsLines || !a.out.Interactive {
		return a.watchLines(ctx, client, options)
	}
	return a.watchTable(ctx, client, options.filter)
}

// watchLines prints each change as a line of JSON.
func (a *app) watchLines(ctx context.Context, client *api.Client, options watchOptions) error {
	cursor := tasklog.Cursor(options.cursor)
	if options.onlyNew {
		// Any list carries the cursor of the present.
		list, err := client.List(ctx, options.filter, api.ListOptions{Limit: 1, AwaitSources: true})
		if err != nil {
			return err
		}
		cursor = list.Cursor
	}
	for change, err := range client.Watch(ctx, options.filter, cursor) {
		if err != nil {
			return err
		}
		a.printNote(change.Note)
		if err := terminal.JSONLine(a.out, change); err != nil {
			return err
		}
	}
	return nil
}
