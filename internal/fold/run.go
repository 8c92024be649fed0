package fold

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

type run struct {
	view  tasklog.Run
	state runState
	// position is what the log holds of the run's input.
	position stored.Position
	// tasks are those that the run spoke of, and listed those in its latest inventory.
	tasks, listed []*task
	dirty         bool
}

type runState struct {
	Memo      source.Memo `json:"memo,omitempty"`
	Heartbeat bool        `json:"heartbeat,omitzero"`
	CanStop   bool        `json:"can_stop,omitzero"`
	Parent    string      `json:"parent,omitempty"`
	// Begun is true once the run is past its first turn's start.
	Begun bool `json:"begun,omitzero"`
	// Turns holds the starts of the turns that have not ended.
	Turns []moment `json:"turns,omitempty"`
	// Clock is the latest time that the run is known to have reached.
	Clock time.Time `json:"clock,omitzero"`
	// Stale is true while frames arrive long after their own times, as when an old file is piped in.
	Stale bool `json:"stale,omitzero"`
	// Broken is the count of broken lines that the latest close gave.
	Broken int `json:"broken,omitzero"`
}

// staleAfter is how far behind their receipt frames may be and still count as live.
const staleAfter = 15 * time.Minute

func (s *Session) addRun(e *tasklog.Event) *run {
	r := &run{
		view:  tasklog.Run{ID: e.Run, Session: s.id, Status: tasklog.RunOpen, RecordedAt: e.Time},
		state: runState{Memo: source.Memo{}},
	}
	s.runs = append(s.runs, r)
	s.runByID[e.Run] = r
	return r
}

// advance moves the run's chain on to an event.
func (r *run) advance(e *tasklog.Event) {
	if e.Ordinal > r.view.Events+1 {
		r.view.Gaps++
	}
	r.view.Events = e.Ordinal
	r.position.Advance(e)
	if e.Type == tasklog.EventFilled && stored.FillOutcomeOf(e) != stored.FillRejected {
		r.view.Gaps = len(r.position.Missing)
	}
}

// timeOf returns when an event happened: the frame's own time, or that of its receipt if it was
// recorded live. Otherwise the time is unknown.
func (r *run) timeOf(e *tasklog.Event, own time.Time) time.Time {
	at := own
	if !own.IsZero() {
		r.state.Stale = e.Time.Sub(own) > staleAfter
	} else if e.Live && !r.state.Stale {
		at = e.Time
	}
	r.reach(at)
	return at
}

// reach notes a time within the run.
func (r *run) reach(at time.Time) {
	r.view.StartedAt = earliest(r.view.StartedAt, at)
	r.state.Clock = latest(r.state.Clock, at)
}

func (r *run) note(facts *source.Facts) {
	v := &r.view
	if facts.SessionID != "" && !slices.Contains(v.SessionIDs, facts.SessionID) {
		v.SessionIDs = append(v.SessionIDs, facts.SessionID)
	}
	v.Folder = cmp.Or(v.Folder, facts.Folder)
	v.AgentVersion = cmp.Or(facts.AgentVersion, v.AgentVersion)
	v.Model = cmp.Or(facts.Model, v.Model)
}

func (s *Session) open(st step, opened stored.Opened) {
	r, v := st.run, &st.run.view
	v.Source, v.Input = cmp.Or(v.Source, opened.Source), cmp.Or(v.Input, opened.Input)
	v.Host, v.Folder, v.Commit = cmp.Or(opened.Host, v.Host), cmp.Or(opened.Folder, v.Folder), cmp.Or(opened.Commit, v.Commit)
	v.Labels = merged(v.Labels, opened.Labels)
	r.state.Heartbeat, r.state.CanStop = opened.Heartbeat, opened.CanStop
	r.state.Parent = cmp.Or(r.state.Parent, opened.Parent)
	s.touchLive(r)
}

// noteDamage gives a run back what its lost opening said. A run whose end is lost is itself lost, until
// its recorder or its input brings more of it.
func (s *Session) noteDamage(st step, damaged stored.Damaged) {
	v := &st.run.view
	v.Source = cmp.Or(v.Source, damaged.Opened.Source)
	v.Input = cmp.Or(v.Input, damaged.Opened.Input)
	v.Host = cmp.Or(v.Host, damaged.Opened.Host)
	v.Folder = cmp.Or(v.Folder, damaged.Opened.Folder)
	v.Commit = cmp.Or(v.Commit, damaged.Opened.Commit)
	v.Labels = merged(damaged.Opened.Labels, v.Labels)
	s.touchLive(st.run)
	if v.Status == tasklog.RunOpen && damaged.Events > v.Events {
		s.endRun(st, tasklog.RunLost, tasklog.EndRunLost)
	}
}

