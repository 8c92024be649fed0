package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/terminal"
)

type lsOptions struct {
	filter     tasklog.Filter
	list       api.ListOptions
	asJSON     bool
	withCursor bool
}

func (a *app) lsCommand() *cobra.Command {
	o := lsOptions{list: api.ListOptions{Sort: api.ByTime}}
	cmd := &cobra.Command{
		Use:   "ls [WORDS]...",
		Short: "List background tasks, newest first",
		Long:  "List background tasks, newest first. Words on the command line are searched for, as with --text.",
		Example: `  tasklog ls
  tasklog ls --status failed,ended --since 7d
  tasklog ls --kind workflow --sort tokens --limit 10
  tasklog ls --session d9ce821c --current --json`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, words []string) error {
			o.filter.Text = strings.TrimSpace(o.filter.Text + " " + strings.Join(words, " "))
			return a.ls(cmd.Context(), o)
		},
	}
	a.addFilterFlags(cmd, &o.filter)
	cmd.Flags().BoolVar(&o.filter.Current, "current", false, "keep live tasks, and up to 20 a session that finished since the user's last turn began")
	addChoice(cmd, &o.list.Sort, []api.Sort{api.ByTime, api.ByTokens}, "sort", "put the greatest first by")
	addLimitFlag(cmd, &o.list.Limit)
	addJSONFlag(cmd, &o.asJSON)
	cmd.Flags().BoolVar(&o.withCursor, "with-cursor", false, "print one JSON object with the tasks, their counts and a cursor to watch from")
	return cmd
}

func (a *app) ls(ctx context.Context, o lsOptions) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	list, err := client.List(ctx, o.filter, o.list)
	if err != nil {
		return err
	}
	a.noteBehind(list.Behind)
	switch {
	case o.withCursor:
		return terminal.JSON(a.out, list)
	case o.asJSON:
		err = terminal.JSON(a.out, list.Tasks)
	case len(list.Tasks) > 0:
		a.out.Tasks(list.Tasks)
	case list.Hidden == 0:
		a.messages.Printf("No tasks match. `tasklog run` and `tasklog ingest` record them.")
	}
	a.noteLeftOut(list.Total-len(list.Tasks), list.Hidden, "task")
	return err
}

// noteLeftOut says how many of a list were cut off by its limit, and how many are hidden.
func (a *app) noteLeftOut(cut, hidden int, noun string) {
	if cut > 0 {
		a.messages.Printf("%s cut off; --limit 0 shows all.", terminal.Count(cut, "more "+noun))
	}
	if hidden > 0 {
		a.messages.Printf("%s hidden (foreground, ambient or a copy); --all shows them.", terminal.Count(hidden, noun))
	}
}
