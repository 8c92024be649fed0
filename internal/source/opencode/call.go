package opencode

import (
	"cmp"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// call is what a selector knows of a call of any tool.
type call struct {
	key, tool string
	began     time.Time
	// task is nil until the call is known to be one.
	task *task
	// bufferedLaunch is the JSON text of the cut frame that began the call. It is set only while the call
	// may still become a task.
	bufferedLaunch string
	// prompt is that of the call's input, until it has been stored or the call has returned.
	prompt string
	// These say which stages of the call have been handled, so that a frame which repeats one is not stored.
	named, started, yielded, returned bool
}

// handleCall handles an event at any stage of a call.
func (s *Selector) handleCall(ses *session, e *event, frame wire.Object) {
	c := s.findOrAddCall(e)
	if c == nil || c.returned {
		return
	}
	c.tool = cmp.Or(c.tool, e.tool)
	c.began = cmp.Or(c.began, e.began)
	if c.tool == "" && e.child != "" { // The stream began after the call was named.
		c.tool = "subagent"
	}
	if e.kind == callNamed {
		s.handleCallNamed(ses, c, e, frame)
		return
	}

	if !c.started {
		c.prompt = cmp.Or(c.prompt, clipMiddle(e.input.Text("prompt"), maxTextSize/2, maxTextSize/2))
	}
	c.returned = e.endsCall()
	if c.task == nil {
		id := c.taskID(e)
		if id == "" {
			// An unknown tool may have started a subagent or a job in a way of its own.
			e.unfamiliar = e.unfamiliar || e.reportsWork()
			s.bufferLaunch(c, e, frame)
			return
		}
		if e.repeatsCall { // This frame says all that the buffered one does.
			c.bufferedLaunch = ""
		}
		s.startTask(ses, c, id)
	}
	s.updateTask(ses, c, e, frame)
}

// findOrAddCall returns the call that an event is about. It returns nil if the event names none, or only
// sends again an unknown call that ended long ago.
func (s *Selector) findOrAddCall(e *event) *call {
	key := e.callKey()
	if key == "" {
		return nil
	}
	if c := s.calls.get(key); c != nil {
		return c
	}
	if e.isResent(e.ended, s.clock) {
		return nil
	}
	c := &call{key: key}
	s.calls.put(key, c)
	return c
}

// handleCallNamed keeps the naming of a subagent's call, because that shows what the subagent is doing.
func (s *Selector) handleCallNamed(ses *session, c *call, e *event, frame wire.Object) {
	if subagent := ses.subagent(); subagent != nil && !c.named && !e.synthesized {
		s.markLive(subagent)
		s.keep(subagent, e, frame)
	}
	c.named = true
}

// taskID returns the id of the task that an event shows the call to be, or "" if it is none so far.
func (c *call) taskID(e *event) string {
	kind := kindOfTool(c.tool)
	yieldedWithJob := e.yielded && e.job != ""
	switch {
	case kind == tasklog.KindAgent:
		return e.child
	case kind == tasklog.KindShell || yieldedWithJob:
		return c.key
	default:
		return ""
	}
}

// takePrompt returns the prompt to store with the start of the call's task. That is "" unless the call begins a
// subagent's life, because another tool's prompt is conversation.
func (c *call) takePrompt() string {
	prompt := c.prompt
	c.prompt = ""
	if c.task.Kind() != tasklog.KindAgent || c.task.Life != c.key {
		return ""
	}
	return prompt
}

// bufferLaunch holds on to the start of a call that is not a task yet, and lets go of it once the call
// has returned.
func (s *Selector) bufferLaunch(c *call, e *event, frame wire.Object) {
	if c.returned {
		c.bufferedLaunch = ""
		c.prompt = ""
	} else if e.kind == callBegan && c.bufferedLaunch == "" {
		c.bufferedLaunch = s.protocol.cut(e, frame).JSON()
	}
}

// startTask sets the task of a call that a session made, and keeps the call's buffered launch.
func (s *Selector) startTask(ses *session, c *call, id string) {
	c.task = &task{Task: Task{
		ID:      id,
		Life:    c.key,
		Session: ses.id,
		Root:    ses.root,
		Tool:    c.tool,
		Began:   cmp.Or(c.began, s.clock),
	}}
	if kindOfTool(c.tool) == tasklog.KindAgent {
		s.linkSubagent(ses, c)
	}
	s.markLive(c.task)
	if c.bufferedLaunch != "" {
		s.keepCut(c.task, ses.task, wire.Split([]byte(c.bufferedLaunch)), objectOf("prompt", wire.Quote(c.takePrompt())))
		c.bufferedLaunch = ""
		c.started = true
	}
}

// linkSubagent makes a call's new task the latest life of the subagent that it calls. If that subagent is
// still at work, the call is only a follow-up, and gets the current life as its task instead.
func (s *Selector) linkSubagent(caller *session, c *call) {
	child := s.findOrAddSession(c.task.ID)
	if s.isLive(child.task) {
		c.task = child.task
	} else if child.task != nil {
		child.failure = ""
		child.task.ended = true
		child.task.superseded = true
	}
	child.task = c.task
	child.root = caller.root
	child.folder = cmp.Or(child.folder, caller.folder)
}

// updateTask handles an event of a call that is a task, and keeps the frame if it says something new.
func (s *Selector) updateTask(ses *session, c *call, e *event, frame wire.Object) {
	t := c.task
	// A follow-up that is refused or cut short leaves the subagent at work.
	isFollowUp := t.Life != c.key
	if isFollowUp && e.kind == callFailed {
		return
	}

	isNewStart := e.kind == callBegan && !c.started
	isNewYield := e.yielded && !c.yielded
	isNewJob := e.job != "" && t.Job == ""
	if e.kind == callBegan {
		c.started = true
	}
	if e.yielded {
		c.yielded = true
		t.Background = true
	}
	// The return of a call that has yielded is not the end of its task.
	endsTask := c.returned && !c.yielded

	if endsTask {
		e.callerResumed = s.closeRequestsOfCall(t, ses.subagent())
		e.failure = s.takeFailure(t, e)
	}
	if isNewStart || isNewYield || isNewJob || endsTask {
		s.markLive(t)
		if e.kind == callBegan && !e.synthesized { // A subagent that begins a call is at work itself.
			s.markLive(ses.subagent())
		}
		if e.kind == callBegan || e.repeatsCall {
			e.prompt = c.takePrompt()
		}
		s.keepWithCaller(t, ses.task, e, frame)
	}
	if endsTask {
		s.markEnded(t)
	}
	if isNewJob {
		s.linkJob(t, e.job)
	}
}
