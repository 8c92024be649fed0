package fold

import (
	"cmp"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// matchByTime finds the life for an update from a recording that is spread over several runs, and
// whose frames are not in order. It returns nil for the start of a new life.
func (s *Session) matchByTime(st step, t *task, m *mark, u *source.Update) *life {
	if u.Signal == source.Start {
		return t.startByTime(m, u)
	}
	lives := t.state.Lives
	l := cmp.Or(t.life(m.Life), lives[0])
	for _, later := range lives[slices.Index(lives, l)+1:] {
		if !later.StartedAt.IsZero() && !later.StartedAt.After(st.at) {
			l = later
		}
	}
	anew := u.Signal == source.Notify && u.Guess == source.GuessNever && slices.Contains(l.NotifiedIn, m.Run)
	if !anew || cmp.Or(u.Kind, t.view.Kind) != tasklog.KindAgent {
		return l
	}
	// The subagent has run again since this run told of its end, and only its own file says when.
	if next := slices.Index(lives, l) + 1; next < len(lives) {
		return lives[next]
	}
	next := s.openLife(st, t, m, &source.Update{Background: true})
	next.Started = true
	if t.findLife(func(l *life) bool { return l.Call == u.Call }) == nil {
		next.Call = u.Call
	}
	return next
}

// startByTime finds the life of a start. A call is told of once, and a start without one is a waking.
func (t *task) startByTime(m *mark, u *source.Update) *life {
	if l := t.findLife(func(l *life) bool {
		if u.Call != "" {
			return l.Call == u.Call
		}
		return t.woken(l) && !slices.Contains(m.Started, l.Serial)
	}); l != nil {
		return l
	}
	overBefore := func(l *life) bool {
		end := cmp.Or(l.EndedAt, l.End.Moment.At)
		return l.told() && !end.IsZero() && end.Before(u.StartedAt)
	}
	if l := t.findLife(func(l *life) bool { return !l.Started && !overBefore(l) }); l != nil {
		return l
	}
	if l := t.latest(); u.Call == "" && l.told() && l.EndedAt.After(u.StartedAt) {
		return l
	}
	return nil
}

// woken reports whether a life began with no call of its own. Recordings differ on whether such a
// life names the call of the one before, or none.
func (t *task) woken(l *life) bool {
	return l != t.state.Lives[0] && (l.Call == "" || l != t.findLife(func(first *life) bool { return first.Call == l.Call }))
}

// sameCall reports whether a start that names a call could be that of a life.
func (t *task) sameCall(m *mark, l *life, call string) bool {
	return l.Call == call || t.woken(l) && slices.ContainsFunc(m.Started, func(serial int) bool {
		return call == "" || t.life(serial).Call == call
	})
}
