package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

type lsOptions struct {
	filter     tasklog.Filter
	list       api.ListOptions
	stalled    time.Duration
	asJSON     bool
	asCSV      bool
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
  tasklog ls --session d9ce821c --current --json
  tasklog ls --stalled 10m
  tasklog ls --run 3f2a9c --at 2026-03-01T14:30:00Z
  tasklog ls --since 30d --limit 0 --csv > tasks.csv`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, words []string) error {
			o.filter.Text = strings.TrimSpace(o.filter.Text + " " + strings.Join(words, " "))
			return a.ls(cmd.Context(), o)
		},
	}
	a.addFilterFlags(cmd, &o.filter)
	cmd.Flags().BoolVar(&o.filter.Current, "current", false, "keep live tasks, and up to 20 a session that finished since the user's last turn began")
	addChoice(cmd, &o.list.Sort, []api.Sort{api.ByTime, api.ByTokens}, "sort", "put the greatest first by")
	cmd.Flags().Var(spanFlag{&o.stalled}, "stalled", "keep running agents and workflows that have been silent this long; shells send no progress, so they need --kind")
	addAtFlag(cmd, &o.list.At)
	addLimitFlag(cmd, &o.list.Limit)
	addJSONFlag(cmd, &o.asJSON)
	addCSVFlag(cmd, &o.asCSV)
	cmd.Flags().BoolVar(&o.withCursor, "with-cursor", false, "print one JSON object with the tasks, their counts and a cursor to watch from")
	for _, other := range []string{"at", "csv", "stalled"} {
		cmd.MarkFlagsMutuallyExclusive("with-cursor", other)
	}
	return cmd
}

func (a *app) ls(ctx context.Context, o lsOptions) error {
	if !o.list.At.IsZero() && o.filter.Run == "" && o.filter.Session == "" {
		return exitf(exitUsage, "--at needs --run or --session")
	}
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	var list *api.TaskList
	if o.list.At.IsZero() {
		list, err = client.List(ctx, o.filterAt(time.Now()), o.list)
	} else {
		list, err = a.listPast(ctx, client, o)
	}
	if err != nil {
		return err
	}
	a.noteBehind(list.Behind)
	switch {
	case o.withCursor:
		return terminal.JSON(a.out, list)
	case o.asJSON:
		err = terminal.JSON(a.out, list.Tasks)
	case o.asCSV:
		err = a.out.TasksCSV(list.Tasks)
	case len(list.Tasks) > 0 && o.stalled > 0:
		a.out.Stalled(list.Tasks)
	case len(list.Tasks) > 0:
		a.out.Tasks(list.Tasks)
	case list.Hidden > 0: // the note below says so
	case o.stalled > 0 && o.filter.Kind == nil:
		a.messages.Printf("No agent or workflow is stalled. Shells and tool calls send no progress; --kind shell,tool lists the old ones.")
	case o.stalled > 0 || !o.list.At.IsZero():
		a.messages.Printf("No tasks match.")
	default:
		a.messages.Printf("No tasks match. `tasklog run` and `tasklog ingest` record them.")
	}
	a.noteLeftOut(list.Total-len(list.Tasks), list.Hidden, "task")
	return err
}

// filterAt returns the filter, with silence counted back from a time.
func (o *lsOptions) filterAt(now time.Time) tasklog.Filter {
	filter := o.filter
	if o.stalled > 0 {
		filter.SilentSince = now.Add(-o.stalled)
	}
	return filter
}
