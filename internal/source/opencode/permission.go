package opencode

import (
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// permissionRequest is what a selector knows of a request for permission.
type permissionRequest struct {
	// tasks holds those that wait for the answer: the call, the subagent that made it, or both in that
	// order. It is empty once the request has been answered.
	tasks []*task
}

// handlePermissionAsked marks the call that asks, and the subagent that made it, as waiting.
func (s *Selector) handlePermissionAsked(ses *session, e *event, frame wire.Object) {
	if e.permission == "" || s.permissions.get(e.permission) != nil {
		return
	}
	asking := s.taskOfAskingCall(ses, e)
	request := &permissionRequest{}
	for _, t := range []*task{asking, ses.subagent()} {
		if t == nil || t.ended {
			continue
		}
		s.markLive(t)
		t.permissions = append(t.permissions, e.permission)
		t.Waiting = true
		request.tasks = append(request.tasks, t)
	}
	s.permissions.put(e.permission, request)
	s.keepForWaiters(request.tasks, e, frame)
}

// taskOfAskingCall returns the task of the call that asks for permission, or nil. An open call becomes a
// task by asking, unless it calls a subagent: the id of that task is a session that does not exist yet.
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

// handlePermissionAnswered keeps an answer for the live tasks that now wait for no other.
func (s *Selector) handlePermissionAnswered(e *event, frame wire.Object) {
	request := s.permissions.get(e.permission)
	if request == nil {
		return
	}
	var resumed []*task
	for _, t := range request.tasks {
		t.permissions = slices.DeleteFunc(t.permissions, func(id string) bool { return id == e.permission })
		if t.Waiting && len(t.permissions) == 0 && s.isLive(t) {
			t.Waiting = false
			resumed = append(resumed, t)
		}
	}
	request.tasks = nil
	s.keepForWaiters(resumed, e, frame)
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
