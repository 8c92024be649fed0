package opencode

import (
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
)

// Task is one life of a task, as a selector knows it. A follower stores the JSON form.
type Task struct {
	ID string `json:"id"`
	// Life identifies the call that began the life.
	Life string `json:"life"`
	// Session made that call, and Root is the session of the run.
	Session string `json:"session"`
	Root    string `json:"root"`
	Tool    string `json:"tool,omitempty"`
	// Job is the id of the task's job, once that is known.
	Job   string    `json:"job,omitempty"`
	Began time.Time `json:"began,omitzero"`

	Background bool `json:"background,omitzero"`
	// Waiting is true while the task waits for permission or for the answer to a question.
	Waiting bool `json:"waiting,omitzero"`
}

// Kind returns the kind of the task.
func (t Task) Kind() tasklog.Kind { return kindOfTool(t.Tool) }

// task is a Task with the state that only the selector needs. It is live while it is in the selector's
// map of that name. One that is neither live nor ended was interrupted or has vanished, and may come back.
type task struct {
	Task
	// ended is true once the life is over for good.
	ended bool
	// notified is true once the life has had its notice.
	notified bool
	// superseded is true once the subagent has begun another life.
	superseded bool
	// requests holds the ids of the requests that the task waits for.
	requests []string
}

// Live returns the tasks that are at work as far as the stream has shown, oldest first.
func (s *Selector) Live() []Task {
	tasks := make([]Task, 0, len(s.live))
	for _, t := range s.live {
		tasks = append(tasks, t.Task)
	}
	slices.SortFunc(tasks, func(a, b Task) int { return cmp.Or(a.Began.Compare(b.Began), cmp.Compare(a.ID, b.ID)) })
	return tasks
}

// isLive reports whether this life of a task is at work. The task may be nil.
func (s *Selector) isLive(t *task) bool { return t != nil && s.live[t.ID] == t }

// markLive records that a task is at work, unless it is nil or has ended.
func (s *Selector) markLive(t *task) {
	if t != nil && !t.ended {
		s.live[t.ID] = t
	}
}

// markNotLive records that a task is not at work now, though it may be again.
func (s *Selector) markNotLive(t *task) {
	if s.isLive(t) {
		delete(s.live, t.ID)
	}
}

// markEnded records that a life is over for good.
func (s *Selector) markEnded(t *task) {
	s.markNotLive(t)
	t.ended = true
}
