package fold

import (
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

type task struct {
	// view holds the fields that are not derived from lives or marks. Its tree is as reported.
	view  tasklog.Task
	meta  stored.TaskMeta
	state taskState

	// touchedAt and listedAt are the latest steps that touched and listed the task.
	touchedAt, listedAt uint64
	unsaved             bool
}

type taskState struct {
	// Order numbers the session's tasks by first mention.
	Order int     `json:"order"`
	Lives []*life `json:"lives"`
	Marks []*mark `json:"marks"`
	// Moved is true if the task began in the foreground. BackgroundedAt is the first time that a frame
	// gave for it being in the background.
	Moved          bool      `json:"moved,omitzero"`
	BackgroundedAt time.Time `json:"backgrounded_at,omitzero"`
	// Provisional is true while the tree is made of sketched entries.
	Provisional bool `json:"sketch,omitzero"`
}

// mark is what one run has said of a task. Several runs may record the same lives.
type mark struct {
	Run string `json:"run"`
	// Life is the serial of the life that the run has reached, and Ended whether it told its end.
	Life  int  `json:"life"`
	Ended bool `json:"ended,omitzero"`
	// Started holds the serials of the lives whose start the run has told.
	Started []int `json:"started,omitempty"`
	Listed  bool  `json:"listed,omitzero"`
	// Guessed is true if the run's first word of the task was a guess at how it had ended.
	Guessed bool `json:"guessed,omitzero"`
}

func (t *task) latest() *life { return t.state.Lives[len(t.state.Lives)-1] }

func (t *task) life(serial int) *life {
	return t.findLife(func(l *life) bool { return l.Serial == serial })
}

func (t *task) findLife(match func(*life) bool) *life {
	if i := slices.IndexFunc(t.state.Lives, match); i >= 0 {
		return t.state.Lives[i]
	}
	return nil
}

func (t *task) markOf(run string) *mark {
	if i := slices.IndexFunc(t.state.Marks, func(m *mark) bool { return m.Run == run }); i >= 0 {
		return t.state.Marks[i]
	}
	return nil
}

// taskFor returns the task that an update names, creating it if need be, or nil if it names none.
func (s *Session) taskFor(st step, u *source.Update) *task {
	if t := s.aliased(u.Alias); t != nil || u.Task == "" {
		return t
	}
	if len(u.Task) > stored.MaxID {
		st.run.view.Unreadable++
		return nil
	}
	t := s.tasks[u.Task]
	if t == nil && !u.IfKnown {
		s.state.Tasks++
		t = &task{
			view: tasklog.Task{
				ID: stored.TaskID(s.id, u.Task), TaskID: u.Task, Session: s.id,
				Source: st.run.view.Source, Kind: tasklog.KindOther,
			},
			meta:  stored.TaskMeta{Since: cmp.Or(st.at, st.run.state.Clock, st.Time), FirstSeq: st.Seq, OnlyEndSeen: true},
			state: taskState{Order: s.state.Tasks, Lives: []*life{newLife(1)}},
		}
		s.tasks[u.Task] = t
	}
	return t
}

// aliased returns the latest task that has an alias.
func (s *Session) aliased(alias string) (found *task) {
	if alias == "" {
		return nil
	}
	for _, t := range s.tasks {
		if slices.Contains(t.view.Aliases, alias) && (found == nil || t.state.Order > found.state.Order) {
			found = t
		}
	}
	return found
}

// repeats reports whether an inventory entry says nothing that the run has not said already.
func (t *task) repeats(m *mark, u *source.Update) bool {
	v := &t.view
	return (u.Life == "" || u.Life == t.life(m.Life).Key) &&
		(u.Ambient == nil || *u.Ambient == v.Ambient) &&
		(u.Title == "" || v.Title != "") && (u.NativeType == "" || v.NativeType != "")
}

// update applies what a frame says of one task.
func (s *Session) update(st step, t *task, u *source.Update) {
	s.touch(t)
	r := st.run
	m := t.markOf(r.view.ID)
	guess := u.Guess == source.GuessAlways ||
		m == nil && (u.Guess == source.GuessIfUnmentioned || u.Guess == source.GuessAtStart && !r.state.Begun)
	if m == nil {
		m = &mark{Run: r.view.ID, Guessed: guess}
		t.state.Marks = append(t.state.Marks, m)
		r.tasks = append(r.tasks, t)
	}
	l := s.lifeFor(st, t, m, u)
	// A frame is late if its own run has told of the life's end, or has gone on to the next life.
	late := m.Life != l.Serial || m.Ended
	st.at = cmp.Or(st.at, t.timeByUsage(st.run, u))

	t.describe(st, u)
	switch u.Signal {
	case source.Start, source.Progress:
		t.meta.OnlyEndSeen = false
		if l == t.latest() && !late && (l.endedWithRun() || l.Vanished) {
			l.revive()
		}
	case source.SetStatus:
		if l == t.latest() {
			l.setStatus(u.Status)
		}
	case source.End, source.Notify:
		l.end(u, guess, t.view.Kind, s.ending(st))
		m.Ended = m.Ended || m.Life == l.Serial && !u.Tentative && !u.Vanished
	}
	l.note(u, st.at, late)
	r.reach(l.StartedAt)
	if l == t.latest() && !late {
		t.progress(u)
	}
}

// timeByUsage dates a frame that has no time by the duration it reports, which counts from the
// task's first start.
func (t *task) timeByUsage(r *run, u *source.Update) time.Time {
	const longest = int64(365 * 24 * time.Hour / time.Millisecond)
	start := t.state.Lives[0].StartedAt
	if u.Signal != source.Progress || u.Usage.DurationMS == nil || *u.Usage.DurationMS > longest || start.IsZero() {
		return time.Time{}
	}
	at := start.Add(time.Duration(*u.Usage.DurationMS) * time.Millisecond)
	r.reach(at)
	return at
}

// describe takes the details that hold for all of a task's lives.
func (t *task) describe(st step, u *source.Update) {
	v := &t.view
	v.Run = st.run.view.ID
	v.Source = cmp.Or(u.Source, v.Source)
	if v.NativeType == "" || v.Kind == tasklog.KindOther && u.Kind != "" {
		v.Kind, v.NativeType = cmp.Or(u.Kind, v.Kind), u.NativeType
	}
	v.Title, v.Command = cmp.Or(v.Title, u.Title), cmp.Or(v.Command, u.Command)
	v.Model, v.OutputFile = cmp.Or(u.Model, v.Model), cmp.Or(v.OutputFile, u.OutputFile)
	if u.Parent != "" && u.Parent != v.TaskID && (v.Parent == "" || v.Parent == st.run.state.Parent) {
		v.Parent = u.Parent
	}
	v.Parent = cmp.Or(v.Parent, st.run.state.Parent)
	v.ToolUseIDs, v.Aliases = added(v.ToolUseIDs, u.Call), added(v.Aliases, u.Aliases...)
	v.Details = merged(v.Details, u.Details)
	v.NoticeDelivered = cmp.Or(u.NoticeDelivered, v.NoticeDelivered)
	if u.Ambient != nil {
		v.Ambient = *u.Ambient
	}
	if u.Tree != nil {
		t.makeWorkflow()
		v.Workflow.Name = cmp.Or(v.Workflow.Name, u.Tree.Name)
	}
	if u.Background {
		t.state.Moved = t.state.Moved || u.Moved || !v.Background && t.latest().Started
		v.Background, t.state.BackgroundedAt = true, cmp.Or(t.state.BackgroundedAt, st.at)
	}
	v.LastEventAt = latest(v.LastEventAt, latest(st.at, u.StartedAt))
}

// progress takes the details that belong to the latest life.
func (t *task) progress(u *source.Update) {
	v := &t.view
	v.Activity, v.LastTool = cmp.Or(u.Activity, v.Activity), cmp.Or(u.LastTool, v.LastTool)
	if u.Tree != nil {
		t.mergeTree(u.Tree)
	}
}

// afterEvent records what an event has led to, once all of its updates are in.
func (t *task) afterEvent(seq uint64) {
	t.meta.Since = cmp.Or(t.state.Lives[0].StartedAt, t.meta.Since)
	t.meta.PastStatuses |= stored.StatusSetOf(t.latest().Status)
	if t.shown() {
		t.meta.PastStatuses |= stored.WasShown
	}
	for i, l := range t.state.Lives {
		if l.Settled && l.Announced != l.Status {
			ending := tasklog.Ending{Seq: seq, Life: i + 1, Status: l.Status, Cause: l.EndCause, Corrects: l.Announced}
			t.meta.Endings = append(t.meta.Endings, ending)
			l.Announced = l.Status
		}
	}
}

func (t *task) shown() bool { return t.view.Background && !t.view.Ambient }

// added returns list with those values that are new and not empty.
// It never writes to list's array, so views may share it.
func added(list []string, values ...string) []string {
	for _, value := range values {
		if value != "" && !slices.Contains(list, value) {
			list = append(slices.Clip(list), value)
		}
	}
	return list
}
