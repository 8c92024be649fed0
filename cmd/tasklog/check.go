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
	var options checkOptions
	cmd := &cobra.Command{
		Use:   "check [RUN]...",
		Short: "Fail if a run's background work failed or was abandoned",
		Long: "Check the latest run, or the runs that you name or choose, and exit 3 if any has one of these problems:\n\n" +
			"  failed      a background task failed\n" +
			"  stopped     a task was stopped or killed\n" +
			"  ended       a task is over, and no outcome was reported\n" +
			"  unfinished  a task is still live\n" +
			"  agent       an agent of a workflow failed\n" +
			"  gap         frames are missing, refused or unreadable, or the recorder was lost\n" +
			"  empty       no frames were recorded at all\n" +
			"  orphaned    an earlier process left a task unfinished, and this run only reported that\n" +
			"  process     the wrapped process was killed, or exited with a code other than 0\n\n" +
			"Two more problems are listed, but fail the check only if --fail-on names them:\n\n" +
			"  retried         a task did not complete, and the same run resumed it\n" +
			"  not_understood  this release does not understand some frames, so tasks may be missing or wrong",
		Example: `  tasklog check
  tasklog check 3f2a9c --allow 'stopped,ended:dev server'
  tasklog check --label build=1234 --wait 10m --report junit=tasks.xml
  tasklog check --bundle release.tasklog
  tasklog check --fail-on failed,agent --format markdown >> "$GITHUB_STEP_SUMMARY"`,
		ValidArgsFunction: a.completeRuns,
		RunE:              func(cmd *cobra.Command, names []string) error { return a.check(cmd.Context(), names, options) },
	}
	options.addFlags(cmd)
	addRunChoiceFlags(cmd, &options.filter)
	a.addOriginFlags(cmd, originOfRuns(&options.filter), "choose runs")
	cmd.Flags().Var(timeFlag{&options.filter.Since}, "since", "choose runs started since a time, a date, or a duration ago")
	cmd.Flags().Var(positiveDurationFlag{&options.wait}, "wait", "wait this long for open runs to close, and exit 124 if one does not")
	a.addBundleFlag(cmd, "wait")
	addJSONFlag(cmd, &options.asJSON)
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	return cmd
}

func (a *app) check(ctx context.Context, names []string, options checkOptions) error {
	if len(names) > 0 && hasRunFilter(options.filter) {
		return exitf(exitUsage, "either name runs, or choose them with --session, --label, --folder, --commit, --branch, --user or --since")
	}
	runs, err := a.runsToCheck(ctx, names, options.filter)
	if err != nil {
		return err
	}
	if len(runs) == 0 {
		return errors.New("there is no run to check; `tasklog runs` lists them")
	}
	evidence, err := check.Gather(ctx, eventlog.Open(a.conn.JS), runs, options.wait)
	if err != nil {
		return err
	}

	report := check.Evaluate(options.policy, evidence)
	if options.asJSON {
		options.format = verdict.JSON
	}
	if err := options.writeReport(a.out, report); err != nil {
		return err
	}
	timedOut := options.wait > 0 && slices.ContainsFunc(evidence, (*check.Evidence).Open)
	if timedOut {
		return exitf(exitTimedOut, "a run is still open after %v", options.wait)
	}
	if !report.Passed {
		return errCheckFailed
	}
	return nil
}

// runsToCheck connects, and returns the named runs in the order given. Without names it returns those that pass
// the filter, oldest first. Without a filter either, it returns every run of a bundle, or the latest of a log.
func (a *app) runsToCheck(ctx context.Context, names []string, filter tasklog.RunFilter) ([]tasklog.Run, error) {
	client, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	var runs []tasklog.Run
	switch {
	case len(names) > 0:
		return namedRuns(ctx, client, names)
	case hasRunFilter(filter) || a.bundlePath != "":
		runs, err = filteredRuns(ctx, client, filter)
	default:
		runs, err = a.latestRuns(ctx, client)
	}
	slices.Reverse(runs)
	return runs, err
}

// latestRuns returns the latest run. If that was read from one of a session's files on disk, it returns all
// runs of the session, because one such file says little about how the session went. If `run` read
// those files, it returns the run of the latest process instead, which stands for them.
func (a *app) latestRuns(ctx context.Context, client *api.Client) ([]tasklog.Run, error) {
	runs, err := upToDateRuns(ctx, client, tasklog.RunFilter{}, 1)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	latest := runs[0]
	session, err := check.Read(ctx, eventlog.Open(a.conn.JS), latest.Session, []string{latest.ID})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(session.Runs, (*check.Evidence).Partial) {
		if process := session.LatestInFiles(); process != "" {
			return namedRuns(ctx, client, []string{process})
		}
		return filteredRuns(ctx, client, tasklog.RunFilter{Session: latest.Session})
	}
	return runs, nil
}
