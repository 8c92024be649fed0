package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

type runsOptions struct {
	filter tasklog.RunFilter
	list   api.ListOptions
	asJSON bool
	asCSV  bool
}

func (a *app) runsCommand() *cobra.Command {
	var options runsOptions
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List runs, the most recently recorded first",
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
	addMultiEnumFlag(cmd, &filter.Source, registry.Sources(), "source", "keep runs from one of these sources")
	flags.StringVar(&filter.Session, "session", "", "keep the runs of a `session`, by id or prefix")
	flags.Var(labelsFlag{&filter.Labels}, "label", "keep runs with this label; repeat to require several")
	flags.Var(timeFlag{&filter.Since}, "since", "keep runs started since a time, a date, or a duration ago such as 2h or 7d")
	flags.Var(timeFlag{&filter.Until}, "until", "keep runs started before a time, a date, or a duration ago")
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
	switch {
	case options.asJSON:
		err = terminal.JSON(a.out, list.Runs)
	case options.asCSV:
		err = a.out.RunsCSV(list.Runs)
	case len(list.Runs) > 0:
		a.out.Runs(list.Runs)
	default:
		a.messages.Printf("No runs match. `tasklog run` and `tasklog ingest` record them.")
	}
	a.noteCutOff(list.Total-len(list.Runs), "run")
	return err
}
