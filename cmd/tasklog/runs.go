package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

type runsOptions struct {
	filter tasklog.RunFilter
	list   api.ListOptions
	// each gives every run a row of its own.
	each   bool
	asJSON bool
	asCSV  bool
}

func (a *app) runsCommand() *cobra.Command {
	var options runsOptions
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List runs, the most recently recorded first",
		Long: "List runs, the most recently recorded first. A session that was read from an agent's own files has a run for\n" +
			"each file. The table shows those as one entry, and --each, --json and --csv show every one.",
		Example: `  tasklog runs
  tasklog runs --label ci=nightly --since 7d --json
  tasklog runs --limit 0 --csv > runs.csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runs(cmd.Context(), options) },
	}
	flags := cmd.Flags()
	filter := &options.filter
	statuses := []tasklog.RunStatus{tasklog.RunOpen, tasklog.RunClosed, tasklog.RunLost}
	addMultiEnumFlag(cmd, &filter.Status, statuses, "status", "keep runs with one of these statuses")
	a.addSourceFlag(cmd, &filter.Source, "keep runs from one of these `sources`")
	flags.StringVar(&filter.Session, "session", "", "keep the runs of a `session`, by any id that it has had, or a prefix")
	flags.Var(labelsFlag{&filter.Labels}, "label", "keep runs with this label; repeat to require several")
	a.addOriginFlags(cmd, originOfRuns(filter), "keep runs")
	flags.Var(timeFlag{&filter.Since}, "since", "keep runs started since a time, a date, or a duration ago such as 2h or 7d")
	flags.Var(timeFlag{&filter.Until}, "until", "keep runs started before a time, a date, or a duration ago")
	flags.BoolVar(&options.each, "each", false, "give each file of a session on disk a row of its own")
	a.addBundleFlag(cmd)
	addLimitFlag(cmd, &options.list.Limit)
	addJSONFlag(cmd, &options.asJSON)
	addCSVFlag(cmd, &options.asCSV)
	return cmd
}

func (a *app) runs(ctx context.Context, options runsOptions) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	list, err := client.Runs(ctx, options.filter, options.list)
	if err != nil {
		return err
	}
	a.warnIfBehind(list.Behind)
	a.printNote(list.Note)
	listed := len(list.Runs)
	switch {
	case options.asJSON:
		err = terminal.JSON(a.out, list.Runs)
	case options.asCSV:
		err = a.out.RunsCSV(list.Runs)
	case len(list.Runs) > 0:
		listed, err = a.printRunEntries(ctx, client, options, list)
		if err != nil {
			return err
		}
		if list.CostUSD != nil && list.Total > 1 {
			a.messages.Printf("Together: %s. COST is the agent's running figure, which may include that of other runs.", textfmt.USD(list.CostUSD))
		}
	default:
		a.noteNoMatch(ctx, client, "runs")
	}
	a.noteCutOff(list.Total-listed, "run")
	return err
}

// printRunEntries prints the table that starts with a list, and returns how many runs its rows stand for.
func (a *app) printRunEntries(ctx context.Context, client *api.Client, options runsOptions, list *api.RunList) (listed int, err error) {
	if options.each {
		a.printRuns(list.Runs)
		return len(list.Runs), nil
	}
	entries, err := listEntries(ctx, client, options, list)
	if err != nil {
		return 0, err
	}
	rows, err := a.summarizeEntries(ctx, entries)
	if err != nil {
		return 0, err
	}
	a.printRuns(rows)
	for _, entry := range entries {
		listed += len(entry)
	}
	if listed > len(entries) {
		a.messages.Printf("A session on disk has a run for each file. --each lists those, and --session chooses them all in other commands.")
	}
	return listed, nil
}

// printRuns prints a table of the runs that are not superseded, and notes on what it leaves out or warns of.
func (a *app) printRuns(runs []tasklog.Run) {
	shown := slices.DeleteFunc(slices.Clone(runs), func(run tasklog.Run) bool { return run.SupersededBy != "" })
	a.out.Runs(shown)
	if slices.ContainsFunc(shown, func(run tasklog.Run) bool { return run.NotUnderstood > 0 }) {
		a.messages.Printf("%s", textfmt.NotUnderstoodAdvice)
	}
	if hidden := len(runs) - len(shown); hidden > 0 {
		a.messages.Printf("%s hidden (superseded by a later reading of the same input); --json shows them.", textfmt.Count(hidden, "run"))
	}
}
