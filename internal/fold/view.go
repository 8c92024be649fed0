package fold

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
)

// maxCurrentFinished is how many finished tasks a session's current list holds.
const maxCurrentFinished = 20

// Task returns the view of the task with a key, or nil.
// Like every view, it stays as it is when later events are applied.
func (s *Session) Task(key string) *tasklog.Task {
	if task := s.tasks[key]; task != nil {
		return new(s.viewTask(task))
	}
	return nil
}

// Tasks returns the views of all tasks, in order of first mention.
func (s *Session) Tasks() []tasklog.Task {
	views := make([]tasklog.Task, 0, len(s.tasks))
	for _, task := range s.tasksInOrder() {
		views = append(views, s.viewTask(task))
	}
	return views
}

// Changed returns the keys of the tasks that the latest event mentioned or changed, sorted.
func (s *Session) Changed() []string {
	keys := make([]string, len(s.changed))
	for i, task := range s.changed {
		keys[i] = task.key
	}
	slices.Sort(keys)
	return keys
}

// Run returns the view of a run, or nil.
func (s *Session) Run(id string) *tasklog.Run {
	if run := s.runByID[id]; run != nil {
		return new(viewRun(run))
	}
	return nil
}

// Clock returns the latest time that a run is known to have reached, or the zero time.
// For an import, that is a time from its frames.
func (s *Session) Clock(runID string) time.Time {
	if run := s.runByID[runID]; run != nil {
		return run.state.Clock
	}
	return time.Time{}
}

// Open reports whether any of the session's runs is open.
func (s *Session) Open() bool { return slices.ContainsFunc(s.runs, (*foldedRun).isOpen) }

// View returns the view of the session.
func (s *Session) View() tasklog.Session {
	view := tasklog.Session{ID: s.id, TurnStartedAt: s.state.UserTurn.At}
	for _, run := range s.runs {
		view.Runs = append(view.Runs, run.view.ID)
	}
	for _, task := range s.currentTasks() {
		view.Current = append(view.Current, task.view.ID)
	}
	return view
}

// currentTasks returns the session's current list (rule 10): the live tasks, newest first, and then
// those that finished since the user's last turn began, the last to finish first.
func (s *Session) currentTasks() []*foldedTask {
	var live, finished []*foldedTask
	for _, task := range s.tasks {
		if !task.isShown() {
			continue
		}
		life := task.latestLife()
		if !life.Status.Finished() {
			live = append(live, task)
		} else if life.End.Moment.compare(s.state.UserTurn) >= 0 {
			finished = append(finished, task)
		}
	}
	slices.SortFunc(live, newestFirst)
	slices.SortFunc(finished, lastFinishedFirst)
	return append(live, finished[:min(len(finished), maxCurrentFinished)]...)
}

func byFirstMention(a, b *foldedTask) int { return cmp.Compare(a.state.Order, b.state.Order) }

func newestFirst(a, b *foldedTask) int { return byFirstMention(b, a) }

func lastFinishedFirst(a, b *foldedTask) int {
	return cmp.Or(cmp.Compare(b.latestLife().End.Moment.Step, a.latestLife().End.Moment.Step), newestFirst(a, b))
}

// tasksInOrder returns all tasks in order of first mention.
func (s *Session) tasksInOrder() []*foldedTask {
	return slices.SortedFunc(maps.Values(s.tasks), byFirstMention)
}

// viewTask returns a task's view, with the fields that follow from its lives and its runs.
func (s *Session) viewTask(task *foldedTask) tasklog.Task {
	view := task.view
	lives := task.state.Lives
	life := task.latestLife()

	view.SetLatestLife(life.Life)
	view.Settled = life.Settled
	view.Life = len(lives)
	view.ToolUseIDs = slices.Clip(view.ToolUseIDs) // The task goes on appending to the same array.
	view.EarlierLives = nil
	for _, earlier := range lives[:len(lives)-1] {
		view.EarlierLives = append(view.EarlierLives, earlier.Life)
	}

	view.Spent = task.spent()
	view.BackgroundedAt = task.state.BackgroundedAt
	launchedInBackground := view.Background && !task.state.Moved
	if launchedInBackground {
		view.BackgroundedAt = lives[0].StartedAt
	}
	view.CanStop = !view.Finished && s.canStop(task)
	if view.Workflow != nil {
		view.Workflow = viewWorkflow(view.Workflow, view.Status)
	}
	return view
}

// canStop reports whether an open run that takes requests to stop is at the task's latest life.
func (s *Session) canStop(task *foldedTask) bool {
	return slices.ContainsFunc(task.state.Runs, func(inRun *taskInRun) bool {
		run := s.runByID[inRun.Run]
		return inRun.Life == task.latestLife().Serial && run.state.CanStop && run.isOpen()
	})
}

// viewRun returns a run's view, with its tasks counted by status.
func viewRun(run *foldedRun) tasklog.Run {
	view := run.view
	view.SessionIDs = slices.Clone(view.SessionIDs)
	view.Tasks = nil
	if len(run.tasks) > 0 {
		view.Tasks = map[tasklog.Status]int{}
	}
	for _, task := range run.tasks {
		view.Tasks[task.latestLife().Status]++
	}
	return view
}

// Pending describes the timeouts that a run is waiting on. The fold has no clock, so whoever folds a
// live log keeps the time, and logs an event of the service when a timeout has passed.
type Pending struct {
	Run string
	// Ordinal is that of the run's latest event.
	Ordinal uint64
	// Unsettled holds the ordinals of the endings that wait for a tick.
	Unsettled []uint64
	// Heartbeat is true if the run is to be declared lost when its heartbeat lapses.
	Heartbeat bool
	// LostAfter, unless it is 0, is how long a run without a heartbeat may have no event before it is lost.
	LostAfter time.Duration
}

// Pending lists the runs that are waiting on a timeout.
func (s *Session) Pending() []Pending {
	var list []Pending
	for _, run := range s.runs {
		pending := Pending{
			Run:       run.view.ID,
			Ordinal:   run.view.Events,
			Unsettled: run.unsettledOrdinals(),
			Heartbeat: run.state.Heartbeat && run.isOpen(),
		}
		if run.isOpen() && !run.state.Heartbeat {
			pending.LostAfter = time.Duration(run.state.LostAfterMS) * time.Millisecond
		}
		if pending.Heartbeat || pending.LostAfter > 0 || pending.Unsettled != nil {
			list = append(list, pending)
		}
	}
	return list
}

// unsettledOrdinals returns, for each life that the run ended and that is not yet settled, the ordinal
// of the event that ended it.
func (r *foldedRun) unsettledOrdinals() []uint64 {
	var ordinals []uint64
	for _, task := range r.tasks {
		for _, life := range task.state.Lives {
			if life.awaitsSettling(r) {
				ordinals = append(ordinals, life.End.Ordinal)
			}
		}
	}
	return ordinals
}
