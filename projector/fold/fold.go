// Package fold turns the events of one session into views, just as the projector does.
//
// It is pure. Time reaches it only in events, and it uses no I/O, randomness or map order, so the
// same events always give the same views. It never fails: a frame that it cannot read is counted
// on the run's view and skipped. The rules are listed in docs/fold.md.
package fold

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
)

// Session is the folded state of one session. It is not safe for concurrent use.
// A view that it returns stays as it is when later events are applied.
type Session struct{ state *fold.Session }

// NewSession returns the state of a session before its first event.
func NewSession(id string) *Session { return &Session{state: fold.NewSession(id)} }

// Apply folds the session's next event. An event that its run has already passed changes nothing,
// and neither does an erasure: to forget a run, fold the session again without it.
//
// Frames that fill a gap are stored after frames that followed them in their input, so Apply skips them.
// After an event of the type [tasklog.EventFilled], fold the session again with [Of].
func (s *Session) Apply(e *tasklog.Event) { s.state.Apply(e) }

// Changed returns the agent's ids of the tasks that the latest event mentioned or changed, sorted.
func (s *Session) Changed() []string { return s.state.ChangedIDs() }

// Task returns the view of the task with the agent's id, or nil. If several sources of open frames have used
// the id in this session, it is the first one's task, and [Session.Tasks] has them all.
func (s *Session) Task(id string) *tasklog.Task { return s.state.TaskByID(id) }

// Tasks returns the views of all tasks, in order of first mention.
func (s *Session) Tasks() []tasklog.Task { return s.state.Tasks() }

// Run returns the view of a run, or nil.
func (s *Session) Run(id string) *tasklog.Run { return s.state.Run(id) }

// View returns the view of the session.
func (s *Session) View() tasklog.Session { return s.state.View() }

// Of folds all of a session's events, given in the order of the log. Unlike a series of calls to
// [Session.Apply], it folds the frames that filled a gap at their positions in the input.
func Of(id string, events []tasklog.Event) *Session {
	all := func(yield func(*tasklog.Event) bool) {
		for i := range events {
			if !yield(&events[i]) {
				return
			}
		}
	}
	session := NewSession(id)
	session.state.Refold(all, 0) // The sequence is only for the records of endings, which no view shows.
	return session
}
