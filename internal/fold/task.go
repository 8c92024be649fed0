package fold

import (
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// foldedTask is all that the fold knows of one task.
type foldedTask struct {
	// key is what [KeyOf] returns for the view.
	key string
	// view holds the fields that do not follow from state; viewTask derives the rest.
	// The agents of its workflow have the states that were reported, not those that are shown.
	view  tasklog.Task
	meta  stored.TaskMeta
	state taskState
	lives lifeIndex
	// toolUseIDs is the set of those in the view.
	toolUseIDs map[string]bool

	// touchedStep is the latest step that touched the task, and listedStep the latest whose inventory listed it.
	touchedStep, listedStep uint64
	// unsaved is true while the task is in the session's list of that name.
	unsaved bool
}

// taskState is what is saved of a task besides its view and its metadata.
type taskState struct {
	// Order numbers the session's tasks by first mention, counting from 1.
	Order int `json:"order"`
	// Lives is in the order in which the lives happened. It is never empty, and only the last may be live.
	Lives []*foldedLife `json:"lives"`
	// Runs has one entry for each run that has mentioned the task.
	Runs []*taskInRun `json:"marks"`
	// Moved is true if the task began in the foreground and was moved to the background.
	Moved bool `json:"moved,omitzero"`
	// BackgroundedAt is the time of the first dated frame that showed the task in the background.
	BackgroundedAt time.Time `json:"backgrounded_at,omitzero"`
	// Spending has one entry for each part of the task's model calls.
	Spending []source.Spending `json:"spending,omitempty"`
	// ProvisionalTree is true while the workflow's entries come from a provisional [source.Tree].
	ProvisionalTree bool `json:"sketch,omitzero"`
	// InferredWait is the start of the latest life's wait, if that is a [source.Update.InferredWait].
	InferredWait time.Time `json:"inferred_wait,omitzero"`
}

// taskInRun is what one run has recorded of a task. It is kept for each run because several runs may
// record the same lives, and one may be far behind another.
type taskInRun struct {
	Run string `json:"run"`
	// Life is the serial of the life that the run is at. It is 0 only during the run's first update.
	Life int `json:"life"`
	// Ended is true if the run has recorded the end of that life, and not just a tentative one.
	Ended bool `json:"ended,omitzero"`
	// Starts holds the serials of the lives whose start the run has recorded, in ascending order.
	Starts []int `json:"started,omitempty"`
	// Listed is true if the task is in the run's latest inventory.
	Listed bool `json:"listed,omitzero"`
	// BeganWithGuess is true if the run's first mention of the task was a guess at how it had ended.
	BeganWithGuess bool `json:"guessed,omitzero"`
	// Secondhand is true if the run's updates of the task are.
	Secondhand bool `json:"secondhand,omitzero"`
	// Notification is the digest of the run's latest notification that was matched by time, or 0.
	Notification uint32 `json:"notification,omitzero"`

	// firstUnstarted is an index into the task's lives. The run has recorded the start of each life before it.
	firstUnstarted int
}

// inRun returns what a run has recorded of the task, or nil if it has not mentioned the task.
func (t *foldedTask) inRun(runID string) *taskInRun {
	for _, inRun := range t.state.Runs {
		if inRun.Run == runID {
			return inRun
		}
	}
	return nil
}

// isAtLatestLife reports whether a run is at the task's latest life. The run must have mentioned the task.
func (t *foldedTask) isAtLatestLife(run *foldedRun) bool {
	return t.inRun(run.view.ID).Life == t.latestLife().Serial
}

// isShown reports whether lists include the task by default.
func (t *foldedTask) isShown() bool { return t.view.Background && !t.view.Ambient }

// findOrAddTask returns the task that an update names, and creates it if it is new (rule 1).
// It returns nil if the update is to be ignored.
func (s *Session) findOrAddTask(event currentEvent, update *source.Update) *foldedTask {
	if task := s.taskByAlias(update.Alias); task != nil {
		return task
	}
	if update.Task == "" {
		return nil
	}
	if len(update.Task) > stored.MaxID {
		event.run.view.Unreadable++
		return nil
	}
	key := keyOfUpdate(update)
	if task := s.tasks[key]; task != nil {
		return task
	}
	if update.IfKnown {
		return nil
	}
	return s.addTask(event, key, update.Task)
}

// addTask creates a task with one life, which is running.
func (s *Session) addTask(event currentEvent, key, id string) *foldedTask {
	s.state.TaskCount++
	task := &foldedTask{
		key: key,
		view: tasklog.Task{
			ID:      stored.TaskID(s.id, key),
			TaskID:  id,
			Session: s.id,
			Source:  event.run.view.Source,
			Kind:    tasklog.KindOther,
		},
		meta: stored.TaskMeta{
			Since:       cmp.Or(event.at, event.run.state.Clock, event.Time),
			FirstSeq:    event.Seq,
			OnlyEndSeen: true,
		},
		state: taskState{Order: s.state.TaskCount},
	}
	task.insertLife(0)
	s.tasks[key] = task
	return task
}

// taskByAlias returns the newest task that has an alias, or nil.
func (s *Session) taskByAlias(alias string) *foldedTask {
	if alias == "" {
		return nil
	}
	var newest *foldedTask
	for _, task := range s.tasks {
		if !slices.Contains(task.view.Aliases, alias) {
			continue
		}
		if newest == nil || task.state.Order > newest.state.Order {
			newest = task
		}
	}
	return newest
}

// resetForNewLife clears the fields of the view that describe only the latest life.
func (t *foldedTask) resetForNewLife() {
	view := &t.view
	view.Activity = ""
	view.LastTool = ""
	view.NoticeDelivered = nil
	view.StopRequestedAt = time.Time{}
	t.state.InferredWait = time.Time{}
	if view.Workflow != nil {
		view.Workflow = &tasklog.Workflow{Name: view.Workflow.Name}
		t.state.ProvisionalTree = false
	}
}

// updateMeta brings the task's metadata up to date once all the updates of an event have been applied.
// Each life that has settled with a status that was not announced before gets an ending at sequence seq.
func (t *foldedTask) updateMeta(seq uint64) {
	t.meta.Since = cmp.Or(t.state.Lives[0].StartedAt, t.meta.Since)
	t.meta.PastStatuses |= stored.StatusSetOf(t.latestLife().Status)
	t.trackSpending(seq)
	if t.isShown() {
		t.meta.PastStatuses |= stored.WasShown
	}
	for _, life := range t.state.Lives[t.lives.firstUnannounced:] {
		if !life.Settled || life.Announced == life.Status {
			continue
		}
		t.meta.Endings = append(t.meta.Endings, tasklog.Ending{
			Seq:      seq,
			Life:     life.index + 1,
			Status:   life.Status,
			Cause:    life.EndCause,
			Corrects: life.Announced,
		})
		life.Announced = life.Status
	}
	t.lives.firstUnannounced = t.latestLife().index
}
