package index

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// filter is a [tasklog.Filter] made ready to run over many rows.
type filter struct {
	*tasklog.Filter
	// Each has the bit of every code that passes.
	statuses, kinds, sources uint16
	held                     stored.StatusSet
	ids                      map[uint64]bool
	text                     string
	session                  sessionRef
}

// sessionRef selects the session with an id or, if there is none, those whose ids start with it.
type sessionRef struct {
	id    string
	whole bool
}

func (x *Index) sessionRef(id string) sessionRef {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return sessionRef{id, id != "" && x.sessions[id] != nil}
}

func (ref sessionRef) selects(s *session) bool {
	return ref.id == "" || s.id == ref.id || !ref.whole && strings.HasPrefix(s.id, ref.id)
}

// CheckFilter returns an error if a filter has a value that no task can have.
func CheckFilter(f *tasklog.Filter) error {
	_, err := compileFilter(f, sessionRef{})
	return err
}

func (x *Index) compile(f *tasklog.Filter) (*filter, error) {
	return compileFilter(f, x.sessionRef(f.Session))
}

func compileFilter(f *tasklog.Filter, session sessionRef) (*filter, error) {
	c := &filter{Filter: f, text: strings.ToLower(f.Text), session: session}
	var errs [3]error
	c.statuses, errs[0] = bits("status", statuses, f.Status)
	c.kinds, errs[1] = bits("kind", kinds, f.Kind)
	c.sources, errs[2] = bits("source", sources, f.Source)
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	for _, status := range statuses {
		if c.statuses&(1<<code(statuses, status)) != 0 {
			c.held |= stored.StatusSetOf(status)
		}
	}
	if !f.SilentSince.IsZero() {
		c.statuses &= 1 << code(statuses, tasklog.StatusRunning)
		if len(f.Kind) == 0 {
			c.kinds = 1<<code(kinds, tasklog.KindAgent) | 1<<code(kinds, tasklog.KindWorkflow)
		}
	}
	if len(f.IDs) > 0 {
		c.ids = map[uint64]bool{}
	}
	for _, text := range f.IDs {
		id, ok := parseID(text)
		if !ok {
			return nil, protocol.ErrInvalid.Withf("%.40q is not a whole task id of 16 hex digits", text)
		}
		c.ids[id] = true
	}
	return c, nil
}

func bits[T ~string](name string, known, wanted []T) (uint16, error) {
	if len(wanted) == 0 {
		return 1<<16 - 1, nil
	}
	var set uint16
	for _, value := range wanted {
		if !slices.Contains(known, value) {
			return 0, protocol.ErrInvalid.Withf("%.40q is not a %s; use one of %s", value, name, strings.Trim(fmt.Sprint(known), "[]"))
		}
		set |= 1 << code(known, value)
	}
	return set, nil
}

// byClassAlone reports whether the counts of classes are enough to count what passes.
func (f *filter) byClassAlone() bool {
	return f.ids == nil && f.Session == "" && f.Run == "" && f.Parent == "" && len(f.Labels) == 0 && f.text == "" &&
		f.Since.IsZero() && f.Until.IsZero() && f.SilentSince.IsZero() && !f.Current
}

func (f *filter) admitsClass(c class) bool {
	return f.statuses&(1<<c.status) != 0 && f.kinds&(1<<c.kind) != 0 && f.sources&(1<<c.source) != 0
}

// shows reports whether a class that is otherwise admitted is not hidden.
func (f *filter) shows(c class) bool { return !c.hidden || f.All || f.ids != nil }

// admits reports whether a row passes, hidden or not.
func (f *filter) admits(r *row) bool {
	return f.admitsClass(r.class) && f.admitsForGood(r) && f.admitsText(r) &&
		(f.SilentSince.IsZero() || r.lastEvent <= f.SilentSince.UnixMilli()) &&
		(!f.Current || slices.Contains(r.session.current, r.id))
}

func (f *filter) passes(r *row) bool { return !r.gone && f.admits(r) && f.shows(r.counted()) }

// admitsForGood covers the fields that a task does not cease to pass.
func (f *filter) admitsForGood(r *row) bool {
	return (f.ids == nil || f.ids[r.id]) && IsWithin(r.since, f.Since, f.Until) &&
		f.session.selects(r.session) && (f.Parent == "" || r.parent() == f.Parent) &&
		(f.Run == "" || r.runs.any(func(run *run) bool { return strings.HasPrefix(run.id, f.Run) })) &&
		(len(f.Labels) == 0 || r.runs.any(func(run *run) bool { return HasLabels(run.labels, f.Labels) }))
}

func (f *filter) admitsText(r *row) bool {
	return f.text == "" || strings.Contains(r.text(), f.text) || len(f.text) >= minIDSearch && hasIDPrefix(r.id, f.text)
}

// mayHavePassed reports whether a watcher could be holding a row that does not pass now.
func (f *filter) mayHavePassed(r *row) bool {
	if r.gone {
		return (f.ids == nil || f.ids[r.id]) && f.session.selects(r.session)
	}
	wasOther := r.class.kind != code(kinds, tasklog.KindOther) && f.kinds&(1<<code(kinds, tasklog.KindOther)) != 0
	return r.held&f.held != 0 && (f.All || f.ids != nil || r.held&stored.WasShown != 0) &&
		(f.kinds&(1<<r.class.kind) != 0 || wasOther) && f.sources&(1<<r.class.source) != 0 &&
		f.admitsForGood(r) && (r.relived || f.admitsText(r))
}

// IsWithin reports whether a time, in milliseconds since 1970, is within a filter's bounds.
func IsWithin(at int64, since, until time.Time) bool {
	return (since.IsZero() || at >= since.UnixMilli()) && (until.IsZero() || at < until.UnixMilli())
}

func hasIDPrefix(id uint64, prefix string) bool {
	const digits = "0123456789abcdef"
	if len(prefix) > 16 {
		return false
	}
	for i := range len(prefix) {
		if prefix[i] != digits[id>>(60-4*i)&15] {
			return false
		}
	}
	return true
}

// minIDSearch is how long a text must be to be looked for at the start of ids. Shorter words would match by chance.
const minIDSearch = 8

// HasText reports whether a search for a text finds a view.
func HasText(view *tasklog.Task, text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(searchText(view), text) || len(text) >= minIDSearch && strings.HasPrefix(view.ID, text)
}

// HasLabels reports whether a run's labels include all that are wanted.
func HasLabels(labels, wanted map[string]string) bool {
	for key, want := range wanted {
		if value, ok := labels[key]; !ok || value != want {
			return false
		}
	}
	return true
}
