// Package history folds one session straight from the log, to show it as it stood at any point.
// The cost is in proportion to that session, not to the log, and no view is read.
//
// [Steps] and [InPlace] yield the state after each event. [At] returns the state at a sequence or a time,
// and a [Timeline] collects the changes of one task on the way there. All of them leave out pruned runs,
// even those whose events have not been purged yet.
package history

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// Step is an event, with the state of its session just after it.
type Step struct {
	Event *tasklog.Event
	// State is valid only until the next step. The views that it returns stay valid.
	State *fold.Session
	// ownTime is the time that the event itself gives. It is zero unless the event moved its run's clock
	// or came from the service.
	ownTime time.Time
}

// newStep describes an event that has just been applied, given where its run's clock stood before.
func newStep(state *fold.Session, event *tasklog.Event, clockBefore time.Time) Step {
	step := Step{Event: event, State: state}
	if event.Type.FromService() {
		step.ownTime = event.Time
	} else if clock := state.Clock(event.Run); clock.After(clockBefore) {
		step.ownTime = clock
	}
	return step
}

// At returns when the event happened, as nearly as is known, or the zero time.
func (s Step) At() time.Time {
	if s.Event.Type == tasklog.EventStopRequested || s.Event.Type == tasklog.EventRunLost {
		return s.Event.Time
	}
	return s.State.Clock(s.Event.Run)
}

// Concerns reports whether the event is about a task or changed it. The id is the agent's.
func (s Step) Concerns(taskID string) bool {
	return s.Event.Task == taskID || slices.Contains(s.State.Changed(), taskID)
}

// Steps folds the events of a session that lie within a range, in the order of the log. The range's
// filter is ignored.
func Steps(ctx context.Context, log eventlog.Log, session string, within eventlog.Range) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		reader := newSessionReader(ctx, log, session, within)
		state := fold.NewSession(session)
		for event := range reader.events {
			clockBefore := state.Clock(event.Run)
			if err := Apply(ctx, log, state, event); err != nil {
				yield(Step{}, err)
				return
			}
			if !yield(newStep(state, event, clockBefore), nil) {
				return
			}
		}
		if reader.err != nil {
			yield(Step{}, reader.err)
		}
	}
}

// Apply folds a session's next event. If the event confirms the frames that filled a gap, Apply folds the
// session again from the log. After an error the state must be discarded.
func Apply(ctx context.Context, log eventlog.Log, state *fold.Session, event *tasklog.Event) error {
	state.Apply(event)
	if !state.NeedsRefold(event) {
		return nil
	}
	reader := newSessionReader(ctx, log, event.Session, eventlog.Range{Until: event.Seq})
	state.Refold(reader.events, event.Seq)
	return reader.err
}

// InPlace folds a whole session in the order in which the agent emitted its frames. That differs from the
// order of the log where a gap was filled later.
func InPlace(ctx context.Context, log eventlog.Log, session string) iter.Seq2[Step, error] {
	return stepsInPlace(ctx, log, session, func(*tasklog.Event) bool { return true })
}

// stepsInPlace is [InPlace] without the events for which keep is false.
func stepsInPlace(ctx context.Context, log eventlog.Log, session string, keep func(*tasklog.Event) bool) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		reader := newSessionReader(ctx, log, session, eventlog.Range{})
		state := fold.NewSession(session)
		// An event is yielded after it was applied, so each run's earlier clock has to be remembered.
		clocks := map[string]time.Time{}
		for event := range state.ApplyInPlace(reader.events, keep) {
			if !yield(newStep(state, event, clocks[event.Run]), nil) {
				return
			}
			clocks[event.Run] = state.Clock(event.Run)
		}
		if reader.err != nil {
			yield(Step{}, reader.err)
		}
	}
}

// Fold returns the state of a session after its events up to a sequence, or after all of them if that is 0.
func Fold(ctx context.Context, log eventlog.Log, session string, until uint64) (*fold.Session, error) {
	past, err := At(ctx, log, session, tasklog.Point{Seq: until}, nil)
	return past.Session, err
}
