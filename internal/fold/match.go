package fold

import (
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// lifeFor returns the life that an update speaks of, opening a new one if need be, and moves the
// run's mark up to it.
func (s *Session) lifeFor(st step, t *task, m *mark, u *source.Update) *life {
	var l *life
	if u.Life != "" {
		l = t.findLife(func(l *life) bool { return l.Key == u.Life })
	}
	switch {
	case l != nil:
	case u.ByTime:
		l = s.matchByTime(st, t, m, u)
	case u.Signal == source.Start:
		l = t.matchStart(m, u)
	default:
		l = t.matchOther(m, u)
	}
	if l == nil || u.Signal == source.SetStatus && l == t.latest() && l.told() {
		l = s.openLife(st, t, m, u)
	}

	if u.Signal == source.Start {
		l.Key, l.Call = cmp.Or(l.Key, u.Life), cmp.Or(l.Call, u.Call)
		if !slices.Contains(m.Started, l.Serial) {
			m.Started = append(m.Started, l.Serial)
		}
	}
	if u.ByTime && u.Signal == source.Notify && u.Guess == source.GuessNever {
		l.NotifiedIn = added(l.NotifiedIn, m.Run)
	}
	lives := t.state.Lives
	moved := slices.Index(lives, l) > slices.Index(lives, t.life(m.Life))
	// Until a run has told a start, the life that it was taken to speak of is only an assumption.
	if moved || u.Signal == source.Start && len(m.Started) == 1 && m.Life != l.Serial {
		m.Life, m.Ended = l.Serial, false
	}
	return l
}

// matchStart finds the life that a start belongs to, if it is not a new one.
func (t *task) matchStart(m *mark, u *source.Update) *life {
	fits := func(l *life) bool { return l.Key == "" || u.Life == "" }
	// Another run has recorded this start: the first life of the same call that this run has not.
	if l := t.findLife(func(l *life) bool {
		return fits(l) && l.Started && t.sameCall(m, l, u.Call) && !slices.Contains(m.Started, l.Serial)
	}); l != nil {
		return l
	}
	// The life is known from other frames, and this run has not said that it is over.
	if l := t.findLife(func(l *life) bool {
		return fits(l) && !l.Started && (l.Serial != m.Life || !m.Ended) && (l.End.Run != m.Run || !l.told())
	}); l != nil {
		return l
	}
	// The run repeats the start of a life that has not ended.
	if l := t.life(m.Life); l != nil && fits(l) && !l.told() && !m.Ended && (len(m.Started) > 0 || l.Call == "" || u.Call == "") {
		return l
	}
	return nil
}

// matchOther finds the life for an update that is not a start, and whose life id, if any, is new.
func (t *task) matchOther(m *mark, u *source.Update) *life {
	current := cmp.Or(t.life(m.Life), t.latest())
	if u.Life == "" {
		if u.Call != "" && current.Call != "" && current.Call != u.Call {
			for _, l := range slices.Backward(t.state.Lives) {
				if l.Call == u.Call {
					return l
				}
			}
		}
		return current
	}
	// A recording without life ids knows of lives that this run has not started. Only this run's
	// start can tell which of them it means, so until then the next one is assumed.
	if l := t.findLife(func(l *life) bool {
		return l.Key == "" && l.Started && !slices.Contains(m.Started, l.Serial)
	}); l != nil {
		return l
	}
	if current.Key == "" && (!m.Ended || u.Signal != source.Progress || !u.Background) {
		current.Key = u.Life
		return current
	}
	return nil
}

// openLife adds a life. It is the latest unless its id or start time says that it came earlier.
func (s *Session) openLife(st step, t *task, m *mark, u *source.Update) *life {
	l := newLife(len(t.state.Lives) + 1)
	l.Key = u.Life
	place := len(t.state.Lives)
	// What a run starts or lists after an earlier life is in order, whatever the ids look like.
	if inOrder := m.Life != 0 && (u.Signal == source.Start && len(m.Started) > 0 || u.Background); !inOrder {
		startedAt := cmp.Or(u.StartedAt, st.at)
		for place > 0 && t.state.Lives[place-1].after(u.Life, startedAt) {
			place--
		}
	}
	previous := t.latest()
	t.state.Lives = slices.Insert(t.state.Lives, place, l)
	if l != t.latest() {
		l.infer(tasklog.EndDropped, s.ending(st))
		l.EndedAt = time.Time{}
		return l
	}

	previous.infer(tasklog.EndDropped, s.ending(st))
	previous.Settled = true
	v := &t.view
	v.Activity, v.LastTool, v.NoticeDelivered, v.StopRequestedAt = "", "", nil, time.Time{}
	if v.Workflow != nil {
		v.Workflow, t.state.Provisional = &tasklog.Workflow{Name: v.Workflow.Name}, false
	}
	return l
}

// after reports whether l is known to have begun after the life with this id and start.
// It relies on the order that [source.Update] requires of life ids.
func (l *life) after(key string, startedAt time.Time) bool {
	if key != "" && l.Key != "" {
		return l.Key > key
	}
	return !startedAt.IsZero() && l.StartedAt.After(startedAt)
}
