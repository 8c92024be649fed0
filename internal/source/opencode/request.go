package opencode

import (
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// permissionType is the type of a request for permission, in both protocols.
const permissionType = "permission.asked"

// request is what a selector knows of a question to the user, or of a request for permission.
type request struct {
	// tasks holds those that wait for the answer: the call, the subagent that made it, or both in that
	// order. It is empty once the request has been answered.
	tasks []*task
}

// handleRequestAsked marks the call that asks, and the subagent that made it, as waiting.
func (s *Selector) handleRequestAsked(ses *session, e *event, frame wire.Object) {
	if e.request == "" || s.requests.get(e.request) != nil {
		return
	}
	if e.isQuestion && !s.mayAddTo(ses.root) {
		return
	}
	asking := s.taskOfAskingCall(ses, e)
	r := &request{}
	for _, t := range []*task{asking, ses.subagent()} {
		if t == nil || t.ended {
			continue
		}
		s.markLive(t)
		t.requests = append(t.requests, e.request)
		t.Waiting = true
		r.tasks = append(r.tasks, t)
	}
	s.requests.put(e.request, r)
	s.keepForWaiters(r.tasks, e, frame)
}

// taskOfAskingCall returns the task of the call that asks, or nil. An open call becomes a task by asking,
// unless it calls a subagent: the id of that task is a session that does not exist yet.
func (s *Selector) taskOfAskingCall(ses *session, e *event) *task {
	c := s.calls.get(e.callKey())
	if c == nil {
		return nil
	}
	if c.task == nil && !c.returned && kindOfTool(c.tool) != tasklog.KindAgent {
		s.startTask(ses, c, c.key)
	}
	return c.task
}

// handleRequestAnswered keeps an answer or a refusal for the live tasks that now wait for no other.
func (s *Selector) handleRequestAnswered(e *event, frame wire.Object) {
	s.keepForWaiters(s.closeRequest(e.request), e, frame)
}

// closeRequest ends the wait for a request, and returns the live tasks that now wait for no other.
func (s *Selector) closeRequest(id string) (resumed []*task) {
	r := s.requests.get(id)
	if r == nil {
		return nil
	}
	for _, t := range r.tasks {
		t.requests = slices.DeleteFunc(t.requests, func(other string) bool { return other == id })
		if t.Waiting && len(t.requests) == 0 && s.isLive(t) {
			t.Waiting = false
			resumed = append(resumed, t)
		}
	}
	r.tasks = nil
	return resumed
}

// closeRequestsOfCall closes the requests of a call that is over, because no answer to them was seen and none
// will come. It reports whether that ends the wait of caller, the subagent that made the call.
func (s *Selector) closeRequestsOfCall(t, caller *task) (callerResumed bool) {
	// The requests of a subagent are those of its own calls.
	if t.Kind() == tasklog.KindAgent {
		return false
	}
	for _, id := range slices.Clone(t.requests) {
		resumed := s.closeRequest(id)
		if slices.Contains(resumed, caller) {
			callerResumed = true
		}
	}
	return callerResumed
}

// keepForWaiters keeps one frame for a call, the subagent that made it, or both in that order.
func (s *Selector) keepForWaiters(tasks []*task, e *event, frame wire.Object) {
	switch len(tasks) {
	case 1:
		s.keep(tasks[0], e, frame)
	case 2:
		s.keepWithCaller(tasks[0], tasks[1], e, frame)
	}
}
