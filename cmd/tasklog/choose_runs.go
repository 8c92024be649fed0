package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// addRunChoiceFlags adds the flags with which `check`, `export` and `prune` choose runs.
func addRunChoiceFlags(cmd *cobra.Command, filter *tasklog.RunFilter) {
	cmd.Flags().Func("session", "choose the runs of a `session`, by id or prefix", func(id string) error {
		if id == "" { // a variable that was not set must not choose other sessions' runs
			return errors.New("the id of a session cannot be empty")
		}
		filter.Session = id
		return nil
	})
	cmd.Flags().Var(labelsFlag{&filter.Labels}, "label", "choose runs with this label; repeat to require several")
}

func filtersRuns(f tasklog.RunFilter) bool {
	return f.Session != "" || f.Labels != nil || !f.Since.IsZero() || !f.Until.IsZero()
}

// namedRuns returns the runs that the names fit, each once.
func namedRuns(ctx context.Context, client *api.Client, names []string) ([]tasklog.Run, error) {
	var runs []tasklog.Run
	for _, name := range names {
		run, err := client.Run(ctx, name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(runs, func(r tasklog.Run) bool { return r.ID == run.ID }) {
			runs = append(runs, run)
		}
	}
	return runs, nil
}

// filteredRuns returns every run that passes a filter, the latest first. Unlike a list, it wants a
// session that is not in doubt.
func filteredRuns(ctx context.Context, client *api.Client, filter tasklog.RunFilter) ([]tasklog.Run, error) {
	if filter.Session == "" {
		return upToDateRuns(ctx, client, filter, noLimit)
	}
	session, err := client.Session(ctx, filter.Session)
	if err != nil {
		return nil, err
	}
	filter.Session = session.ID
	return upToDateRuns(ctx, client, filter, noLimit)
}

// upToDateRuns fails if the views are behind, because acting on the wrong runs is worse than not acting.
func upToDateRuns(ctx context.Context, client *api.Client, filter tasklog.RunFilter, limit int) ([]tasklog.Run, error) {
	list, err := client.Runs(ctx, filter, api.ListOptions{Limit: limit})
	if err != nil {
		return nil, err
	}
	if list.Behind > 0 {
		return nil, fmt.Errorf("%w, so runs could be missed; see `tasklog status`", &viewsBehindError{list.Behind, list.Runs})
	}
	return list.Runs, nil
}

// viewsBehindError holds the runs that views have, although they are behind the log.
type viewsBehindError struct {
	behind uint64
	runs   []tasklog.Run
}

func (e *viewsBehindError) Error() string {
	return fmt.Sprintf("the views are %s behind the log", textfmt.Count(e.behind, "event"))
}

// chooseRuns connects, and returns the named runs or, if there are no names, those that pass the filter.
func (a *app) chooseRuns(ctx context.Context, names []string, filter tasklog.RunFilter) ([]tasklog.Run, error) {
	client, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	if len(names) > 0 {
		return namedRuns(ctx, client, names)
	}
	return filteredRuns(ctx, client, filter)
}
