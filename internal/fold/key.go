package fold

import (
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// A session knows each task by a key, from which the task's [tasklog.Task.ID] is derived. For an agent's task,
// that is the agent's id. People choose the names in open frames, and two programs may well choose the same
// session and task, so the key of such a task has its source too.

// scopedKey returns the key of a task of open frames. Neither part can hold the separator.
func scopedKey(scope, id string) string { return scope + "\x00" + id }

// KeyOf returns the key of a task in its session.
func KeyOf(view *tasklog.Task) string {
	if key := scopedKey(string(view.Source), view.TaskID); view.ID == stored.TaskID(view.Session, key) {
		return key
	}
	return view.TaskID
}

// KeyOfEvent returns the key of the task that an event is filed under, or "" for an event of the whole run.
func KeyOfEvent(event *tasklog.Event) string {
	dialect := registry.Dialect(event.Dialect)
	if event.Task == "" || dialect == nil || dialect.Scope == nil {
		return event.Task
	}
	return scopedKey(dialect.Scope(event.Data), event.Task)
}

func keyOfUpdate(update *source.Update) string {
	if update.IsPatch {
		return scopedKey(string(update.Source), update.Task)
	}
	return update.Task
}

// TaskByID returns the view of the first task that has the agent's id, in any source, or nil.
func (s *Session) TaskByID(id string) *tasklog.Task {
	first := s.tasks[id]
	for _, run := range s.runs {
		task := s.tasks[scopedKey(string(run.view.Source), id)]
		if task != nil && (first == nil || task.state.Order < first.state.Order) {
			first = task
		}
	}
	if first == nil {
		return nil
	}
	return new(s.viewTask(first))
}

// ChangedIDs is like [Session.Changed], but returns the agent's ids.
func (s *Session) ChangedIDs() []string {
	ids := make([]string, len(s.changed))
	for i, task := range s.changed {
		ids[i] = task.view.TaskID
	}
	slices.Sort(ids)
	return ids
}
