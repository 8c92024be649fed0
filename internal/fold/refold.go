package fold

import (
	"bytes"
	"iter"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// The frames that fill a gap are stored as fill events, after frames that come later in their input.
// Apply skips them. Once they are confirmed, the session is folded again with each at its position in the
// input, so the views are those of an input that never had the gap.

// NeedsRefold reports whether the event that was just applied confirms fill events, so that
// [Session.Refold] must follow it.
func (s *Session) NeedsRefold(event *tasklog.Event) bool {
	run := s.runByID[event.Run]
	if run == nil || !confirmsFills(event) {
		return false
	}
	// Damage matters here only to a run that was in the middle of a fill.
	return event.Type == tasklog.EventFilled || run.position.Fill.Frames > 0
}

// Refold replaces the state with a fold of the session's events in the order of their inputs. The events
// must be in the order of the log and end with the one just applied. They are read twice.
//
// Endings that were announced stay as they are. Those that are new or have changed get the sequence seq.
// Afterwards, [Session.Changed] lists the tasks whose views differ from before.
func (s *Session) Refold(events iter.Seq[*tasklog.Event], seq uint64) {
	fresh := NewSession(s.id)
	for event, placement := range PlaceFills(events) {
		fresh.ApplyPlaced(event, placement)
	}
	fresh.changed = nil // What counts is the difference from s, which is worked out below.
	for _, task := range fresh.tasksInOrder() {
		before := s.tasks[task.key]
		task.inheritEndings(before)
		task.updateMeta(seq)
		if before == nil || !sameView(s.viewTask(before), fresh.viewTask(task)) {
			fresh.changed = append(fresh.changed, task)
		}
	}
	*s = *fresh
}

func sameView(a, b tasklog.Task) bool { return bytes.Equal(codec.MustMarshal(a), codec.MustMarshal(b)) }

// inheritEndings replaces the endings of a refolded task with those that were announced before the
// refold, because subscribers may have seen them. The same goes for its spending. If the task is new,
// before is nil.
func (t *foldedTask) inheritEndings(before *foldedTask) {
	t.meta.Endings = nil
	t.meta.Spending = stored.Spending{}
	for _, life := range t.state.Lives {
		life.Announced = ""
		t.mayNeedEnding(life)
	}
	if before == nil {
		return
	}
	t.meta.Spending = before.meta.Spending
	t.meta.PastStatuses |= before.meta.PastStatuses
	for _, ending := range before.meta.Endings {
		if ending.Life <= len(t.state.Lives) {
			t.meta.Endings = append(t.meta.Endings, ending)
			t.state.Lives[ending.Life-1].Announced = ending.Status
		}
	}
}

// Placement says how an event takes effect at the point where [PlaceFills] yields it.
type Placement int

// The placements.
const (
	// AsStored is for an event that is where the log has it.
	AsStored Placement = iota
	// AsFill is for a frame that was moved to its position in the input.
	AsFill
	// Skipped is for an event that takes effect at another point, or not at all.
	Skipped
)

// PlaceFills yields a session's events in the order of the log, and every confirmed fill event once more at
// its position in the input. It reads the events twice.
func PlaceFills(events iter.Seq[*tasklog.Event]) iter.Seq2[*tasklog.Event, Placement] {
	return func(yield func(*tasklog.Event, Placement) bool) {
		fills := collectConfirmedFills(events)
		for event := range events {
			placement := AsStored
			hasInputPosition := !event.Type.FromService() && event.Ordinal != 0
			if event.Type == tasklog.EventFill {
				placement = Skipped
			} else if hasInputPosition {
				for _, fill := range fills.takeBefore(event) {
					if !yield(fill, AsFill) {
						return
					}
				}
				deferred := fills.replaceCopy(event)
				if deferred {
					placement = Skipped
				}
			}
			if !yield(event, placement) {
				return
			}
		}
	}
}

// ApplyPlaced folds the next event that [PlaceFills] has yielded.
func (s *Session) ApplyPlaced(event *tasklog.Event, placement Placement) {
	switch placement {
	case AsStored:
		s.Apply(event)
	case AsFill:
		s.step(event, s.applyFill)
	case Skipped:
		s.changed = s.changed[:0]
		s.skip(event)
	}
}

// applyFill folds a frame at its position in the input. It leaves the run's ordinal alone, because skip
// advances that when the order of the log comes to the event.
func (s *Session) applyFill(event currentEvent) {
	event.at = event.run.dateEvent(event.Event, time.Time{})
	s.reopenOnEvent(event.run)
	if event.Dialect == "" { // The event stands for a frame that was refused.
		event.run.view.Refused++
		return
	}
	s.applyFrame(event)
}

// skip moves a run's chain past an event that takes effect at another point of the fold, or not at all.
func (s *Session) skip(event *tasklog.Event) {
	run := s.findOrAddRun(event)
	run.dirty = true
	if event.Ordinal > run.view.Events {
		run.advance(event)
	}
}
