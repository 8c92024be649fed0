package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/audit/prune"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// addRunChoiceFlags adds the flags with which `check`, `export` and `prune` choose runs.
func addRunChoiceFlags(cmd *cobra.Command, filter *tasklog.RunFilter) {
	cmd.Flags().Func("session", "choose the runs of a `session`, by any id that it has had, or a prefix", func(id string) error {
		// An empty id would match every session, and usually comes from a shell variable that was not set.
		if id == "" {
			return errors.New("the id of a session cannot be empty")
		}
		filter.Session = id
		return nil
	})
	cmd.Flags().Var(labelsFlag{&filter.Labels}, "label", "choose runs with this label; repeat to require several")
}

// hasRunFilter reports whether any flag that chooses runs was given.
func hasRunFilter(filter tasklog.RunFilter) bool {
	hasOrigin := filter.Folder != nil || filter.Commit != "" || filter.Branch != "" || filter.User != ""
	return hasOrigin || filter.Session != "" || filter.Labels != nil || !filter.Since.IsZero() || !filter.Until.IsZero()
}

// chooseRuns connects, and returns the runs that `prune` is asked to erase: the named ones or, if there are no
// names, those that pass the filter.
func (a *app) chooseRuns(ctx context.Context, names []string, filter tasklog.RunFilter) ([]tasklog.Run, error) {
	runs, err := a.findRuns(ctx, names, filter)
	if behind, ok := errors.AsType[*viewsBehindError](err); ok {
		behind.staleRuns = a.withoutOtherSessions(behind.staleRuns, filter.Session)
	}
	if err != nil {
		return nil, err
	}
	return a.withLinkedRuns(ctx, a.withoutOtherSessions(runs, filter.Session))
}

// withLinkedRuns adds the runs that hold the same input as one of the runs, in the recording of another release.
func (a *app) withLinkedRuns(ctx context.Context, runs []tasklog.Run) ([]tasklog.Run, error) {
	client, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	return prune.WithLinked(runs, func(id string) (tasklog.Run, error) { return client.Run(ctx, id) })
}

// withoutOtherSessions leaves out, with a warning, the runs that never saw a session id. The id of a fork can
// select the whole session that it came from, and that must not be erased in its name.
func (a *app) withoutOtherSessions(runs []tasklog.Run, idOrPrefix string) []tasklog.Run {
	fits := func(id string) bool { return strings.HasPrefix(id, idOrPrefix) }
	var kept, leftOut []tasklog.Run
	for _, run := range runs {
		if fits(run.Session) || slices.ContainsFunc(run.SessionIDs, fits) {
			kept = append(kept, run)
		} else {
			leftOut = append(leftOut, run)
		}
	}
	if len(leftOut) > 0 {
		a.warn("sparing %s that never saw this id; --session %s erases the whole session", textfmt.Count(len(leftOut), "run"), leftOut[0].Session)
	}
	return kept
}

// findRuns connects, and returns the named runs or, if there are no names, those that pass the filter.
func (a *app) findRuns(ctx context.Context, names []string, filter tasklog.RunFilter) ([]tasklog.Run, error) {
	client, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	if len(names) > 0 {
		return namedRuns(ctx, client, names)
	}
	return filteredRuns(ctx, client, filter)
}

// namedRuns returns the run for each id or prefix, in order and without duplicates.
func namedRuns(ctx context.Context, client *api.Client, names []string) ([]tasklog.Run, error) {
	var runs []tasklog.Run
	for _, name := range names {
		run, err := client.Run(ctx, name)
		if err != nil {
			return nil, err
		}
		isDuplicate := slices.ContainsFunc(runs, func(other tasklog.Run) bool { return other.ID == run.ID })
		if !isDuplicate {
			runs = append(runs, run)
		}
	}
	return runs, nil
}

// filteredRuns returns every run that passes a filter, the latest first. Unlike `tasklog runs`, it fails
// unless the filter's session prefix matches exactly one session.
func filteredRuns(ctx context.Context, client *api.Client, filter tasklog.RunFilter) ([]tasklog.Run, error) {
	if filter.Session != "" {
		if _, err := client.Session(ctx, filter.Session); err != nil {
			return nil, err
		}
	}
	return upToDateRuns(ctx, client, filter, noLimit)
}

// upToDateRuns lists runs. It fails with a [viewsBehindError] if the views are behind the log, because
// acting on the wrong runs is worse than not acting.
func upToDateRuns(ctx context.Context, client *api.Client, filter tasklog.RunFilter, limit int) ([]tasklog.Run, error) {
	list, err := client.Runs(ctx, filter, api.ListOptions{Limit: limit})
	if err != nil {
		return nil, err
	}
	if list.Behind > 0 {
		behind := &viewsBehindError{events: list.Behind, staleRuns: list.Runs}
		return nil, fmt.Errorf("%w, so runs could be missed; see `tasklog status`", behind)
	}
	return list.Runs, nil
}

// viewsBehindError reports that a list of runs came from views that lack some of the log's events.
type viewsBehindError struct {
	events uint64
	// staleRuns is that list, for a caller that cannot wait for a better one.
	staleRuns []tasklog.Run
}

func (e *viewsBehindError) Error() string {
	return fmt.Sprintf("the views are %s behind the log", textfmt.Count(e.events, "event"))
}
