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
	filter tasklog.Filter
	stats  api.StatsOptions
	asJSON bool
	asCSV  bool
}

func (a *app) statsCommand() *cobra.Command {
	var options statsOptions
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Total up tasks: counts, failure rate, durations and tokens",
		Long: "Total up the tasks that `tasklog ls` would list. The rate is the share of finished tasks that failed.\n" +
			"A workflow counts as one task, and its agents' tokens are counted once, as the workflow's.",
		Example: `  tasklog stats
  tasklog stats --by day --since 30d
  tasklog stats --by label:repo --kind workflow
  tasklog stats --by title --folder .
  tasklog stats --by model --all --csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.stats(cmd.Context(), options) },
	}
	cmd.Flags().Func("by", "group the tasks by this `word`: kind (the default), day, label, label:KEY, workflow, model, source, title, folder", options.setGrouping)
	completeFlag(cmd, "by", completeWords(tasklog.Groupings()))
	a.addFilterFlags(cmd, &options.filter)
	cmd.Flags().Lookup("all").Usage = "include foreground and ambient tasks"
	addLimitFlag(cmd, &options.stats.Limit)
	addJSONFlag(cmd, &options.asJSON)
	addCSVFlag(cmd, &options.asCSV)
	return cmd
}

// setGrouping parses the value of --by, such as "day" or "label:repo".
func (o *statsOptions) setGrouping(text string) (err error) {
	word, key, hasKey := strings.Cut(text, ":")
	isLabelWithKey := word == string(tasklog.ByLabel) && key != ""
	if hasKey && !isLabelWithKey {
		return errors.New("only a label takes a key, as in label:repo")
	}
	o.stats.LabelKey = key
	o.stats.By, err = parseEnum(word, tasklog.Groupings())
	return err
}

func (a *app) stats(ctx context.Context, options statsOptions) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	options.stats.Location = time.Local
	stats, err := client.Stats(ctx, options.filter, options.stats)
	if err != nil {
		return err
	}
	a.warnIfBehind(stats.Behind)
	a.printNote(stats.Note)
	switch {
	case options.asJSON:
		err = terminal.JSON(a.out, stats)
	case options.asCSV:
		err = a.out.StatsCSV(stats)
	case stats.Total.Tasks > 0:
		a.out.Stats(stats)
	case stats.Hidden == 0: // otherwise the note about hidden tasks explains the empty table
		a.noteNoMatch(ctx, client, "tasks")
	}
	a.noteCutOff(stats.MoreGroups, "group")
	a.noteHidden(stats.Hidden)
	return err
}
