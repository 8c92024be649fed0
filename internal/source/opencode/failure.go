package opencode

import (
	"cmp"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Some releases call a subagent completed although its last request to the model failed. Only an event of the
// subagent's own session has the error then, and this file brings the two together. An error after which the
// session began another step was overcome, and is forgotten.

// trackStep forgets a session's failure if an event shows a new step. Version 1 repeats the message of a
// step, and the ids of messages sort by time.
func (s *session) trackStep(e *event) {
	if e.message != "" && e.message <= s.step {
		return
	}
	s.step = e.message
	s.failure = ""
	s.completedAt = time.Time{}
}

// handleTurnFailed remembers the error for the end of the session's subagent. If that end has just been
// reported, it keeps the frame instead.
func (s *Selector) handleTurnFailed(ses *session, e *event, frame wire.Object) {
	if isOfEarlierStep := e.message != "" && e.message < ses.step; isOfEarlierStep {
		return
	}
	ses.step = max(ses.step, e.message)
	if ses.subagent() != nil || ses.task == nil {
		ses.failure = clipMiddle(e.outcome.error, maxTextSize/2, maxTextSize/2)
		return
	}
	// A much later error is not that of the life: the user may go on in a subagent's session.
	endsTheLife := !ses.completedAt.IsZero() && e.at.Sub(ses.completedAt) <= resentAfter
	if endsTheLife {
		ses.completedAt = time.Time{}
		s.keep(ses.task, e, frame)
	}
}

// takeFailure returns the error that goes with an event which ends a task, or "". There is one only if the
// event calls a subagent completed, because any other outcome has its own.
func (s *Selector) takeFailure(t *task, e *event) string {
	if t.Kind() != tasklog.KindAgent || e.outcome.status != tasklog.StatusCompleted {
		return ""
	}
	ses := s.findOrAddSession(t.ID)
	failure := ses.failure
	ses.failure = ""
	if failure == "" {
		ses.completedAt = cmp.Or(e.latestTime(), s.clock)
	}
	return failure
}
