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

func (a *app) waitCommand() *cobra.Command {
	var timeout time.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "wait TASK...",
		Short: "Wait until tasks have settled",
		Long: "Wait until tasks have settled, and print how they ended.\n" +
			"It exits 0 if all completed, 3 if any did not, and 124 if the time ran out.",
		Example: `  tasklog wait w45xviope && ./deploy
  tasklog wait --timeout 10m --json b6rbc7doi bv5bh9ky5`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeTasks,
		RunE: func(cmd *cobra.Command, names []string) error {
			if timeout < 0 {
				return exitf(exitUsage, "--timeout cannot be negative")
			}
			return a.wait(cmd.Context(), names, timeout, asJSON)
		},
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up after this long; by default, never")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func (a *app) wait(ctx context.Context, names []string, timeout time.Duration, asJSON bool) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	for _, name := range names {
		a.awaitRecord(ctx, client, name)
	}
	tasks, err := client.Wait(ctx, names...)
	timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil
	if err != nil && !timedOut {
		return err
	}
	if asJSON {
		err = terminal.JSON(a.out, append([]tasklog.Task{}, tasks...)) // never null
	} else {
		a.out.Outcomes(tasks)
	}
	switch {
	case timedOut:
		return exitf(exitTimedOut, "not every task had settled after %s", timeout)
	case err == nil && slices.ContainsFunc(tasks, func(t tasklog.Task) bool { return t.Status != tasklog.StatusCompleted }):
		return errCheckFailed
	}
	return err
}
