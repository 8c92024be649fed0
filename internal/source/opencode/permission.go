package opencode

import (
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

func (s *Selector) ask(ses *session, e *event, frame wire.Object) {
	if e.request == "" || s.requests.get(e.request) != nil {
		return
	}
	var own *task
	if c := s.calls.get(e.callKey()); c != nil && c.task != nil {
		own = c.task
	} else if c != nil && !c.returned && kindOf(c.tool) != tasklog.KindAgent {
		own = s.launch(ses, c, c.key)
	}
	r := &request{}
	for _, t := range []*task{own, ses.agent()} {
		if t != nil && !t.over {
			s.revive(t)
			t.requests, t.Waiting = append(t.requests, e.request), true
			r.tasks = append(r.tasks, t)
		}
	}
	s.requests.put(e.request, r)
	s.storeForEach(r.tasks, e, frame)
}

func (s *Selector) answer(e *event, frame wire.Object) {
	r := s.requests.get(e.request)
	if r == nil {
		return
	}
	var freed []*task
	for _, t := range r.tasks {
		t.requests = slices.DeleteFunc(t.requests, func(id string) bool { return id == e.request })
		if t.Waiting && len(t.requests) == 0 && s.isLive(t) {
			t.Waiting, freed = false, append(freed, t)
		}
	}
	r.tasks = nil
	s.storeForEach(freed, e, frame)
}

// storeForEach stores one frame for a call, the subagent that made it, or both.
func (s *Selector) storeForEach(tasks []*task, e *event, frame wire.Object) {
	switch len(tasks) {
	case 1:
		s.store(tasks[0], nil, e, frame)
	case 2:
		s.store(tasks[0], tasks[1], e, frame)
	}
}
