package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

type statsOptions struct {
	filter        tasklog.Filter
	stats         api.StatsOptions
	asJSON, asCSV bool
}

func (a *app) statsCommand() *cobra.Command {
	var o statsOptions
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Total up tasks: counts, failure rate, durations and tokens",
		Long: "Total up the tasks that `tasklog ls` would list. The rate is the share of finished tasks that failed.\n" +
			"A workflow is one task, and its agents' tokens count once, as its own.",
		Example: `  tasklog stats
  tasklog stats --by day --since 30d
  tasklog stats --by label:repo --kind workflow
  tasklog stats --by model --all --csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.stats(cmd.Context(), o) },
	}
	cmd.Flags().Func("by", "divide the totals by this `word`: kind (the default), day, label, label:KEY, workflow, model", o.setGrouping)
	completeFlag(cmd, "by", cobra.FixedCompletions(words(tasklog.Groupings()), cobra.ShellCompDirectiveNoFileComp))
	a.addFilterFlags(cmd, &o.filter)
	cmd.Flags().Lookup("all").Usage = "add foreground and ambient tasks"
	addLimitFlag(cmd, &o.stats.Limit)
	addJSONFlag(cmd, &o.asJSON)
	addCSVFlag(cmd, &o.asCSV)
	return cmd
}

func (o *statsOptions) setGrouping(text string) error {
	word, key, keyed := strings.Cut(text, ":")
	if keyed && (word != string(tasklog.ByLabel) || key == "") {
		return errors.New("only a label takes a key, as in label:repo")
	}
	o.stats.LabelKey = key
	return choiceFlag[tasklog.Grouping]{&o.stats.By, tasklog.Groupings()}.Set(word)
}

func (a *app) stats(ctx context.Context, o statsOptions) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	o.stats.Location = time.Local
	stats, err := client.Stats(ctx, o.filter, o.stats)
	if err != nil {
		return err
	}
	a.noteBehind(stats.Behind)
	switch {
	case o.asJSON:
		err = terminal.JSON(a.out, stats)
	case o.asCSV:
		err = a.out.StatsCSV(stats)
	case stats.Total.Tasks > 0:
		a.out.Stats(stats)
	case stats.Hidden == 0:
		a.messages.Printf("No tasks match. `tasklog run` and `tasklog ingest` record them.")
	}
	a.noteLeftOut(stats.MoreGroups, 0, "group")
	a.noteLeftOut(0, stats.Hidden, "task")
	return err
}
