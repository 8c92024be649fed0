package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/check"
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/wrap"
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
		Long: "Judge the latest run, or the runs that are named or selected, and exit 3 if any has a problem:\n\n" +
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
	cmd.Flags().StringVar(&o.filter.Session, "session", "", "judge every run of a `session`, by id or prefix")
	cmd.Flags().Var(labelsFlag{&o.filter.Labels}, "label", "judge every run with this label; repeat to require several")
	cmd.Flags().Var(timeFlag{&o.filter.Since}, "since", "judge every run started since a time, a date, or a duration ago")
	cmd.Flags().Var(spanFlag{&o.wait}, "wait", "wait this long for open runs to close, and exit 124 if one does not")
	addJSONFlag(cmd, &o.asJSON)
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	return cmd
}

func (a *app) check(ctx context.Context, names []string, o checkOptions) error {
	selects := o.filter.Session != "" || o.filter.Labels != nil || !o.filter.Since.IsZero()
	if selects && len(names) > 0 {
		return exitf(exitUsage, "name runs, or select them with --session, --label and --since, but not both")
	}
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	var runs []tasklog.Run
	switch {
	case len(names) > 0:
		runs, err = namedRuns(ctx, client, names)
	case selects:
		runs, err = selectedRuns(ctx, client, o.filter, -1)
	default:
		runs, err = a.latestRuns(ctx, client)
	}
	if err != nil {
		return err
	}
	evidence, err := check.Gather(ctx, eventlog.Open(a.link.JS), runs, o.wait)
	if err != nil {
		return err
	}
	if o.asJSON {
		o.format = check.JSON
	}
	report := check.Judge(o.policy, evidence)
	switch err := o.write(a.out, report); {
	case err != nil:
		return err
	case o.wait > 0 && slices.ContainsFunc(evidence, (*check.Evidence).Open):
		return exitf(exitTimedOut, "a run is still open after %v", o.wait)
	case !report.Passed:
		return &exit{Exit: wrap.Exit{Code: exitCheck}}
	}
	return nil
}

func namedRuns(ctx context.Context, client *api.Client, names []string) (runs []tasklog.Run, err error) {
	runs = make([]tasklog.Run, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		runs[i], err = client.Run(ctx, names[i])
	}
	return runs, err
}

// latestRuns returns the latest run or, if that is one of a session's files, all runs of that session.
func (a *app) latestRuns(ctx context.Context, client *api.Client) ([]tasklog.Run, error) {
	runs, err := selectedRuns(ctx, client, tasklog.RunFilter{}, 1)
	if err != nil {
		return nil, err
	}
	latest := runs[0]
	session, err := check.Read(ctx, eventlog.Open(a.link.JS), latest.Session, []string{latest.ID})
	if err != nil || !slices.ContainsFunc(session.Runs, (*check.Evidence).Partial) {
		return runs, err
	}
	runs, err = selectedRuns(ctx, client, tasklog.RunFilter{Session: latest.Session}, -1)
	return slices.DeleteFunc(runs, func(r tasklog.Run) bool { return r.Session != latest.Session }), err
}

// selectedRuns returns the latest runs that pass a filter, oldest first. A negative limit is none.
func selectedRuns(ctx context.Context, client *api.Client, filter tasklog.RunFilter, limit int) ([]tasklog.Run, error) {
	switch list, err := client.Runs(ctx, filter, api.ListOptions{Limit: limit}); {
	case err != nil:
		return nil, err
	case list.Behind > 0: // a verdict on the wrong runs would be worse than none
		return nil, fmt.Errorf("the views are %d events behind the log, so runs may be missing; see `tasklog status`", list.Behind)
	case len(list.Runs) == 0:
		return nil, errors.New("there is no run to check; `tasklog runs` lists them")
	default:
		slices.Reverse(list.Runs)
		return list.Runs, nil
	}
}