func (s *Session) close(st step, closed stored.Closed) {
	r := st.run
	r.view.ExitCode, r.view.Signal = closed.ExitCode, closed.Signal
	r.state.Heartbeat, r.state.CanStop = false, false
	// Each close counts from the start of the input, and a line that was cut may be whole by now.
	r.view.Unreadable += max(closed.Broken, 0) - r.state.Broken
	r.state.Broken = max(closed.Broken, 0)
	s.endRun(st, tasklog.RunClosed, tasklog.EndRunClosed)
}

// endRun ends the run's live tasks that no other open run holds, and settles its finished ones.
func (s *Session) endRun(st step, status tasklog.RunStatus, cause tasklog.EndCause) {
	r := st.run
	r.view.Status, r.view.EndedAt = status, latest(r.state.Clock, st.at)
	s.touchLive(r)
	for _, t := range r.tasks {
		l := t.latest()
		if (!l.Status.Finished() || t.markOf(r.view.ID).Life == l.Serial) && !s.held(t) && l.infer(cause, s.ending(st)) {
			s.touch(t)
		}
	}
	s.settleUpTo(r, r.view.Events)
}

// held reports whether an open run speaks of the task's latest life.
func (s *Session) held(t *task) bool {
	return slices.ContainsFunc(t.state.Marks, func(m *mark) bool {
		return m.Life == t.latest().Serial && s.runByID[m.Run].view.Status == tasklog.RunOpen
	})
}

// reopen lets a closed or lost run go on, and revives the tasks that ended only because it had.
func (s *Session) reopen(st step) {
	r := st.run
	if r.view.Status == tasklog.RunOpen {
		return
	}
	r.view.Status, r.view.EndedAt = tasklog.RunOpen, time.Time{}
	for _, t := range r.tasks {
		if l := t.latest(); t.markOf(r.view.ID).Life == l.Serial && l.endedWithRun() {
			l.revive()
		}
	}
	s.touchLive(r)
}

// touchLive touches the run's live tasks, whose views depend on the run's state.
func (s *Session) touchLive(r *run) {
	for _, t := range r.tasks {
		if !t.latest().Status.Finished() {
			s.touch(t)
		}
	}
}

// settleUpTo settles the lives that the run ended at or before an ordinal.
func (s *Session) settleUpTo(r *run, ordinal uint64) {
	for _, t := range r.tasks {
		for _, l := range t.state.Lives {
			if l.unsettledBy(r) && l.End.Ordinal <= ordinal {
				l.Settled = true
				s.touch(t)
			}
		}
	}
}

// applyInventory takes the whole set of a run's live background tasks, and drops those that left it.
func (s *Session) applyInventory(st step, entries []source.Update) {
	r := st.run
	before := r.listed
	r.listed = make([]*task, 0, len(entries))
	for i := range entries {
		u := &entries[i]
		t := s.taskFor(st, u)
		if t == nil || t.listedAt == s.state.Step {
			continue
		}
		t.listedAt = s.state.Step
		r.listed = append(r.listed, t)
		// An entry that says nothing new is no event for its task. Otherwise each inventory
		// would rewrite every view in it.
		if m := t.markOf(r.view.ID); m != nil && m.Listed && t.repeats(m, u) {
			continue
		}
		s.update(st, t, u)
		m := t.markOf(r.view.ID)
		m.Listed = true
		if l := t.latest(); l.Serial == m.Life && l.EndCause == tasklog.EndDropped {
			l.revive()
		}
	}
	for _, t := range before {
		if t.listedAt == s.state.Step {
			continue
		}
		s.touch(t)
		m := t.markOf(r.view.ID)
		m.Listed = false
		if l := t.life(m.Life); l.Status != tasklog.StatusPaused && l.infer(tasklog.EndDropped, s.ending(st)) {
			t.view.LastEventAt = latest(t.view.LastEventAt, st.at)
		}
	}
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// merged returns a with the entries of b. It changes neither, so views may share either.
func merged(a, b map[string]string) map[string]string {
	if len(b) == 0 {
		return a
	}
	out := make(map[string]string, len(a)+len(b))
	maps.Copy(out, a)
	maps.Copy(out, b)
	return out
}
