package fold

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
)

// maxRecent is how many finished tasks the current list holds.
const maxRecent = 20

// Task returns the view of the task with the agent's id, or nil.
// Like every view, it stays as it is when later events are applied.
func (s *Session) Task(id string) *tasklog.Task {
	if t := s.tasks[id]; t != nil {
		return new(s.viewTask(t))
	}
	return nil
}

// Tasks returns the views of all tasks, in order of first mention.
func (s *Session) Tasks() []tasklog.Task {
	views := make([]tasklog.Task, 0, len(s.tasks))
	for _, t := range s.ordered() {
		views = append(views, s.viewTask(t))
	}
	return views
}

// Changed returns the agent's ids of the tasks that the latest event spoke of or changed.
func (s *Session) Changed() []string {
	ids := make([]string, len(s.changed))
	for i, t := range s.changed {
		ids[i] = t.view.TaskID
	}
	slices.Sort(ids)
	return ids
}

// Run returns the view of a run, or nil.
func (s *Session) Run(id string) *tasklog.Run {
	if r := s.runByID[id]; r != nil {
		return new(viewRun(r))
	}
	return nil
}

// Clock returns the latest time that a run is known to have reached, or the zero time.
// For an import, that is a time from its frames.
func (s *Session) Clock(run string) time.Time {
	if r := s.runByID[run]; r != nil {
		return r.state.Clock
	}
	return time.Time{}
}

// Open reports whether any of the session's runs is.
func (s *Session) Open() bool {
	return slices.ContainsFunc(s.runs, func(r *run) bool { return r.view.Status == tasklog.RunOpen })
}

// View returns the view of the session.
func (s *Session) View() tasklog.Session {
	view := tasklog.Session{ID: s.id, TurnStartedAt: s.state.Turn.At}
	for _, r := range s.runs {
		view.Runs = append(view.Runs, r.view.ID)
	}
	var live, recent []*task
	for _, t := range s.tasks {
		switch l := t.latest(); {
		case !t.shown():
		case !l.Status.Finished():
			live = append(live, t)
		case l.End.Moment.compare(s.state.Turn) >= 0:
			recent = append(recent, t)
		}
	}
	slices.SortFunc(live, func(a, b *task) int { return byOrder(b, a) })
	slices.SortFunc(recent, func(a, b *task) int {
		return cmp.Or(cmp.Compare(b.latest().End.Moment.Step, a.latest().End.Moment.Step), byOrder(b, a))
	})
	for _, t := range append(live, recent[:min(len(recent), maxRecent)]...) {
		view.Current = append(view.Current, t.view.ID)
	}
	return view
}

func byOrder(a, b *task) int { return cmp.Compare(a.state.Order, b.state.Order) }

func (s *Session) ordered() []*task { return slices.SortedFunc(maps.Values(s.tasks), byOrder) }

func (s *Session) viewTask(t *task) tasklog.Task {
	v, l := t.view, t.latest()
	v.SetLatestLife(l.Life)
	if v.BackgroundedAt = t.state.BackgroundedAt; v.Background && !t.state.Moved {
		v.BackgroundedAt = t.state.Lives[0].StartedAt
	}
	v.Settled = l.Settled
	v.Life, v.EarlierLives = len(t.state.Lives), nil
	for _, earlier := range t.state.Lives[:v.Life-1] {
		v.EarlierLives = append(v.EarlierLives, earlier.Life)
	}
	v.CanStop = !v.Finished && slices.ContainsFunc(t.state.Marks, func(m *mark) bool {
		r := s.runByID[m.Run]
		return m.Life == l.Serial && r.state.CanStop && r.view.Status == tasklog.RunOpen
	})
	if v.Workflow != nil {
		v.Workflow = viewTree(v.Workflow, v.Status)
	}
	return v
}

func viewRun(r *run) tasklog.Run {
	v := r.view
	v.SessionIDs = slices.Clone(v.SessionIDs)
	v.Tasks = nil
	if len(r.tasks) > 0 {
		v.Tasks = map[tasklog.Status]int{}
	}
	for _, t := range r.tasks {
		v.Tasks[t.latest().Status]++
	}
	return v
}

// Pending is what a run's views wait on that only a clock can tell. Whoever runs the fold on a live
// log keeps that clock, and logs what it shows as events of the service.
type Pending struct {
	Run string
	// Ordinal is that of the run's latest event.
	Ordinal uint64
	// Unsettled holds the ordinals of the endings that wait for a tick.
	Unsettled []uint64
	// Heartbeat is true if the run is lost should its heartbeat lapse.
	Heartbeat bool
}

// Pending lists the runs that wait on a clock.
func (s *Session) Pending() []Pending {
	var list []Pending
	for _, r := range s.runs {
		pending := Pending{Run: r.view.ID, Ordinal: r.view.Events, Heartbeat: r.state.Heartbeat && r.view.Status == tasklog.RunOpen}
		for _, t := range r.tasks {
			for _, l := range t.state.Lives {
				if l.unsettledBy(r) {
					pending.Unsettled = append(pending.Unsettled, l.End.Ordinal)
				}
			}
		}
		if pending.Heartbeat || pending.Unsettled != nil {
			list = append(list, pending)
		}
	}
	return list
}
