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
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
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
	return func(yield func(Step, error) bool) {
		events := newSource(ctx, log, session, r)
		state := fold.NewSession(session)
		for e := range events.all {
			before := state.Clock(e.Run)
			if err := Apply(ctx, log, state, e); err != nil {
				yield(Step{}, err)
				return
			}
			if !yield(stepOf(state, e, before), nil) {
				return
			}
		}
		if events.err != nil {
			yield(Step{}, events.err)
		}
	}
}

// Apply folds a session's next event. If that confirms the frames that filled a gap, it folds the
// session again from the log. After an error the state is of no use.
func Apply(ctx context.Context, log eventlog.Log, state *fold.Session, e *tasklog.Event) error {
	state.Apply(e)
	if !state.NeedsRefold(e) {
		return nil
	}
	events := newSource(ctx, log, e.Session, eventlog.Range{Until: e.Seq})
	state.Refold(events.all, e.Seq)
	return events.err
}

// InPlace folds a whole session with the frames that filled a gap in their places, which is the order in
// which the agent emitted them.
func InPlace(ctx context.Context, log eventlog.Log, session string) iter.Seq2[Step, error] {
	return stepsInPlace(ctx, log, session, func(*tasklog.Event) bool { return true })
}

// stepsInPlace is [InPlace] without the events for which keep is false.
func stepsInPlace(ctx context.Context, log eventlog.Log, session string, keep func(*tasklog.Event) bool) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		events := newSource(ctx, log, session, eventlog.Range{})
		state := fold.NewSession(session)
		clocks := map[string]time.Time{}
		for e := range state.ApplyInPlace(events.all, keep) {
			if !yield(stepOf(state, e, clocks[e.Run]), nil) {
				return
			}
			clocks[e.Run] = state.Clock(e.Run)
		}
		if events.err != nil {
			yield(Step{}, events.err)
		}
	}
}

// stepOf describes an event that has just been applied, given where its run's clock stood before.
func stepOf(state *fold.Session, e *tasklog.Event, before time.Time) Step {
	step := Step{Event: e, State: state}
	if e.Type.FromService() {
		step.Happened = e.Time
	} else if after := state.Clock(e.Run); after.After(before) {
		step.Happened = after
	}
	return step
}

// source reads a session's events for the fold, which takes no errors.
type source struct {
	// all yields the events, and can be used again. It ends early if err is set.
	all iter.Seq[*tasklog.Event]
	err error
}

func newSource(ctx context.Context, log eventlog.Log, session string, r eventlog.Range) *source {
	s := &source{}
	var erased map[string]bool
	erased, s.err = erasedRuns(ctx, log, session)
	r.Filter = eventlog.SessionFilter(session)
	s.all = func(yield func(*tasklog.Event) bool) {
		if s.err != nil {
			return
		}
		for e, err := range log.Events(ctx, r) {
			s.err = err
			if err != nil || !erased[e.Run] && !yield(e) {
				return
			}
		}
	}
	return s
}

// Fold returns the state of a session after its events up to a sequence, or after all if that is 0.
func Fold(ctx context.Context, log eventlog.Log, session string, until uint64) (*fold.Session, error) {
	past, err := At(ctx, log, session, tasklog.Point{Seq: until}, nil)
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
