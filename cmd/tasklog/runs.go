package main

import (
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

func (a *app) runsCommand() *cobra.Command {
	var filter tasklog.RunFilter
	var options api.ListOptions
	var asJSON, asCSV bool
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List runs, the latest recorded first",
		Example: `  tasklog runs
  tasklog runs --label ci=nightly --since 7d --json
  tasklog runs --limit 0 --csv > runs.csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			list, err := client.Runs(cmd.Context(), filter, options)
			if err != nil {
				return err
			}
			a.noteBehind(list.Behind)
			switch {
			case asJSON:
				err = terminal.JSON(a.out, list.Runs)
			case asCSV:
				err = a.out.RunsCSV(list.Runs)
			case len(list.Runs) > 0:
				a.out.Runs(list.Runs)
			default:
				a.messages.Printf("No runs match. `tasklog run` and `tasklog ingest` record them.")
			}
			a.noteLeftOut(list.Total-len(list.Runs), 0, "run")
			return err
		},
	}
	addChoices(cmd, &filter.Status, []tasklog.RunStatus{tasklog.RunOpen, tasklog.RunClosed, tasklog.RunLost}, "status", "keep runs with one of these statuses")
	addChoices(cmd, &filter.Source, registry.Sources(), "source", "keep runs from one of these sources")
	cmd.Flags().StringVar(&filter.Session, "session", "", "keep the runs of a `session`, by id or prefix")
	cmd.Flags().Var(labelsFlag{&filter.Labels}, "label", "keep runs with this label; repeat to require several")
	cmd.Flags().Var(timeFlag{&filter.Since}, "since", "keep runs started since a time, a date, or a duration ago such as 2h or 7d")
	cmd.Flags().Var(timeFlag{&filter.Until}, "until", "keep runs started before a time, a date, or a duration ago")
	addLimitFlag(cmd, &options.Limit)
	addJSONFlag(cmd, &asJSON)
	addCSVFlag(cmd, &asCSV)
	return cmd
}
