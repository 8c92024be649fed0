// Package history folds one session straight from the log, to show it as it stood at any point.
// The cost is in proportion to that session, not to the log, and no view is read. Pruned runs are left out,
// even those whose events have not been purged yet.
//
// # Two orders
//
// [Steps], [Apply] and [Fold] go in the order of the log, as the projector does. That is the order of recording:
// the files of a session are imported one after another, and two recordings of the same work in either order.
//
// A [History] goes in the agent's order. [Read] learns what each run tells of its own events (survey.go), and
// from that gives every event a place in the session (place.go, and workflow.go for the rows of a journal).
// [History.Steps] then folds the events by place (replay.go). [At] stops at a sequence or a time, and a
// [Timeline] collects the changes of one task on the way there.
package history

import (
	"context"
	"iter"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// Folded is an event, with the state of its session just after it in the order of the log.
type Folded struct {
	Event *tasklog.Event
	// State is valid only until the next event. The views that it returns stay valid.
	State *fold.Session
}

// Steps folds the events of a session that lie within a range, in the order of the log. The range's
// filter is ignored.
func Steps(ctx context.Context, log eventlog.Log, session string, within eventlog.Range) iter.Seq2[Folded, error] {
	return func(yield func(Folded, error) bool) {
		continueFold(ctx, log, fold.NewSession(session), session, within)(yield)
	}
}

// continueFold is [Steps] from a state that holds the events before the range.
func continueFold(ctx context.Context, log eventlog.Log, state *fold.Session, session string, within eventlog.Range) iter.Seq2[Folded, error] {
	return func(yield func(Folded, error) bool) {
		reader := newSessionReader(ctx, log, session, within)
		for event := range reader.events {
			if err := Apply(ctx, log, state, event); err != nil {
				yield(Folded{}, err)
				return
			}
			if !yield(Folded{Event: event, State: state}, nil) {
				return
			}
		}
		if reader.err != nil {
			yield(Folded{}, reader.err)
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

// Fold returns the state of a session after its events up to a sequence, or after all of them if that is 0.
func Fold(ctx context.Context, log eventlog.Log, session string, until uint64) (*fold.Session, error) {
	state := fold.NewSession(session)
	for _, err := range continueFold(ctx, log, state, session, eventlog.Range{Until: until}) {
		if err != nil {
			return state, err
		}
	}
	return state, nil
}
