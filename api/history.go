package api

import (
	"context"
	"iter"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/audit/history"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// Step is an event in the history of a task or a run.
type Step struct {
	Event tasklog.Event `json:"event"`
	// At is when the event happened, as nearly as its run's frames tell.
	At time.Time `json:"at,omitzero"`
	// Task is the view as it stood after the event. It is nil if the task did not exist yet.
	Task *tasklog.Task `json:"task,omitempty"`
}

// HistoryOptions says which steps to yield.
type HistoryOptions struct {
	// After and Follow are as in [ReplayOptions].
	After  uint64
	Follow bool
	// AgentOrder puts the frames that later filled a gap where the agent emitted them, and not where the
	// log has them. It has no effect together with Follow.
	AgentOrder bool
	// OmitViews leaves each step's Task nil, which saves building a view for every event.
	OmitViews bool
}

// History yields the events that mentioned a task or changed it, such as the inventory that dropped
// it, each with the view as it stood. The task is named as for [Client.Get]. It folds the task's
// session from the log, so it costs in proportion to that session. An error is the last item.
func (c *Client) History(ctx context.Context, name string, options HistoryOptions) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		task, err := c.Get(ctx, name)
		if err != nil {
			yield(Step{}, err)
			return
		}
		choose := func(step history.Step) (string, bool) { return task.TaskID, step.Concerns(task.TaskID) }
		c.steps(ctx, task.Session, options, choose)(yield)
	}
}

// RunHistory is like [Client.History] for every event of a run, which is named as for [Client.Run].
// A step has the view of the task that its event is filed under, if any.
func (c *Client) RunHistory(ctx context.Context, id string, options HistoryOptions) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		run, err := c.Run(ctx, id)
		if err != nil {
			yield(Step{}, err)
			return
		}
		choose := func(step history.Step) (string, bool) { return step.Event.Task, step.Event.Run == run.ID }
		c.steps(ctx, run.Session, options, choose)(yield)
	}
}

// steps folds a session, and yields the steps that choose wants with the views of the tasks that it names.
func (c *Client) steps(ctx context.Context, session string, options HistoryOptions, choose func(history.Step) (task string, wanted bool)) iter.Seq2[Step, error] {
	all := history.Steps(ctx, c.log, session, eventlog.Range{Follow: options.Follow})
	if options.AgentOrder && !options.Follow {
		all = history.InPlace(ctx, c.log, session)
	}
	return func(yield func(Step, error) bool) {
		for folded, err := range all {
			if err != nil {
				yield(Step{}, err)
				return
			}
			task, wanted := choose(folded)
			if !wanted || folded.Event.Seq <= options.After {
				continue
			}
			step := Step{Event: *folded.Event, At: folded.At()}
			if !options.OmitViews {
				step.Task = folded.State.Task(task)
			}
			if !yield(step, nil) {
				return
			}
		}
	}
}
