package opencode

import (
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Task is a life of a task that has not been heard to end.
type Task struct {
	ID string `json:"id"`
	// Life names the call that began it.
	Life string `json:"life"`
	// Session made that call, and Root is the session of the run.
	Session string    `json:"session"`
	Root    string    `json:"root"`
	Tool    string    `json:"tool,omitempty"`
	Job     string    `json:"job,omitempty"`
	Began   time.Time `json:"began,omitzero"`

	Background bool `json:"background,omitzero"`
	Waiting    bool `json:"waiting,omitzero"`
}

// Kind returns the kind of the task.
func (t Task) Kind() tasklog.Kind { return kindOf(t.Tool) }

// task is a life of a task. One that is neither live nor over was lost sight of, and may come back.
type task struct {
	Task
	over, notified bool
	// superseded is true once the subagent has begun another life.
	superseded bool
	// requests holds the ids of the permissions that it waits for.
	requests []string
}

// call is a call of any tool.
type call struct {
	key, tool string
	// launch is the cut frame that began the call, while that is held back.
	launch string
	began  time.Time
	// task is nil until the call is known to be one.
	task *task
	// What has been stored of the call.
	named, started, yielded, returned bool
}

// job is a shell, or the work of a tool that yielded.
type job struct {
	task *task
	// early holds the cut frames that came before it was known which call the job is of.
	early         []string
	began, exited bool
}

// Live returns the tasks that are at work as far as the stream has told, oldest first.
func (s *Selector) Live() []Task {
	tasks := make([]Task, 0, len(s.live))
	for _, t := range s.live {
		tasks = append(tasks, t.Task)
	}
	slices.SortFunc(tasks, func(a, b Task) int { return cmp.Or(a.Began.Compare(b.Began), cmp.Compare(a.ID, b.ID)) })
	return tasks
}

func (s *Selector) isLive(t *task) bool { return t != nil && s.live[t.ID] == t }

func (s *Selector) revive(t *task) {
	if t != nil && !t.over {
		s.live[t.ID] = t
	}
}

func (s *Selector) lose(t *task) {
	if s.isLive(t) {
		delete(s.live, t.ID)
	}
}

func (s *Selector) end(t *task) {
	s.lose(t)
	t.over = true
}

func (s *Selector) takeCall(ses *session, e *event, frame wire.Object) {
	key := e.callKey()
	c := s.calls.get(key)
	if key == "" || c == nil && copied(e, e.ended) || c != nil && c.returned {
		return
	}
	if c == nil {
		c = &call{key: key}
		s.calls.put(key, c)
	}
	c.tool, c.began = cmp.Or(c.tool, e.tool), cmp.Or(c.began, e.began)
	if c.tool == "" && e.child != "" { // the stream began after the call was named
		c.tool = "subagent"
	}
	if e.kind == callNamed {
		if agent := ses.agent(); agent != nil && !c.named && !e.found {
			s.revive(agent)
			s.store(agent, nil, e, frame)
		}
		c.named = true
		return
	}
	c.returned = e.kind == callReturned || e.kind == callFailed
	if c.task == nil {
		id := c.taskID(e)
		if id == "" {
			if e.kind == callBegan && c.launch == "" {
				c.launch = s.protocol.cut(e, frame).JSON()
			} else if c.returned {
				c.launch = ""
			}
			return
		}
		if e.whole {
			c.launch = ""
		}
		s.launch(ses, c, id)
	}
	s.advance(ses, c, e, frame)
}

// taskID returns the id of the task that an event shows the call to be, if it does.
func (c *call) taskID(e *event) string {
	switch kind := kindOf(c.tool); {
	case kind == tasklog.KindAgent:
		return e.child
	case kind == tasklog.KindShell, e.background && e.job != "":
		return c.key
	}
	return ""
}

// launch makes a task of a call, and stores the frame that was held back for it.
func (s *Selector) launch(ses *session, c *call, id string) *task {
	c.task = &task{Task: Task{ID: id, Life: c.key, Session: ses.id, Root: ses.root, Tool: c.tool, Began: cmp.Or(c.began, s.clock)}}
	if kindOf(c.tool) == tasklog.KindAgent {
		child := s.session(id)
		switch {
		case s.isLive(child.task): // the call is a follow-up to a subagent that is still at work
			c.task = child.task
		case child.task != nil:
			child.task.over, child.task.superseded = true, true
		}
		child.task, child.root, child.folder = c.task, ses.root, cmp.Or(child.folder, ses.folder)
	}
	s.revive(c.task)
	if c.launch != "" {
		s.file(c.task, ses.task, nil, wire.Split([]byte(c.launch)))
		c.launch, c.started = "", true
	}
	return c.task
}

// advance stores a frame of a call that is a task, if the frame has news.
func (s *Selector) advance(ses *session, c *call, e *event, frame wire.Object) {
	t := c.task
	newJob := e.job != "" && t.Job == ""
	news := c.returned && !c.yielded || newJob || e.kind == callBegan && !c.started || e.background && !c.yielded
	// A follow-up that is refused or cut short leaves the subagent at work.
	if e.kind == callFailed && t.Life != c.key {
		return
	}
	c.started, c.yielded = c.started || e.kind == callBegan, c.yielded || e.background
	t.Background = t.Background || e.background
	if news {
		s.revive(t)
		if e.kind == callBegan && !e.found {
			s.revive(ses.agent())
		}
		s.store(t, ses.task, e, frame)
	}
	if c.returned && !c.yielded {
		s.end(t)
	}
	if newJob {
		s.adopt(t, e.job)
	}
}

func (s *Selector) job(id string) *job {
	j := s.jobs.get(id)
	if j == nil {
		j = &job{}
		s.jobs.put(id, j)
	}
	return j
}

// adopt learns which task a job is, and stores the frames that waited for that.
func (s *Selector) adopt(t *task, id string) {
	j := s.job(id)
	t.Job, j.task = id, t
	for _, cut := range j.early {
		s.file(t, nil, nil, wire.Split([]byte(cut)))
	}
	j.early = nil
	if j.exited {
		s.end(t)
	}
}

func (s *Selector) storeForJob(j *job, e *event, frame wire.Object) {
	if j.task == nil {
		j.early = append(j.early, s.protocol.cut(e, frame).JSON())
	} else {
		s.store(j.task, nil, e, frame)
	}
}

func (s *Selector) shellBegan(e *event, frame wire.Object) {
	if j := s.job(e.job); !j.began {
		j.began = true
		s.storeForJob(j, e, frame)
	}
}

// shellExited returns the session of the run that the exit belongs to, which the frame does not name.
func (s *Selector) shellExited(e *event, frame wire.Object) (root string) {
	j := s.job(e.job)
	if !j.exited {
		j.exited = true
		s.storeForJob(j, e, frame)
	}
	if j.task == nil {
		return ""
	}
	s.end(j.task)
	return j.task.Root
}
