// Package history folds one session straight from the log, to see it as it stood at any event.
// The cost is in proportion to that session, not to the log.
package history

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/stream"
)

// Step is an event, with the state of its session just after it.
// The state is good only until the next step; the views that it gives out stay good.
type Step struct {
	Event *tasklog.Event
	State *fold.Session
	// Happened is the event's own time, if it moved its run's clock or is of the service.
	Happened time.Time
}

// At returns when the event happened, as nearly as is known, or the zero time.
func (s Step) At() time.Time {
	if s.Event.Type == tasklog.EventStopRequested || s.Event.Type == tasklog.EventRunLost {
		return s.Event.Time
	}
	return s.State.Clock(s.Event.Run)
}

// Concerns reports whether the event spoke of or changed the task with the agent's id.
func (s Step) Concerns(task string) bool {
	return s.Event.Task == task || slices.Contains(s.State.Changed(), task)
}

// Steps folds a session's events within a range, whose filter it sets. Pruned runs are left out,
// even if their events have not been purged yet.
func Steps(ctx context.Context, log eventlog.Log, session string, r eventlog.Range) iter.Seq2[Step, error] {
	return stepsOf(ctx, log, session, r, func(*tasklog.Event) bool { return true })
}

func stepsOf(ctx context.Context, log eventlog.Log, session string, r eventlog.Range, keep func(*tasklog.Event) bool) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		erased, err := erasedRuns(ctx, log, session)
		if err != nil {
			yield(Step{}, err)
			return
		}
		state := fold.NewSession(session)
		r.Filter = eventlog.SessionFilter(session)
		for e, err := range log.Events(ctx, r) {
			if err != nil {
				yield(Step{}, err)
				return
			}
			if erased[e.Run] || !keep(e) {
				continue
			}
			if !yield(apply(state, e), nil) {
				return
			}
		}
	}
}

func apply(state *fold.Session, e *tasklog.Event) Step {
	step, before := Step{Event: e, State: state}, state.Clock(e.Run)
	state.Apply(e)
	if e.Type.FromService() {
		step.Happened = e.Time
	} else if after := state.Clock(e.Run); after.After(before) {
		step.Happened = after
	}
	return step
}

// Fold returns the state of a session after its events up to a sequence, or after all if that is 0.
func Fold(ctx context.Context, log eventlog.Log, session string, until uint64) (*fold.Session, error) {
	past, err := At(ctx, log, session, Point{Seq: until}, nil)
	return past.Session, err
}

func erasedRuns(ctx context.Context, log eventlog.Log, session string) (map[string]bool, error) {
	erased := map[string]bool{}
	var assembler eventlog.Assembler
	for seq := uint64(0); ; {
		msg, err := log.After(ctx, eventlog.ErasedFilter(session), seq)
		if errors.Is(err, stream.ErrNotFound) {
			return erased, nil
		} else if err != nil {
			return nil, err
		}
		if e, _ := assembler.Add(&msg); e != nil && e.Type == tasklog.EventErased {
			erased[e.Run] = true
		}
		seq = msg.Seq
	}
}
