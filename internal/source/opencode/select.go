package opencode

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// notesMember is where a stored frame has what earlier frames told of it:
//
//	type           the tool that was called
//	lifeID         the call that began the task's life
//	agentID        the subagent in whose session it happened
//	at             the time, if the frame has none
//	status, state  an outcome that the frame gives only in its text, which redaction may take out
const notesMember = "tasklog"

// copiedAfter is the age at which a part is no news. Version 1 sends old parts again when it
// compacts a session, and under new ids when it forks one.
const copiedAfter = time.Minute

// Selector picks the frames to store from a server's stream. Every session that is not a
// subagent's has one run, which holds the tasks of its subagents too.
//
// Shells and subagents are tasks from their launch. Any other call is held back until it yields
// with a job id or waits for permission.
type Selector struct {
	protocol *Protocol
	// recorder sets this selector's runs apart from those of others that read the same events.
	recorder string
	clock    time.Time

	sessions table[session]
	calls    table[call]
	// jobs, requests and notices lead from the ids of those to what they are about.
	jobs     table[job]
	requests table[request]
	notices  table[notice]
	live     map[string]*task

	// keep gathers what to store on account of the current frame.
	keep []source.Kept
}

type session struct {
	id, folder, model string
	// root is the session that is not a subagent's, at the top of its family.
	root string
	// header is the cut frame that created the session, if that was seen, and opened is true while
	// the session has a run that it was stored in.
	header string
	opened bool
	tokens int64
	// task is the latest life of the subagent that the session is.
	task *task
	// prompt is the latest message of the user, and promptAt when it was written.
	prompt   string
	promptAt time.Time
}

// agent returns the subagent that works in the session, unless that is over.
func (s *session) agent() *task {
	if s.task == nil || s.task.over {
		return nil
	}
	return s.task
}

type request struct{ tasks []*task }

type notice struct {
	task      *task
	delivered bool
}

// NewSelector starts on one stream. A recorder that adds frames of its own must give a name that no
// other has, because its runs cannot be shared with other recordings of the same events.
func (p *Protocol) NewSelector(recorder string) *Selector {
	s := &Selector{protocol: p, recorder: recorder, live: map[string]*task{}}
	s.sessions.needed = func(ses *session) bool { return s.isLive(ses.task) }
	s.calls.needed = func(c *call) bool { return s.isLive(c.task) }
	s.jobs.needed = func(j *job) bool { return s.isLive(j.task) }
	s.requests.needed = func(r *request) bool {
		return slices.ContainsFunc(r.tasks, func(t *task) bool { return s.isLive(t) && t.Waiting })
	}
	return s
}

// Skim implements [source.Selector].
func (s *Selector) Skim(line []byte) bool {
	name := wire.Peek(line, "type")
	if name == "" {
		name = wire.Peek(line, "payload.type")
	}
	return s.protocol.kinds[name] != irrelevant || name == checkType
}

// Select implements [source.Selector].
func (s *Selector) Select(frame wire.Object) source.Selection {
	// The same events with and without an envelope are different inputs, so they are different runs.
	origin := s.recorder + frame.Text("id")
	if !frame.Has("type") {
		frame = unwrap(frame)
		origin += "global " + frame.Text("id")
	}
	e := s.protocol.event(frame)
	if e.at.After(s.clock) {
		s.clock = e.at
	}
	s.keep = nil
	var root string
	if e.kind == shellExited {
		root = s.shellExited(e, frame)
	} else if e.kind != irrelevant && e.session != "" {
		ses := s.session(e.session)
		s.take(ses, e, frame)
		root = ses.root
	}
	if s.keep == nil {
		return source.Selection{}
	}
	if ses := s.session(root); !ses.opened {
		ses.opened = true
		if ses.header != "" && e.kind != sessionBegan {
			s.keep = slices.Insert(s.keep, 0, source.Kept{Cut: wire.Split([]byte(ses.header))})
		}
	}
	return source.Selection{Session: root, Origin: origin, Keep: s.keep}
}

// Closed says that a session's run was closed, so that its next frame opens another.
func (s *Selector) Closed(root string) {
	ses := s.session(root)
	ses.opened, ses.model = false, ""
}

// Session returns the session whose run holds a session's tasks, and the folder that it works in.
// It reports false if the stream has not told where the session belongs.
func (s *Selector) Session(id string) (root, folder string, known bool) {
	ses := s.session(id)
	return ses.root, ses.folder, ses.header != "" || ses.root != id
}

func (s *Selector) session(id string) *session {
	ses := s.sessions.get(id)
	if ses == nil {
		ses = &session{id: id, root: id}
		s.sessions.put(id, ses)
	}
	return ses
}

