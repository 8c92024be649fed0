package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/verdict"
	"github.com/tasklog-dev/tasklog/internal/audit/check"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

type checkOptions struct {
	verdictOptions
	filter tasklog.RunFilter
	wait   time.Duration
	asJSON bool
}

func (a *app) checkCommand() *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check [RUN]...",
		Short: "Fail if a run's background work failed or was abandoned",
		Long: "Judge the latest run, or the runs that are named or chosen, and exit 3 if any has a problem:\n\n" +
			"  failed      a background task failed\n" +
			"  stopped     it was stopped or killed\n" +
			"  ended       it is over, and no outcome was reported\n" +
			"  unfinished  it is still live\n" +
			"  agent       an agent of a workflow failed\n" +
			"  gap         frames are missing, refused or unreadable, or the recorder was lost\n" +
			"  empty       no frames were recorded at all\n" +
			"  orphaned    an earlier process left a task unfinished, and this run only heard of it\n\n" +
			"This is listed too, and counts only if --fail-on names it:\n\n" +
			"  retried     a task did not complete, and the same run resumed it",
		Example: `  tasklog check
  tasklog check 3f2a9c --allow 'stopped,ended:dev server'
  tasklog check --label build=1234 --wait 10m --report junit=tasks.xml
  tasklog check --fail-on failed,agent --format markdown >> "$GITHUB_STEP_SUMMARY"`,
		ValidArgsFunction: a.completeRuns,
		RunE:              func(cmd *cobra.Command, names []string) error { return a.check(cmd.Context(), names, o) },
	}
	o.addFlags(cmd)
	addRunChoiceFlags(cmd, &o.filter)
	cmd.Flags().Var(timeFlag{&o.filter.Since}, "since", "choose runs started since a time, a date, or a duration ago")
	cmd.Flags().Var(spanFlag{&o.wait}, "wait", "wait this long for open runs to close, and exit 124 if one does not")
	addJSONFlag(cmd, &o.asJSON)
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	return cmd
}

func (a *app) check(ctx context.Context, names []string, o checkOptions) error {
	if len(names) > 0 && filtersRuns(o.filter) {
		return exitf(exitUsage, "either name runs, or choose them with --session, --label or --since")
	}
	runs, err := a.runsToCheck(ctx, names, o.filter)
	if err != nil {
		return err
	}
	if len(runs) == 0 {
		return errors.New("there is no run to check; `tasklog runs` lists them")
	}
	evidence, err := check.Gather(ctx, eventlog.Open(a.link.JS), runs, o.wait)
	if err != nil {
		return err
	}
	if o.asJSON {
		o.format = verdict.JSON
	}
	report := check.Evaluate(o.policy, evidence)
	switch err := o.write(a.out, report); {
	case err != nil:
		return err
	case o.wait > 0 && slices.ContainsFunc(evidence, (*check.Evidence).Open):
		return exitf(exitTimedOut, "a run is still open after %v", o.wait)
	case !report.Passed:
		return errCheckFailed
	}
	return nil
}

// runsToCheck returns named runs in the order given, and others oldest first.
func (a *app) runsToCheck(ctx context.Context, names []string, filter tasklog.RunFilter) ([]tasklog.Run, error) {
	client, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	var runs []tasklog.Run
	switch {
	case len(names) > 0:
		return namedRuns(ctx, client, names)
	case filtersRuns(filter):
		runs, err = filteredRuns(ctx, client, filter)
	default:
		runs, err = a.latestRuns(ctx, client)
	}
	slices.Reverse(runs)
	return runs, err
}

// latestRuns returns the latest run or, if that is one of a session's files, all runs of that session.
func (a *app) latestRuns(ctx context.Context, client *api.Client) ([]tasklog.Run, error) {
	runs, err := upToDateRuns(ctx, client, tasklog.RunFilter{}, 1)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	latest := runs[0]
	session, err := check.Read(ctx, eventlog.Open(a.link.JS), latest.Session, []string{latest.ID})
	if err != nil || !slices.ContainsFunc(session.Runs, (*check.Evidence).Partial) {
		return runs, err
	}
	return filteredRuns(ctx, client, tasklog.RunFilter{Session: latest.Session})
}
