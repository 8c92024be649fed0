package opencode

import (
	"cmp"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// notice is what a selector knows of a notice that it has kept.
type notice struct {
	task      *task
	delivered bool
}

// handleNoticeQueued ends the task that a notice is about, unless the notice is a repeat.
func (s *Selector) handleNoticeQueued(ses *session, e *event, frame wire.Object) {
	if s.notices.get(e.notice) != nil {
		return
	}
	// In version 1 a notice is a part of a message of the user's, and is sent again with that message.
	isInLatestPrompt := e.message != "" && e.message == ses.prompt
	if isInLatestPrompt && e.isResent(ses.promptAt, s.clock) {
		return
	}

	t := s.taskOfNotice(e)
	if t == nil || t.notified {
		// A life gets one notice, so this one belongs to a life whose launch the stream missed. There is only
		// the id of the subagent or the job to go by, which the fold may know from another recording.
		t = &task{Task: Task{ID: cmp.Or(e.child, e.job), Root: ses.root, Tool: e.tool}}
	}
	t.notified = true
	s.markEnded(t)
	s.notices.put(e.notice, &notice{task: t, delivered: e.delivered})
	e.failure = s.takeFailure(t, e)
	s.keep(t, e, frame)
}

// taskOfNotice returns the latest known life of the subagent or the job that a notice names, or nil.
func (s *Selector) taskOfNotice(e *event) *task {
	if e.child != "" {
		return s.findOrAddSession(e.child).task
	}
	if j := s.jobs.get(e.job); j != nil {
		return j.task
	}
	return nil
}

// handleNoticeDelivered keeps the delivery of a notice once. If the subagent has begun another life since,
// the delivery is left out, because a view shows only that of the latest life.
func (s *Selector) handleNoticeDelivered(e *event, frame wire.Object) {
	n := s.notices.get(e.notice)
	if n == nil || n.delivered || n.task.superseded {
		return
	}
	n.delivered = true
	s.keep(n.task, e, frame)
}
