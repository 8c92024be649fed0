package main

import (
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
	history api.HistoryOptions
	// speed is how many times as fast as the recording to go. At 0, nothing is delayed.
	speed      float64
	framesOnly bool
	asJSON     bool
}

func (a *app) replayCommand() *cobra.Command {
	var options replayOptions
	cmd := &cobra.Command{
		Use:   "replay TASK|RUN",
		Short: "Print the stored events of a task or a run",
		Long: "Print the stored events of a task or a run, in order. A task's events include those of its run\n" +
			"that changed it, such as the agent's list of tasks from which it went missing. They are in the\n" +
			"order of the agent's work, so their sequences need not rise. A run's are in the order of the log.",
		Example: `  tasklog replay w45xviope
  tasklog replay w45xviope --json | jq .data
  tasklog replay 3f2a9c --frames --speed 2 | ./my-agent-ui`,
		Args:              cobra.MatchAll(needsArgument, atMostOneArgument),
		ValidArgsFunction: a.completeTasks,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.speed < 0 || math.IsNaN(options.speed) {
				return exitf(exitUsage, "--speed must be a number, 0 or more")
			}
			return a.replay(cmd.Context(), args[0], options)
		},
	}
	flags := cmd.Flags()
	flags.Float64Var(&options.speed, "speed", 0, "pause between events as the recording did, but run this many `times` as fast")
	flags.BoolVar(&options.framesOnly, "frames", false, "print only the agent's frames, as it emitted them")
	flags.BoolVarP(&options.history.Follow, "follow", "f", false, "keep printing new events as they are stored")
	flags.Uint64Var(&options.history.After, "after", 0, "skip the events up to the one with this `sequence`")
	addJSONFlag(cmd, &options.asJSON)
	cmd.MarkFlagsMutuallyExclusive("frames", "json")
	return cmd
}

func (a *app) replay(ctx context.Context, name string, options replayOptions) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	options.history.AgentOrder = options.framesOnly
	options.history.OmitViews = true
	steps, err := historyOf(ctx, client, name, options.history)
	if err != nil {
		return err
	}
	pace := pacer{speed: options.speed}
	for step, err := range steps {
		if err != nil {
			return err
		}
		holdsFrame := step.Event.Type == tasklog.EventFrame || step.Event.Type == tasklog.EventFill
		if options.framesOnly && !holdsFrame {
			continue
		}
		pace.sleepUntilDue(step.At)
		switch {
		case options.framesOnly:
			err = terminal.JSONLine(a.out, step.Event.Data)
		case options.asJSON:
			err = terminal.JSONLine(a.out, &step.Event)
		default:
			a.out.Event(&step.Event, step.At)
			err = a.out.Err()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// historyOf returns the history of the task or the run that a name matches. If it matches one of each, an
// exact match of the agent's id for the task wins, and anything else is ambiguous.
func historyOf(ctx context.Context, client *api.Client, name string, options api.HistoryOptions) (iter.Seq2[api.Step, error], error) {
	task, taskErr := client.Get(ctx, name)
	run, runErr := client.Run(ctx, name)
	if taskErr == nil {
		ambiguous := runErr == nil && task.TaskID != name
		if ambiguous {
			return nil, fmt.Errorf("%q matches both task %s and run %s", name, task.ID, run.ID)
		}
		return client.History(ctx, task.ID, options), nil
	}
	switch {
	case !errors.Is(taskErr, api.ErrNotFound):
		return nil, taskErr
	case errors.Is(runErr, api.ErrNotFound):
		return nil, fmt.Errorf("no task or run matches %q", name)
	case runErr != nil:
		return nil, runErr
	}
	return client.RunHistory(ctx, run.ID, options), nil
}

// pacer delays events so that they keep the intervals at which they were recorded, divided by speed.
type pacer struct {
	speed float64
	// firstRecorded is the time of the first event that had one, and firstReplayed is when that was replayed.
	firstRecorded, firstReplayed time.Time
}

// sleepUntilDue waits for the turn of an event that was recorded at a time. It does not wait if that is unknown.
func (p *pacer) sleepUntilDue(recorded time.Time) {
	if p.speed == 0 || recorded.IsZero() {
		return
	}
	if p.firstRecorded.IsZero() {
		p.firstRecorded = recorded
		p.firstReplayed = time.Now()
	}
	offset := time.Duration(float64(recorded.Sub(p.firstRecorded)) / p.speed)
	time.Sleep(time.Until(p.firstReplayed.Add(offset)))
}
