package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

type waitOptions struct {
	// timeout is 0 if there is no limit.
	timeout time.Duration
	scope   taskScope
	asJSON  bool
}

func (a *app) waitCommand() *cobra.Command {
	var options waitOptions
	cmd := &cobra.Command{
		Use:   "wait TASK...",
		Short: "Wait until tasks have settled",
		Long: "Wait until tasks have settled, and print how they ended.\n" +
			"The command exits 0 if all completed, 3 if any did not, and 124 if the time ran out.\n\n" +
			"With --source or --session, each TASK is a task_id there, and one that has not started yet is waited for.",
		Example: `  tasklog wait w45xviope && ./deploy
  tasklog wait --timeout 10m --json b6rbc7doi bv5bh9ky5
  tasklog wait --source etl --session night-42 load`,
		Args:              needsArgument,
		ValidArgsFunction: a.completeTasks,
		RunE: func(cmd *cobra.Command, names []string) error {
			if options.timeout < 0 {
				return exitf(exitUsage, "--timeout cannot be negative")
			}
			return a.wait(cmd.Context(), names, options)
		},
	}
	cmd.Flags().DurationVar(&options.timeout, "timeout", 0, "give up after this long; by default there is no limit")
	a.addSourceFlag(cmd, &options.scope.sources, "wait for tasks from one of these `sources`")
	cmd.Flags().StringVar(&options.scope.session, "session", "", "wait for tasks of a `session`, by its whole id")
	addJSONFlag(cmd, &options.asJSON)
	return cmd
}

// awaitSettled is like [api.Client.Wait], but first waits for those tasks to start that can be expected to.
func (a *app) awaitSettled(ctx context.Context, client *api.Client, scope taskScope, names []string) ([]tasklog.Task, error) {
	if scope.isZero() {
		for _, name := range names {
			a.awaitExecTask(ctx, client, name)
		}
		return client.Wait(ctx, names...)
	}
	var ids []string
	for _, name := range names {
		id, err := a.awaitStart(ctx, client, scope, name)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return client.Wait(ctx, ids...)
}

// wait prints the named tasks once they have settled. After a timeout, it prints them as they then stand.
func (a *app) wait(ctx context.Context, names []string, options waitOptions) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	if options.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, options.timeout)
		defer cancel()
	}
	tasks, err := a.awaitSettled(ctx, client, options.scope, names)
	timedOut := err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded)
	if err != nil && !timedOut {
		return err
	}

	var printErr error
	if options.asJSON {
		printErr = terminal.JSON(a.out, nonNil(tasks))
	} else {
		a.out.Outcomes(tasks)
	}
	didNotComplete := func(task tasklog.Task) bool { return task.Status != tasklog.StatusCompleted }
	switch {
	case timedOut:
		return exitf(exitTimedOut, "not every task had settled after %s", options.timeout)
	case printErr != nil:
		return printErr
	case slices.ContainsFunc(tasks, didNotComplete):
		return errCheckFailed
	}
	return nil
}
