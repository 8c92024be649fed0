package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

type replayOptions struct {
	api.HistoryOptions
	speed  float64
	frames bool
	asJSON bool
}

func (a *app) replayCommand() *cobra.Command {
	var o replayOptions
	cmd := &cobra.Command{
		Use:   "replay TASK|RUN",
		Short: "Print the stored events of a task or a run",
		Long: "Print the stored events of a task or a run, in order. A task's events include those of its run\n" +
			"that changed it, such as the inventory that dropped it.",
		Example: `  tasklog replay w45xviope
  tasklog replay w45xviope --json | jq .data
  tasklog replay 3f2a9c --frames --speed 2 | ./my-agent-ui`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeTasks,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.speed < 0 || math.IsNaN(o.speed) {
				return exitf(exitUsage, "--speed must be a number, 0 or more")
			}
			return a.replay(cmd.Context(), args[0], o)
		},
	}
	cmd.Flags().Float64Var(&o.speed, "speed", 0, "keep the recording's own pace, this many `times` as fast")
	cmd.Flags().BoolVar(&o.frames, "frames", false, "print only the agent's frames, as it emitted them")
	cmd.Flags().BoolVarP(&o.Follow, "follow", "f", false, "go on into live events")
	cmd.Flags().Uint64Var(&o.After, "after", 0, "skip the events up to a `sequence`")
	addJSONFlag(cmd, &o.asJSON)
	cmd.MarkFlagsMutuallyExclusive("frames", "json")
	return cmd
}

func (a *app) replay(ctx context.Context, name string, o replayOptions) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	o.AgentOrder = o.frames
	o.OmitViews = true
	steps, err := historyOf(ctx, client, name, o.HistoryOptions)
	if err != nil {
		return err
	}
	pace := pacer{speed: o.speed}
	for step, err := range steps {
		if err != nil {
			return err
		}
		if o.frames && step.Event.Type != tasklog.EventFrame && step.Event.Type != tasklog.EventFill {
			continue
		}
		pace.await(step.At)
		switch {
		case o.frames:
			err = terminal.JSONLine(a.out, step.Event.Data)
		case o.asJSON:
			err = terminal.JSONLine(a.out, &step.Event)
		default:
			a.out.Event(&step.Event, step.At)
		}
		if err := cmp.Or(err, a.out.Err()); err != nil {
			return err
		}
	}
	return nil
}

// historyOf returns the history of the task or the run that a name fits. A task's whole id wins over a run.
func historyOf(ctx context.Context, client *api.Client, name string, options api.HistoryOptions) (iter.Seq2[api.Step, error], error) {
	task, taskErr := client.Get(ctx, name)
	run, runErr := client.Run(ctx, name)
	switch {
	case taskErr == nil && (runErr != nil || task.TaskID == name):
		return client.History(ctx, task.ID, options), nil
	case taskErr == nil:
		return nil, fmt.Errorf("%q fits both task %s and run %s", name, task.ID, run.ID)
	case errors.Is(taskErr, api.ErrNotFound) && errors.Is(runErr, api.ErrNotFound):
		return nil, fmt.Errorf("no task or run matches %q", name)
	case !errors.Is(taskErr, api.ErrNotFound):
		return nil, taskErr
	case runErr != nil:
		return nil, runErr
	}
	return client.RunHistory(ctx, run.ID, options), nil
}

// pacer holds events back until their time has come. An event whose time is unknown is not held.
type pacer struct {
	speed        float64
	first, began time.Time
}

func (p *pacer) await(at time.Time) {
	if p.speed == 0 || at.IsZero() {
		return
	}
	if p.first.IsZero() {
		p.first, p.began = at, time.Now()
	}
	offset := time.Duration(float64(at.Sub(p.first)) / p.speed)
	time.Sleep(time.Until(p.began.Add(offset)))
}
