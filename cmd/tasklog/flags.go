package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
	"github.com/tasklog-dev/tasklog/internal/when"
)

// addFilterFlags adds the flags that select tasks.
func (a *app) addFilterFlags(cmd *cobra.Command, f *tasklog.Filter) {
	flags := cmd.Flags()
	flags.BoolVarP(&f.All, "all", "a", false, "add foreground tasks, ambient tasks and copies")
	addChoices(cmd, &f.Status, tasklog.Statuses(), "status", "keep tasks with one of these statuses")
	addChoices(cmd, &f.Kind, tasklog.Kinds(), "kind", "keep tasks of one of these kinds")
	addChoices(cmd, &f.Source, registry.Sources(), "source", "keep tasks from one of these sources")
	flags.StringVar(&f.Session, "session", "", "keep the tasks of a `session`, by id or prefix")
	flags.StringVar(&f.Run, "run", "", "keep the tasks of a `run`, by id or prefix")
	flags.StringVar(&f.Parent, "parent", "", "keep the tasks that a `task` launched, by its task_id")
	flags.Var(labelsFlag{&f.Labels}, "label", "keep the tasks of runs with this label; repeat to require several")
	flags.Var(timeFlag{&f.Since}, "since", "keep tasks started since a time, a date, or a duration ago such as 2h or 7d")
	flags.Var(timeFlag{&f.Until}, "until", "keep tasks started before a time, a date, or a duration ago")
	flags.StringVar(&f.Text, "text", "", "keep tasks with these `words` in their id, title, command, summary or error")
	completeFlag(cmd, "run", a.completeRuns)
}

func addJSONFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print JSON")
}

// addCSVFlag must come after addJSONFlag.
func addCSVFlag(cmd *cobra.Command, asCSV *bool) {
	cmd.Flags().BoolVar(asCSV, "csv", false, "print CSV that is safe to open in a spreadsheet")
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
}

func addLimitFlag(cmd *cobra.Command, limit *int) {
	*limit = 50
	cmd.Flags().VarP(limitFlag{limit}, "limit", "n", "print at most this many; 0 is no limit")
}

// noLimit is how package api spells a limit of none.
const noLimit = -1

// limitFlag is a count in which 0 means [noLimit].
type limitFlag struct{ limit *int }

func (f limitFlag) Type() string   { return "count" }
func (f limitFlag) String() string { return strconv.Itoa(max(*f.limit, 0)) }

func (f limitFlag) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return errors.New("it must be a whole number, 0 or more")
	}
	*f.limit = cmp.Or(n, noLimit)
	return nil
}

// addChoices adds a flag that takes some of the known words, repeated or with commas between them.
func addChoices[T ~string](cmd *cobra.Command, chosen *[]T, known []T, name, usage string) {
	cmd.Flags().Var(choicesFlag[T]{chosen, known}, name, usage+": "+strings.Join(words(known), ", "))
	completeFlag(cmd, name, cobra.FixedCompletions(words(known), cobra.ShellCompDirectiveNoFileComp))
}

// addChoice adds a flag that takes one of the known words.
func addChoice[T ~string](cmd *cobra.Command, chosen *T, known []T, name, usage string) {
	cmd.Flags().Var(choiceFlag[T]{chosen, known}, name, usage+": "+strings.Join(words(known), ", "))
	completeFlag(cmd, name, cobra.FixedCompletions(words(known), cobra.ShellCompDirectiveNoFileComp))
}

func words[T ~string](values []T) []string {
	out := make([]string, len(values))
	for i, value := range values {
		out[i] = string(value)
	}
	return out
}

type choiceFlag[T ~string] struct {
	chosen *T
	known  []T
}

func (f choiceFlag[T]) Type() string   { return "word" }
func (f choiceFlag[T]) String() string { return string(*f.chosen) }

func (f choiceFlag[T]) Set(text string) error {
	if !slices.Contains(f.known, T(text)) {
		return fmt.Errorf("use one of %s", strings.Join(words(f.known), ", "))
	}
	*f.chosen = T(text)
	return nil
}

type choicesFlag[T ~string] struct {
	chosen *[]T
	known  []T
}

func (f choicesFlag[T]) Type() string   { return "words" }
func (f choicesFlag[T]) String() string { return strings.Join(words(*f.chosen), ",") }

func (f choicesFlag[T]) Set(text string) error {
	for word := range strings.SplitSeq(text, ",") {
		var one T
		if err := (choiceFlag[T]{&one, f.known}).Set(strings.TrimSpace(word)); err != nil {
			return err
		}
		*f.chosen = append(*f.chosen, one)
	}
	return nil
}

const maxLabelBytes = 1024

type labelsFlag struct{ labels *map[string]string }

func (f labelsFlag) Type() string   { return "key=value" }
func (f labelsFlag) String() string { return textfmt.Labels(*f.labels) }

func (f labelsFlag) Set(text string) error {
	key, value, ok := strings.Cut(text, "=")
	if !ok || key == "" || len(text) > maxLabelBytes {
		return fmt.Errorf("a label is key=value, in at most %d bytes", maxLabelBytes)
	}
	if *f.labels == nil {
		*f.labels = map[string]string{}
	}
	(*f.labels)[key] = value
	return nil
}

type timeFlag struct{ at *time.Time }

func (f timeFlag) Type() string   { return "time" }
func (f timeFlag) String() string { return textfmt.Timestamp(*f.at) }

func (f timeFlag) Set(text string) (err error) {
	*f.at, err = when.Parse(text, time.Now())
	return err
}

// spanFlag is a duration above zero.
type spanFlag struct{ span *time.Duration }

func (f spanFlag) Type() string { return "duration" }

func (f spanFlag) String() string {
	if *f.span == 0 {
		return ""
	}
	return f.span.String()
}

func (f spanFlag) Set(text string) (err error) {
	if *f.span, err = time.ParseDuration(text); err != nil || *f.span <= 0 {
		return errors.New("give a duration above zero, such as 90s, 10m or 24h")
	}
	return nil
}
