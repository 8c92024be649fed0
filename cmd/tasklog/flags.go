package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

// defaultLimit is how many items a list shows without --limit.
const defaultLimit = 50

// addFilterFlags adds the flags that select tasks.
func (a *app) addFilterFlags(cmd *cobra.Command, filter *tasklog.Filter) {
	flags := cmd.Flags()
	flags.BoolVarP(&filter.All, "all", "a", false, "include foreground tasks, ambient tasks and copies")
	addMultiEnumFlag(cmd, &filter.Status, tasklog.Statuses(), "status", "keep tasks with one of these statuses")
	addMultiEnumFlag(cmd, &filter.Kind, tasklog.Kinds(), "kind", "keep tasks of one of these kinds")
	a.addSourceFlag(cmd, &filter.Source, "keep tasks from one of these `sources`")
	flags.StringVar(&filter.Session, "session", "", "keep the tasks of a `session`, by any id that it has had, or a prefix")
	flags.StringVar(&filter.Run, "run", "", "keep the tasks of a `run`, by id or prefix")
	flags.StringVar(&filter.Parent, "parent", "", "keep the tasks that a `task` launched, by its task_id")
	flags.Var(labelsFlag{&filter.Labels}, "label", "keep the tasks of runs with this label; repeat to require several")
	a.addOriginFlags(cmd, originOfTasks(filter), "keep tasks")
	flags.Var(timeFlag{&filter.Since}, "since", "keep tasks started since a time, a date, or a duration ago such as 2h or 7d")
	flags.Var(timeFlag{&filter.Until}, "until", "keep tasks started before a time, a date, or a duration ago")
	flags.StringVar(&filter.Text, "text", "", "keep tasks with all these `words` in their id, title, command, summary or error")
	flags.StringVar(&filter.Title, "title", "", "keep tasks with exactly this `title`, as stats --by title gives it")
	flags.BoolVar(&filter.FailedAgents, "failed-agents", false, "keep workflows in which an agent has failed, even if they completed")
	completeFlag(cmd, "run", a.completeRuns)
}

// addSourceFlag adds --source. It takes any name, because only the log knows which sources there are.
func (a *app) addSourceFlag(cmd *cobra.Command, sources *[]tasklog.Source, usage string) {
	cmd.Flags().Func("source", usage+": "+listWords(registry.Sources())+", or one of your own", func(text string) error {
		for name := range strings.SplitSeq(text, ",") {
			*sources = append(*sources, tasklog.Source(strings.TrimSpace(name)))
		}
		return nil
	})
	completeFlag(cmd, "source", a.completeSources)
}

func addJSONFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print JSON")
}

// addCSVFlag must be called after addJSONFlag, because it makes the two flags exclude each other.
func addCSVFlag(cmd *cobra.Command, asCSV *bool) {
	cmd.Flags().BoolVar(asCSV, "csv", false, "print CSV that is safe to open in a spreadsheet")
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
}

func addLimitFlag(cmd *cobra.Command, limit *int) {
	*limit = defaultLimit
	cmd.Flags().VarP(limitFlag{limit}, "limit", "n", "print at most this many; 0 means no limit")
}

// addEnumFlag adds a flag that takes one of the allowed words. Its help and its completions list them.
func addEnumFlag[T ~string](cmd *cobra.Command, value *T, allowed []T, name, usage string) {
	cmd.Flags().Var(enumFlag[T]{value: value, allowed: allowed}, name, usage+": "+listWords(allowed))
	completeFlag(cmd, name, completeWords(allowed))
}

// addMultiEnumFlag adds a flag that takes several of the allowed words, repeated or with commas between them.
func addMultiEnumFlag[T ~string](cmd *cobra.Command, values *[]T, allowed []T, name, usage string) {
	cmd.Flags().Var(multiEnumFlag[T]{values: values, allowed: allowed}, name, usage+": "+listWords(allowed))
	completeFlag(cmd, name, completeWords(allowed))
}