func (s *Selector) take(ses *session, e *event, frame wire.Object) {
	switch e.kind {
	case sessionBegan:
		if e.parent != "" {
			ses.root = s.session(e.parent).root
		} else if !ses.opened && !e.found {
			s.store(nil, nil, e, frame)
		}
		// A later run of the session gets a copy without the id and times of the first.
		ses.folder, ses.header = e.folder, s.protocol.SessionFrame(Session{e.session, e.parent, e.folder, e.version}).JSON()
	case userMessage:
		if e.message > ses.prompt {
			ses.prompt, ses.promptAt = e.message, e.began
		}
	case prompted:
		if ses.root == ses.id && (e.message == "" || e.message == ses.prompt && !copied(e, ses.promptAt)) {
			s.store(nil, nil, e, frame)
		}
	case stepBegan, tokensUsed, sessionBusy, sessionInterrupted, sessionAborted:
		s.takeWork(ses, e, frame)
	case shellBegan:
		s.shellBegan(e, frame)
	case permissionAsked:
		s.ask(ses, e, frame)
	case permissionAnswered:
		s.answer(e, frame)
	case noticeQueued:
		s.notify(ses, e, frame)
	case noticeDelivered:
		if n := s.notices.get(e.inbox); n != nil && !n.delivered && !n.task.superseded {
			n.delivered = true
			s.store(n.task, nil, e, frame)
		}
	case taskChecked:
		s.takeCheck(ses, e, frame)
	default:
		s.takeCall(ses, e, frame)
	}
}

// copied reports whether an event tells of something that happened long before it.
func copied(e *event, happened time.Time) bool {
	return !e.found && !happened.IsZero() && e.at.Sub(happened) > copiedAfter
}

// takeWork takes what a session does between its calls.
func (s *Selector) takeWork(ses *session, e *event, frame wire.Object) {
	agent := ses.agent()
	newModel := e.kind == stepBegan && e.model != "" && e.model != ses.model
	switch {
	case agent == nil && (!newModel || ses.root != ses.id || !ses.opened):
		return
	case agent == nil:
	case e.kind == sessionAborted:
		s.end(agent)
	case e.kind == sessionInterrupted:
		s.lose(agent)
	case e.kind == tokensUsed:
		if e.tokens == nil || *e.tokens == ses.tokens {
			return
		}
		ses.tokens = *e.tokens
	case newModel || !s.isLive(agent):
		s.revive(agent)
	default:
		return
	}
	ses.model = cmp.Or(e.model, ses.model)
	s.store(agent, nil, e, frame)
}

func (s *Selector) notify(ses *session, e *event, frame wire.Object) {
	if s.notices.get(e.inbox) != nil || e.message != "" && e.message == ses.prompt && copied(e, ses.promptAt) {
		return
	}
	var t *task
	if e.child != "" {
		t = s.session(e.child).task
	} else if j := s.jobs.get(e.job); j != nil {
		t = j.task
	}
	// Without the launch there is only the job's id to go by, which the fold may know as an alias.
	if t == nil || t.notified {
		t = &task{Task: Task{ID: cmp.Or(e.child, e.job), Root: ses.root, Tool: e.tool}}
	}
	t.notified = true
	s.end(t)
	s.notices.put(e.inbox, &notice{task: t, delivered: e.delivered})
	s.store(t, nil, e, frame)
}

// store keeps a frame for a task, or for the run if that is nil. The agent is the subagent in whose
// session it happened, if that matters.
func (s *Selector) store(t, agent *task, e *event, frame wire.Object) {
	var more wire.Object
	if e.at.IsZero() {
		more = object("at", millis(timeInID(frame.Text("id"), s.clock)))
	}
	if e.outcome.worded {
		more = more.With("status", wire.Quote(string(e.outcome.status))).With("state", wire.Quote(e.outcome.word))
	}
	s.file(t, agent, more, s.protocol.cut(e, frame))
}

// file is like store for a frame that is already cut. More holds further notes.
func (s *Selector) file(t, agent *task, more, cut wire.Object) {
	t, agent = cmp.Or(t, &task{}), cmp.Or(agent, &task{})
	notes := append(object("type", wire.Quote(t.Tool), "lifeID", wire.Quote(t.Life), "agentID", wire.Quote(agent.ID)), more...)
	if len(notes) > 0 {
		cut = cut.With(notesMember, notes.JSON())
	}
	s.keep = append(s.keep, source.Kept{Task: t.ID, Cut: cut})
}

func millis(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return strconv.FormatInt(at.UnixMilli(), 10)
}
