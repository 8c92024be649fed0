package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

type waitOptions struct {
	// timeout is 0 if there is no limit.
	timeout time.Duration
	asJSON  bool
}

func (a *app) waitCommand() *cobra.Command {
	var options waitOptions
	cmd := &cobra.Command{
		Use:   "wait TASK...",
		Short: "Wait until tasks have settled",
		Long: "Wait until tasks have settled, and print how they ended.\n" +
			"The command exits 0 if all completed, 3 if any did not, and 124 if the time ran out.",
		Example: `  tasklog wait w45xviope && ./deploy
  tasklog wait --timeout 10m --json b6rbc7doi bv5bh9ky5`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeTasks,
		RunE: func(cmd *cobra.Command, names []string) error {
			if options.timeout < 0 {
				return exitf(exitUsage, "--timeout cannot be negative")
			}
			return a.wait(cmd.Context(), names, options)
		},
	}
	cmd.Flags().DurationVar(&options.timeout, "timeout", 0, "give up after this long; by default there is no limit")
	addJSONFlag(cmd, &options.asJSON)
	return cmd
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
	for _, name := range names {
		a.awaitExecTask(ctx, client, name)
	}
	tasks, err := client.Wait(ctx, names...)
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
