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
	"github.com/tasklog-dev/tasklog/internal/textfmt"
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
		Short: "Total up tasks: counts, failure rate, durations, tokens and cost",
		Long: "Total up the tasks that `tasklog ls` would list. The rate is the share of finished tasks that failed.\n" +
			"A workflow counts as one task, and its agents' tokens are counted once, as the workflow's.\n" +
			"SPENT is the tokens of all model calls. TOKENS adds up each task's latest figure, which for Claude Code is one call.",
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
	a.addBundleFlag(cmd)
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
		a.explainMeasures(stats)
	case stats.Hidden == 0: // otherwise the note about hidden tasks explains the empty table
		a.noteNoMatch(ctx, client, "tasks")
	}
	a.noteCutOff(stats.MoreGroups, "group")
	a.noteHidden(stats.Hidden)
	return err
}

// explainMeasures says what the table's figures of tokens mean and leave out, and what the sessions cost.
func (a *app) explainMeasures(stats *tasklog.Stats) {
	total := &stats.Total
	switch {
	case total.Spent != nil && total.SpentUnknown > 0:
		a.messages.Printf("SPENT is the tokens of all model calls, and leaves out %s with no exact figure. %s",
			textfmt.Count(total.SpentUnknown, "task"), tokensMeaning)
	case total.Spent != nil:
		a.messages.Printf("SPENT is the tokens of all model calls. %s", tokensMeaning)
	case total.SpentUnknown > 0:
		a.messages.Printf("%s What the tasks spent in all is not known.", tokensMeaning)
	}
	if stats.CostUSD != nil {
		a.messages.Printf("The agents reported %s for these tasks' sessions, conversations included.", textfmt.USD(stats.CostUSD))
	}
}

const tokensMeaning = "TOKENS adds up each task's latest figure."
