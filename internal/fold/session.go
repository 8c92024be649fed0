// Package fold turns the events of one session into views, and saves and restores its state.
// The part that users may call is in projector/fold.
//
// It is pure: no I/O, clock, randomness or map order, so the same events always give the same bytes.
// It never fails. The rules are listed in docs/fold.md.
package fold

import (
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Version rises whenever the same events would give other views or records.
// Views that another version made are rebuilt.
const Version = 2

// Session is the folded state of one session. It is not safe for concurrent use.
type Session struct {
	id      string
	state   sessionState
	seen    seenFrames
	runs    []*run
	runByID map[string]*run
	tasks   map[string]*task

	// changed lists the tasks that the latest event touched.
	changed []*task
	// unsaved lists the tasks that were touched since the last call of Save.
	unsaved []*task
	dirty   bool
}

type sessionState struct {
	// Step counts the session's events. Unlike a log sequence, it is the same in every log.
	Step uint64 `json:"step"`
	// Tasks counts the tasks, to number them in order of first mention.
	Tasks int `json:"tasks"`
	// Turn is the start of the user's last turn.
	Turn moment `json:"turn"`
}

// moment is a place in a session, with its time if that is known.
type moment struct {
	Step uint64    `json:"step"`
	At   time.Time `json:"at,omitzero"`
}

// compare goes by time where it can, because two recordings of a session may be imported in any order.
func (m moment) compare(other moment) int {
	if m.At.IsZero() || other.At.IsZero() {
		return cmp.Compare(m.Step, other.Step)
	}
	return cmp.Or(m.At.Compare(other.At), cmp.Compare(m.Step, other.Step))
}

// NewSession returns the state of a session before its first event.
func NewSession(id string) *Session {
	return &Session{id: id, runByID: map[string]*run{}, tasks: map[string]*task{}}
}

// step is an event in the course of being folded.
type step struct {
	*tasklog.Event
	run *run
	// at is when the event happened, if that is known.
	at time.Time
}

// Apply folds the session's next event. An event that its run has already passed changes nothing,
// and neither does an erasure: to forget a run, fold the session again without it.
// The frames that fill a gap take effect only in [Session.Refold].
func (s *Session) Apply(e *tasklog.Event) {
	s.changed = s.changed[:0]
	r := s.runByID[e.Run]
	// A run that was lost whole has nothing left but the event that says so.
	lostWhole := r == nil && e.Type == tasklog.EventDamaged && e.Run != stored.WholeLogRun
	switch {
	case !e.Type.FromService():
		if r == nil || e.Ordinal == 0 || e.Ordinal > r.view.Events {
			s.inStep(e, s.applyRecorded)
		}
	case lostWhole, r != nil && e.Type != tasklog.EventErased:
		s.inStep(e, s.applyService)
	}
}

// inStep applies an event as the session's next step.
func (s *Session) inStep(e *tasklog.Event, apply func(step)) {
	s.changed = s.changed[:0]
	r := s.runByID[e.Run]
	if r == nil {
		r = s.addRun(e)
	}
	s.state.Step++
	s.dirty, r.dirty = true, true
	apply(step{Event: e, run: r})
	for _, t := range s.changed {
		t.afterEvent(e.Seq)
	}
}

func (s *Session) applyRecorded(st step) {
	r := st.run
	if st.Ordinal == 0 { // the envelope could not be read
		r.view.Unreadable++
		return
	}
	r.advance(st.Event)
	if st.Type == tasklog.EventFill || st.Type == tasklog.EventFilled {
		return
	}
	st.at = r.timeOf(st.Event, time.Time{})
	s.reopen(st)

	switch st.Type {
	case tasklog.EventFrame:
		s.applyFrame(st)
	case tasklog.EventRunOpened:
		s.open(st, details[stored.Opened](st))
	case tasklog.EventRunClosed:
		s.close(st, details[stored.Closed](st))
	case tasklog.EventRefused:
		r.view.Refused++
	case tasklog.EventGap:
		r.view.Gaps++
	default:
		r.view.Unreadable++
	}
}

func (s *Session) applyService(st step) {
	r := st.run
	st.at = st.Time
	switch st.Type {
	case tasklog.EventTick:
		s.settleUpTo(r, st.Ordinal)
	case tasklog.EventRunLost:
		if r.view.Status == tasklog.RunOpen && st.Ordinal >= r.view.Events {
			s.endRun(st, tasklog.RunLost, tasklog.EndRunLost)
		}
	case tasklog.EventRunFound:
		if r.view.Status == tasklog.RunLost {
			s.reopen(st)
		}
	case tasklog.EventDamaged:
		s.noteDamage(st, details[stored.Damaged](st))
	case tasklog.EventStopRequested:
		if t := s.tasks[details[stored.StopRequested](st).Task]; t != nil {
			s.touch(t)
			t.view.StopRequestedAt = cmp.Or(t.view.StopRequestedAt, st.at)
		}
	}
}

// details decodes the data of an event that is not a frame.
func details[T any](st step) T {
	var data T
	if codec.Unmarshal(st.Data, &data) != nil {
		st.run.view.Unreadable++
	}
	return data
}

func (s *Session) applyFrame(st step) {
	r := st.run
	d := registry.Dialect(st.Dialect)
	frame, err := wire.Parse(st.Data)
	if d == nil || err != nil {
		r.view.Unreadable++
		return
	}
	if id := d.FrameID(frame); id != "" && !s.seen.add(d.Name, id) {
		// The run overlaps another recording, so it is past the start of its process.
		r.state.Begun = true
		return
	}
	facts := d.Read(r.state.Memo, st.Task, frame)
	if facts.Unreadable {
		r.view.Unreadable++
		return
	}
	st.at = r.timeOf(st.Event, facts.At)
	r.view.Source = cmp.Or(r.view.Source, d.Source)
	r.note(&facts)
	s.turn(st, facts.Turn)
	if facts.Inventory {
		s.applyInventory(st, facts.Updates)
		return
	}
	for i := range facts.Updates {
		if t := s.taskFor(st, &facts.Updates[i]); t != nil {
			s.update(st, t, &facts.Updates[i])
		}
	}
}

// maxOpenTurns bounds the turns that wait for their end.
const maxOpenTurns = 64

func (s *Session) turn(st step, turn source.Turn) {
	state := &st.run.state
	began := moment{s.state.Step, st.at}
	switch turn {
	case source.TurnBegan, source.UserTurnBegan:
		state.Begun = true
		if len(state.Turns) == maxOpenTurns {
			state.Turns = slices.Delete(state.Turns, 0, 1)
		}
		state.Turns = append(state.Turns, began)
	case source.UserTurnEnded, source.OtherTurnEnded:
		if len(state.Turns) == 0 {
			return
		}
		began = state.Turns[0]
		state.Turns = slices.Delete(state.Turns, 0, 1)
	}
	if (turn == source.UserTurnBegan || turn == source.UserTurnEnded) && began.compare(s.state.Turn) > 0 {
		s.state.Turn = began
	}
}

// touch notes that the current event changes a task.
func (s *Session) touch(t *task) {
	if t.touchedAt == s.state.Step {
		return
	}
	t.touchedAt = s.state.Step
	s.changed = append(s.changed, t)
	if !t.unsaved {
		t.unsaved = true
		s.unsaved = append(s.unsaved, t)
	}
}
