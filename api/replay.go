package api

import (
	"context"
	"iter"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/audit/history"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// ReplayOptions says which events to replay. The zero value is the whole log as it is now.
type ReplayOptions struct {
	// Session or Run keeps the events of one, named as for [Client.Session] and [Client.Run].
	Session, Run string
	// After skips the events up to a sequence. To resume, pass the Seq of the last event seen.
	After uint64
	// Follow goes on into live events, and waits out any outage.
	Follow bool
}

// Replay yields stored events in the order of the log, leaving none out. An error is the last item.
func (c *Client) Replay(ctx context.Context, options ReplayOptions) iter.Seq2[tasklog.Event, error] {
	return func(yield func(tasklog.Event, error) bool) {
		filter, err := c.subjects(ctx, options)
		if err != nil {
			yield(tasklog.Event{}, err)
			return
		}
		for e, err := range c.log.Events(ctx, eventlog.Range{Filter: filter, After: options.After, Follow: options.Follow}) {
			if err != nil {
				yield(tasklog.Event{}, err)
				return
			}
			if !yield(*e, nil) {
				return
			}
		}
	}
}

func (c *Client) subjects(ctx context.Context, options ReplayOptions) (string, error) {
	switch {
	case options.Run != "":
		run, err := c.Run(ctx, options.Run)
		return eventlog.Run{Session: run.Session, ID: run.ID}.AllFilter(), err
	case options.Session != "":
		session, err := c.Session(ctx, options.Session)
		return eventlog.SessionFilter(session.ID), err
	}
	return "", nil
}

// Step is an event in a task's history.
type Step struct {
	Event tasklog.Event `json:"event"`
	// At is when the event happened, as nearly as its run's frames tell.
	At time.Time `json:"at,omitzero"`
	// Task is the view as it stood after the event. It is nil if the task did not exist yet.
	Task *tasklog.Task `json:"task,omitempty"`
}

// HistoryOptions says which steps to yield. The fields are as in [ReplayOptions].
type HistoryOptions struct {
	After  uint64
	Follow bool
}

// History yields the events that spoke of a task or changed it, such as the inventory that dropped
// it, each with the view as it stood. The task is named as for [Client.Get]. It folds the task's
// session from the log, so it costs in proportion to that session. An error is the last item.
func (c *Client) History(ctx context.Context, name string, options HistoryOptions) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		task, err := c.Get(ctx, name)
		if err != nil {
			yield(Step{}, err)
			return
		}
		for step, err := range history.Steps(ctx, c.log, task.Session, eventlog.Range{Follow: options.Follow}) {
			if err != nil {
				yield(Step{}, err)
				return
			}
			if step.Event.Seq <= options.After || !step.Concerns(task.TaskID) {
				continue
			}
			if !yield(Step{Event: *step.Event, At: step.At(), Task: step.State.Task(task.TaskID)}, nil) {
				return
			}
		}
	}
}
