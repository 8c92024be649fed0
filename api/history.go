package api

import (
	"context"
	"iter"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/audit/history"
	"github.com/tasklog-dev/tasklog/internal/fold"
)

// Step is an event in the history of a task or a run.
type Step struct {
	Event tasklog.Event `json:"event"`
	// At is when the event happened. If the session's frames do not tell, it is the last time that they gave
	// before it, or zero. It never goes back from one step to the next.
	At time.Time `json:"at,omitzero"`
	// Task is the view as it stood after the event. It is nil if the task did not exist yet.
	Task *tasklog.Task `json:"task,omitempty"`
}

// HistoryOptions says which steps to yield.
type HistoryOptions struct {
	// After skips the steps up to the one whose event has this sequence. To resume, pass the Seq of the last
	// step seen. If no step has it, After skips the events that were stored up to that sequence.
	After uint64
	// Follow goes on into live events as they are stored, and waits out any outage. It never skips an event
	// that was stored later than After, so it may repeat steps of a task that several runs recorded.
	Follow bool
	// AgentOrder makes [Client.RunHistory] put the frames that later filled a gap where the agent emitted
	// them, and not where the log has them. [Client.History] always does.
	AgentOrder bool
	// OmitViews leaves each step's Task nil, which saves building a view for every event.
	OmitViews bool
}

// History yields the events that mentioned a task or changed it, such as the inventory that dropped
// it, each with the view as it stood. The task is named as for [Client.Get]. It folds the task's
// session from the log, so it costs in proportion to that session. An error is the last item.
//
// The steps are in the order of the agent's work, so their sequences need not rise if several runs recorded
// the task. A frame that several runs hold is one step. The last step has the task's present view.
func (c *Client) History(ctx context.Context, name string, options HistoryOptions) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		task, err := c.Get(ctx, name)
		if err != nil {
			yield(Step{}, err)
			return
		}
		session, err := history.Read(ctx, c.log, task.Session)
		if err != nil {
			yield(Step{}, err)
			return
		}
		key := fold.KeyOf(&task)
		comesAfter := session.After(key, options.After)
		var clock forwardClock
		for folded, err := range options.steps(ctx, session) {
			if err != nil {
				yield(Step{}, err)
				return
			}
			if folded.Redundant || !folded.Concerns(key) {
				continue
			}
			folded.At = clock.advance(folded.At)
			isWanted := comesAfter(folded) || (options.Follow && folded.Event.Seq > options.After)
			if isWanted && !yield(options.step(folded, key), nil) {
				return
			}
		}
	}
}

// RunHistory is like [Client.History] for every event of a run, which is named as for [Client.Run]. The
// steps are in the order of the log. A step has the view of the task that its event is filed under, if any.
func (c *Client) RunHistory(ctx context.Context, id string, options HistoryOptions) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		run, err := c.Run(ctx, id)
		if err != nil {
			yield(Step{}, err)
			return
		}
		session, err := history.Read(ctx, c.log, run.Session)
		if err != nil {
			yield(Step{}, err)
			return
		}
		// The session is folded in the agent's order, so a step may have to wait for those that come before it here.
		order := session.SeqsInLog(run.ID)
		if options.AgentOrder && !options.Follow {
			order = session.SeqsInInput(run.ID)
		}
		waiting := map[uint64]*Step{}
		var clock forwardClock
		for folded, err := range options.steps(ctx, session) {
			if err != nil {
				yield(Step{}, err)
				return
			}
			if folded.Event.Run != run.ID {
				continue
			}
			waiting[folded.Event.Seq] = new(options.step(folded, fold.KeyOfEvent(folded.Event)))
			isLive := options.Follow && len(order) == 0
			if isLive {
				order = append(order, folded.Event.Seq)
			}
			for len(order) > 0 && waiting[order[0]] != nil {
				step := *waiting[order[0]]
				delete(waiting, order[0])
				order = order[1:]
				step.At = clock.advance(step.At)
				if step.Event.Seq > options.After && !yield(step, nil) {
					return
				}
			}
		}
	}
}

// steps folds a session's history, and goes on into live events if the options ask for that.
func (o HistoryOptions) steps(ctx context.Context, session *history.History) iter.Seq2[history.Step, error] {
	if o.Follow {
		return session.Follow(ctx)
	}
	return session.Steps(ctx)
}

// step returns a step with the view of a task, unless the options omit views.
func (o HistoryOptions) step(folded history.Step, key string) Step {
	step := Step{Event: *folded.Event, At: folded.At}
	if !o.OmitViews {
		step.Task = folded.Task(key)
	}
	return step
}

// forwardClock is the latest time of the steps so far.
type forwardClock struct{ latest time.Time }

// advance moves the clock to a time, unless it has passed that already, and returns where it stands.
func (c *forwardClock) advance(to time.Time) time.Time {
	if to.After(c.latest) {
		c.latest = to
	}
	return c.latest
}
