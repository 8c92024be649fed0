package fold

import (
	"slices"
	"strconv"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Record is a piece of a session's state. Its key and value mean something only to the same
// [Version] of this package.
type Record struct {
	Key   string
	Value []byte
	// Task is the view in the record, if it is a task's. [Restore] does not need it.
	Task *tasklog.Task
}

// The value of a record is one of the three types below, or a page of seenFrames. Each type extends
// the one in package stored, which is the part that queries read, with what only the fold needs.

type taskRecord struct {
	stored.Task
	State taskState `json:"state"`
	// ReportedStates holds, by index, the reported state of each agent whose view shows another.
	ReportedStates map[int]tasklog.AgentState `json:"reported,omitempty"`
}

type runRecord struct {
	stored.Run
	State runState `json:"state"`
}

type sessionRecord struct {
	stored.Session
	State sessionState `json:"state"`
	// PartialPage and FullPages are those of the session's seenFrames.
	PartialPage []byte `json:"seen,omitempty"`
	FullPages   int    `json:"seen_pages,omitzero"`
}

// Save returns the records that events have changed since the last call. The session's own record is
// last. The latest record of each key, taken together, is the session's whole state.
func (s *Session) Save() []Record {
	if !s.dirty {
		return nil
	}
	// Runs come first, so that a reader who follows the records knows a task's labels when it sees the task.
	records := s.saveRuns(nil)
	records = s.saveTasks(records)
	records = s.saveSeenPages(records)

	value := codec.MustMarshal(&sessionRecord{
		Session:     stored.Session{View: s.View()},
		State:       s.state,
		PartialPage: s.seen.partialPage,
		FullPages:   s.seen.fullPages,
	})
	s.dirty = false
	return append(records, Record{Key: stored.SessionKey, Value: value})
}

// saveRuns appends the records of the runs that have changed. Those include every run of an unsaved
// task, because a run's view counts its tasks by status.
func (s *Session) saveRuns(records []Record) []Record {
	for _, task := range s.unsaved {
		for _, inRun := range task.state.Runs {
			s.runByID[inRun.Run].dirty = true
		}
	}
	for _, run := range s.runs {
		if !run.dirty {
			continue
		}
		value := codec.MustMarshal(&runRecord{
			Run:   stored.Run{View: viewRun(run), Position: run.position, Cost: run.cost},
			State: run.state,
		})
		records = append(records, Record{Key: stored.KindRun + "." + run.view.ID, Value: value})
		run.dirty = false
	}
	return records
}

// saveTasks appends the records of the unsaved tasks, in order of first mention.
func (s *Session) saveTasks(records []Record) []Record {
	slices.SortFunc(s.unsaved, byFirstMention)
	for _, task := range s.unsaved {
		record := s.newTaskRecord(task)
		records = append(records, Record{
			Key:   stored.KindTask + "." + task.view.ID,
			Value: codec.MustMarshal(record),
			Task:  &record.View,
		})
		task.unsaved = false
	}
	s.unsaved = nil
	return records
}

// saveSeenPages appends a record for each page of frame ids that has filled up since the last save.
func (s *Session) saveSeenPages(records []Record) []Record {
	firstNumber := s.seen.fullPages - len(s.seen.unsavedPages)
	for i, page := range s.seen.unsavedPages {
		key := stored.KindSeen + "." + strconv.Itoa(firstNumber+i)
		records = append(records, Record{Key: key, Value: codec.MustMarshal(page)})
	}
	s.seen.unsavedPages = nil
	return records
}

// TaskRecords returns each task's view with the metadata that queries need, in order of first mention.
func (s *Session) TaskRecords() []stored.Task {
	records := make([]stored.Task, 0, len(s.tasks))
	for _, task := range s.tasksInOrder() {
		records = append(records, s.storedTask(task))
	}
	return records
}

func (s *Session) storedTask(task *foldedTask) stored.Task {
	record := stored.Task{View: s.viewTask(task), Meta: task.meta}
	record.Meta.SpentByModel = nil
	if record.View.Spent != nil {
		record.Meta.SpentByModel = task.spentByModel()
	}
	record.Meta.Runs = nil
	for _, inRun := range task.state.Runs {
		record.Meta.Runs = append(record.Meta.Runs, inRun.Run)
	}
	return record
}

func (s *Session) newTaskRecord(task *foldedTask) *taskRecord {
	record := &taskRecord{Task: s.storedTask(task), State: task.state}
	if task.view.Workflow == nil {
		return record
	}
	record.ReportedStates = map[int]tasklog.AgentState{}
	shown := record.View.Workflow.Agents
	for i, reported := range task.view.Workflow.Agents {
		if reported.State != shown[i].State {
			record.ReportedStates[reported.Index] = reported.State
		}
	}
	return record
}
