package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

type lsOptions struct {
	filter tasklog.Filter
	list   api.ListOptions
	// stalled is how long a task must have been silent, or 0 without --stalled.
	stalled    time.Duration
	asJSON     bool
	asCSV      bool
	withCursor bool
}

func (a *app) lsCommand() *cobra.Command {
	options := lsOptions{list: api.ListOptions{Sort: api.ByTime}}
	cmd := &cobra.Command{
		Use:   "ls [WORDS]...",
		Short: "List background tasks, newest first",
		Long:  "List background tasks, newest first. Words on the command line are searched for, as with --text.",
		Example: `  tasklog ls
  tasklog ls --folder .
  tasklog ls --status failed,ended --since 7d
  tasklog ls --kind workflow --sort spent --limit 10
  tasklog ls --session d9ce821c --current --json
  tasklog ls --stalled 10m
  tasklog ls --run 3f2a9c --at 2026-03-01T14:30:00Z
  tasklog ls --since 30d --limit 0 --csv > tasks.csv`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, words []string) error {
			options.filter.Text = strings.TrimSpace(options.filter.Text + " " + strings.Join(words, " "))
			return a.ls(cmd.Context(), options)
		},
	}
	flags := cmd.Flags()
	a.addFilterFlags(cmd, &options.filter)
	flags.BoolVar(&options.filter.Current, "current", false,
		"keep live tasks and, for each session, up to 20 that finished since the user's last turn began")
	addEnumFlag(cmd, &options.list.Sort, []api.Sort{api.ByTime, api.ByTokens, api.BySpent}, "sort", "sort in descending order of")
	flags.Var(positiveDurationFlag{&options.stalled}, "stalled",
		"keep running agents and workflows that have been silent this long; shells send no progress, so they are kept only with --kind")
	a.addBundleFlag(cmd)
	addAtFlag(cmd, &options.list.At)
	addLimitFlag(cmd, &options.list.Limit)
	addJSONFlag(cmd, &options.asJSON)
	addCSVFlag(cmd, &options.asCSV)
	flags.BoolVar(&options.withCursor, "with-cursor", false, "print one JSON object with the tasks, their counts and a cursor to watch from")
	for _, other := range []string{"at", "csv", "stalled", "bundle"} {
		cmd.MarkFlagsMutuallyExclusive("with-cursor", other)
	}
	return cmd
}

func (a *app) ls(ctx context.Context, options lsOptions) error {
	inThePast := !options.list.At.IsZero()
	if inThePast && options.filter.Run == "" && options.filter.Session == "" {
		return exitf(exitUsage, "--at needs --run or --session")
	}
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	var list *api.TaskList
	if inThePast {
		list, err = a.listPast(ctx, client, options)
	} else {
		list, err = client.List(ctx, options.filterAt(time.Now()), options.list)
	}
	if err != nil {
		return err
	}

	a.warnIfBehind(list.Behind)
	a.printNote(list.Note)
	switch {
	case options.withCursor:
		return terminal.JSON(a.out, list)
	case options.asJSON:
		err = terminal.JSON(a.out, list.Tasks)
	case options.asCSV:
		err = a.out.TasksCSV(list.Tasks)
	case len(list.Tasks) > 0 && options.stalled > 0:
		a.out.Stalled(list.Tasks)
	case len(list.Tasks) > 0 && options.list.Sort == api.BySpent:
		a.out.TasksBySpent(list.Tasks)
	case len(list.Tasks) > 0:
		a.out.Tasks(list.Tasks)
	case list.Hidden > 0: // the note about hidden tasks explains the empty list
	case options.noMatchHint() != "":
		a.messages.Printf("%s", options.noMatchHint())
	default:
		a.noteNoMatch(ctx, client, "tasks")
	}
	a.noteCutOff(list.Total-len(list.Tasks), "task")
	a.noteHidden(list.Hidden)
	return err
}

// filterAt returns the filter, with --stalled counted back from now.
func (o *lsOptions) filterAt(now time.Time) tasklog.Filter {
	filter := o.filter
	if o.stalled > 0 {
		filter.SilentSince = now.Add(-o.stalled)
	}
	return filter
}

// noMatchHint returns what to say about an empty list if the flags call for a hint, and otherwise "".
func (o *lsOptions) noMatchHint() string {
	switch {
	case o.stalled > 0 && o.filter.Kind == nil:
		return "No agent or workflow is stalled. Shells and tool calls send no progress; --kind shell,tool lists the old ones."
	case o.filter.Folder != nil:
		return fmt.Sprintf("No tasks match in %s. `tasklog stats --by folder` lists the folders that have tasks.", o.filter.Folder[0])
	}
	return ""
}
