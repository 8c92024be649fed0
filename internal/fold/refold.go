package fold

import (
	"bytes"
	"iter"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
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
	keepAll := func(*tasklog.Event) bool { return true }
	for range fresh.ApplyInPlace(events, keepAll) {
		fresh.changed = nil // What counts is the difference from s, which is worked out below.
	}
	for _, task := range fresh.tasksInOrder() {
		before := s.tasks[task.view.TaskID]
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
// refold, because subscribers may have seen them. If the task is new, before is nil.
func (t *foldedTask) inheritEndings(before *foldedTask) {
	t.meta.Endings = nil
	for _, life := range t.state.Lives {
		life.Announced = ""
	}
	if before == nil {
		return
	}
	t.meta.PastStatuses |= before.meta.PastStatuses
	for _, ending := range before.meta.Endings {
		if ending.Life <= len(t.state.Lives) {
			t.meta.Endings = append(t.meta.Endings, ending)
			t.state.Lives[ending.Life-1].Announced = ending.Status
		}
	}
}

// ApplyInPlace folds a session's events with every confirmed fill event at its position in the input, and
// yields each event just after it has taken effect. It reads the events twice. It calls keep once for each
// event, in the order of folding, and leaves out those for which keep returns false.
func (s *Session) ApplyInPlace(events iter.Seq[*tasklog.Event], keep func(*tasklog.Event) bool) iter.Seq[*tasklog.Event] {
	return func(yield func(*tasklog.Event) bool) {
		fills := collectConfirmedFills(events)
		for event := range events {
			if event.Type == tasklog.EventFill {
				s.skip(event)
				continue
			}
			hasInputPosition := !event.Type.FromService() && event.Ordinal != 0
			if hasInputPosition {
				for _, fill := range fills.takeBefore(event) {
					if !keep(fill) {
						continue
					}
					s.step(fill, s.applyFill)
					if !yield(fill) {
						return
					}
				}
				deferred := fills.replaceCopy(event)
				if deferred {
					s.skip(event)
					continue
				}
			}
			if !keep(event) {
				continue
			}
			s.Apply(event)
			if !yield(event) {
				return
			}
		}
	}
}

// applyFill folds a frame at its position in the input. It leaves the run's ordinal alone, because skip
// advances that when the order of the log comes to the event.
func (s *Session) applyFill(event currentEvent) {
	event.at = event.run.dateEvent(event.Event, time.Time{})
	s.reopenRun(event.run)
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
