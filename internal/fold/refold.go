package fold

import (
	"bytes"
	"iter"
	"maps"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Frames that fill a gap are stored after those that follow them in their input. Apply passes over
// them, and once they are confirmed the session is folded again with each in its place. So the views
// are those of an input that never had the gap.

// NeedsRefold reports whether the event that was just applied confirms fill events, so that
// [Session.Refold] must follow it.
func (s *Session) NeedsRefold(e *tasklog.Event) bool {
	r := s.runByID[e.Run]
	return r != nil && confirms(e) && (e.Type == tasklog.EventFilled || r.position.Fill.Frames > 0)
}

// confirms reports whether an event lets the fill events before it take effect. Damage to a run does so
// too, because their confirmation may be among the lost events.
func confirms(e *tasklog.Event) bool {
	return e.Type == tasklog.EventDamaged || e.Type == tasklog.EventFilled && stored.FillOutcomeOf(e) == stored.FillConfirmed
}

// Refold replaces the state with a fold of the session's events in the order of their inputs. The events
// are in the order of the log, end with the one just applied, and are read twice.
//
// Endings that were announced stay as they are. Those that are new or have changed get the sequence seq.
func (s *Session) Refold(events iter.Seq[*tasklog.Event], seq uint64) {
	fresh := NewSession(s.id)
	for range fresh.ApplyInPlace(events, func(*tasklog.Event) bool { return true }) {
		fresh.changed = nil // what has changed is worked out below
	}
	for _, t := range fresh.ordered() {
		before := s.tasks[t.view.TaskID]
		t.inheritEndings(before)
		t.afterEvent(seq)
		if before == nil || !bytes.Equal(codec.MustMarshal(s.viewTask(before)), codec.MustMarshal(fresh.viewTask(t))) {
			fresh.changed = append(fresh.changed, t)
		}
	}
	*s = *fresh
}

// inheritEndings replaces the task's endings with those of its earlier state, which may be nil.
func (t *task) inheritEndings(before *task) {
	t.meta.Endings = nil
	for _, l := range t.state.Lives {
		l.Announced = ""
	}
	if before == nil {
		return
	}
	t.meta.PastStatuses |= before.meta.PastStatuses
	for _, e := range before.meta.Endings {
		if e.Life <= len(t.state.Lives) {
			t.meta.Endings = append(t.meta.Endings, e)
			t.state.Lives[e.Life-1].Announced = e.Status
		}
	}
}

// ApplyInPlace folds a session's events with every confirmed fill event in its place, and yields each
// event just after it has taken effect. It reads the events twice. keep is asked once about each event,
// in the order of folding, and leaves it out by returning false.
func (s *Session) ApplyInPlace(events iter.Seq[*tasklog.Event], keep func(*tasklog.Event) bool) iter.Seq[*tasklog.Event] {
	return func(yield func(*tasklog.Event) bool) {
		fills := confirmedFills(events)
		for e := range events {
			inChain := !e.Type.FromService() && e.Type != tasklog.EventFill && e.Ordinal != 0
			if inChain {
				for _, fill := range fills.takeBefore(e) {
					if !keep(fill) {
						continue
					}
					s.applyFill(fill)
					if !yield(fill) {
						return
					}
				}
			}
			if e.Type == tasklog.EventFill || inChain && fills.absorb(e) {
				s.passOver(e)
				continue
			}
			if !keep(e) {
				continue
			}
			s.Apply(e)
			if !yield(e) {
				return
			}
		}
	}
}

// applyFill folds a frame in its place. Its ordinal is taken when the log's order comes to it.
func (s *Session) applyFill(e *tasklog.Event) {
	s.inStep(e, func(st step) {
		st.at = st.run.timeOf(e, st.at)
		s.reopen(st)
		if e.Dialect == "" {
			st.run.view.Refused++
		} else {
			s.applyFrame(st)
		}
	})
}

// passOver moves a run's chain past an event that takes effect somewhere else.
func (s *Session) passOver(e *tasklog.Event) {
	r := s.runByID[e.Run]
	if r == nil {
		r = s.addRun(e)
	}
	r.dirty = true
	if e.Ordinal > r.view.Events {
		r.advance(e)
	}
}

// place is the events of one place in an input.
type place []*tasklog.Event

func (p place) position() uint64 { return p[0].InputPosition }

// fills holds, by run and in order, the places that are yet to be folded.
type fills map[string][]place

// attempt is the fill events of one run.
type attempt struct {
	// pending is in order of position, and confirmed is by position.
	pending   []place
	confirmed map[uint64]place
}

func (a *attempt) add(e *tasklog.Event) {
	last := len(a.pending) - 1
	switch {
	case confirms(e):
		for _, p := range a.pending {
			a.confirmed[p.position()] = p
		}
	case e.Type != tasklog.EventFill:
	case last >= 0 && stored.InputOf(a.pending[last][0]) == stored.InputOf(e):
		a.pending[last] = append(a.pending[last], e)
	case last >= 0 && a.pending[last].position() >= e.InputPosition:
		a.pending = []place{{e}} // another attempt has begun
	default:
		a.pending = append(a.pending, place{e})
	}
	if e.Type == tasklog.EventFilled {
		a.pending = nil
	}
}

func confirmedFills(events iter.Seq[*tasklog.Event]) fills {
	runs := map[string]*attempt{}
	for e := range events {
		if runs[e.Run] == nil {
			runs[e.Run] = &attempt{confirmed: map[uint64]place{}}
		}
		runs[e.Run].add(e)
	}
	all := fills{}
	for id, r := range runs {
		for _, position := range slices.Sorted(maps.Keys(r.confirmed)) {
			all[id] = append(all[id], r.confirmed[position])
		}
	}
	return all
}

// takeBefore removes and returns the events that come before e in its input.
func (f fills) takeBefore(e *tasklog.Event) (events []*tasklog.Event) {
	places := f[e.Run]
	for len(places) > 0 {
		position := places[0].position()
		if position > e.InputPosition || position == e.InputPosition && stored.OccupiesPosition(e) {
			break
		}
		events = append(events, places[0]...)
		places = places[1:]
		f[e.Run] = places
	}
	return events
}

// absorb reports whether a fill event is a copy of e, as those beside a loss are. It then puts e in the
// place of that copy, because e knows when the frame arrived.
func (f fills) absorb(e *tasklog.Event) bool {
	places := f[e.Run]
	if len(places) == 0 || !stored.OccupiesPosition(e) || places[0].position() != e.InputPosition {
		return false
	}
	i := slices.IndexFunc(places[0], func(fill *tasklog.Event) bool { return fill.Task == e.Task && bytes.Equal(fill.Data, e.Data) })
	if i >= 0 {
		places[0][i] = e
	}
	return i >= 0
}
