package opencode

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Selector picks the frames to store from a server's stream. Each root session has one run, which holds
// the tasks of its subagents too. Its memory depends on the work in progress, not on the stream's length.
//
// A shell is a task from its launch, and a subagent once its session is known. Any other call becomes a
// task only if it yields with a job id or waits for the user. Until then, its launch is buffered.
type Selector struct {
	protocol *Protocol
	// recorder sets this selector's runs apart from those of others that read the same events.
	recorder string
	// runsOpened counts the runs that the selector has opened.
	runsOpened int
	// clock is the latest time on any frame so far.
	clock time.Time

	// calls is keyed by callKey, and the other caches by opencode's ids.
	sessions cache[session]
	calls    cache[call]
	jobs     cache[job]
	requests cache[request]
	notices  cache[notice]
	// outlined holds the status words of the latest unfamiliar event of each type about each task or call.
	outlined cache[string]
	// live holds, by id, the tasks that are at work. The caches never forget what leads to these.
	live map[string]*task

	// kept collects the frames to store on account of the current one.
	kept []source.Kept
}

// NewSelector returns a selector for one stream. A recorder that adds frames of its own must give a name
// that no other has, because its runs cannot be shared with other recordings of the same events.
func (p *Protocol) NewSelector(recorder string) *Selector {
	s := &Selector{protocol: p, recorder: recorder, live: map[string]*task{}}
	s.sessions.pinned = func(ses *session) bool { return s.isLive(ses.task) }
	s.calls.pinned = func(c *call) bool { return s.isLive(c.task) }
	s.jobs.pinned = func(j *job) bool { return s.isLive(j.task) }
	s.requests.pinned = func(r *request) bool {
		return slices.ContainsFunc(r.tasks, func(t *task) bool { return s.isLive(t) && t.Waiting })
	}
	return s
}

// Skim implements [source.Selector].
func (s *Selector) Skim(line []byte) bool {
	frameType := wire.Peek(line, "type")
	if frameType == "" {
		frameType = wire.Peek(line, "payload.type")
	}
	return s.protocol.kindOf(frameType) != irrelevant
}

// Select implements [source.Selector].
func (s *Selector) Select(frame wire.Object) source.Selection {
	origin := s.originOf(frame)
	frame = unwrap(frame)
	e := s.protocol.parse(frame)
	if at := e.latestTime(); at.After(s.clock) {
		s.clock = at
	}

	s.kept = nil
	var root string
	switch {
	case e.kind == shellExited:
		root = s.handleShellExited(e, frame)
	case e.kind != irrelevant && e.session != "":
		ses := s.findOrAddSession(e.session)
		s.handle(ses, e, frame)
		root = ses.root
	}
	if e.unfamiliar {
		root = cmp.Or(s.handleUnfamiliar(e, frame), root)
	}
	if s.kept == nil {
		return source.Selection{}
	}
	s.openRun(root, e)
	return source.Selection{Session: root, Origin: origin, Keep: s.kept}
}

// originOf returns the [source.Selection.Origin] of a frame, which may be in an envelope.
func (s *Selector) originOf(frame wire.Object) string {
	id := frameID(unwrap(frame))
	switch {
	case id != "" && isEnvelope(frame):
		// The same events with and without an envelope are different inputs, so they are different runs.
		return s.recorder + "global " + id
	case id != "" || s.recorder == "":
		// Without an id, the run is named by the frame itself.
		return s.recorder + id
	default:
		// A recorder's runs of one session follow each other, and may begin with equal frames.
		return s.recorder + " " + strconv.Itoa(s.runsOpened)
	}
}

// mayAddTo reports whether a question or an unfamiliar event may be kept for a root session. In a saved stream,
// neither opens a run. Revision 0 kept neither, and the run that it made of the same input is found by its origin.
func (s *Selector) mayAddTo(root string) bool {
	return s.recorder != "" || s.findOrAddSession(root).hasRun
}

// openRun notes that a root session has a run, now that something is kept for it. A new run begins with
// the session's header, unless the current event is itself the creation of the session.
func (s *Selector) openRun(root string, e *event) {
	ses := s.findOrAddSession(root)
	if ses.hasRun {
		return
	}
	ses.hasRun = true
	s.runsOpened++
	if ses.header != "" && e.kind != sessionCreated {
		s.kept = slices.Insert(s.kept, 0, source.Kept{Cut: wire.Split([]byte(ses.header))})
	}
}

// handle updates the selector's state with an event of a session, and adds to kept what is to be stored.
func (s *Selector) handle(ses *session, e *event, frame wire.Object) {
	switch e.kind {
	case sessionCreated:
		s.handleSessionCreated(ses, e, frame)
	case userMessage:
		ses.trackUserMessage(e)
	case prompted:
		s.handlePrompt(ses, e, frame)
	case stepBegan, tokensUsed, sessionBusy, sessionInterrupted, sessionAborted:
		s.handleActivity(ses, e, frame)
	case turnFailed:
		s.handleTurnFailed(ses, e, frame)
	case shellBegan:
		s.handleShellBegan(e, frame)
	case requestAsked:
		s.handleRequestAsked(ses, e, frame)
	case requestAnswered:
		s.handleRequestAnswered(e, frame)
	case noticeQueued:
		s.handleNoticeQueued(ses, e, frame)
	case noticeDelivered:
		s.handleNoticeDelivered(e, frame)
	case taskChecked:
		s.handleCheck(ses, e, frame)
	case callNamed, callBegan, callProgressed, callReturned, callFailed:
		s.handleCall(ses, e, frame)
	}
}
