package opencode

import (
	"cmp"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// session is what a selector knows of one of opencode's sessions.
type session struct {
	id, folder string
	// root is the root session that this one descends from. It is id for a root session, and also for as
	// long as no parent is known.
	root string
	// header is the JSON text of a frame that describes the session, or "" if its creation was not seen.
	header string
	// hasRun is true while a root session has an open run.
	hasRun bool
	// model and tokens are the values that were stored last. A frame that repeats them is not stored.
	model  string
	tokens int64
	// task is the latest life of the subagent that works in the session, or nil.
	task *task
	// prompt is the id of the user's latest message, and promptAt is when that was written.
	prompt   string
	promptAt time.Time
	// step is the id of the model's latest message in version 1, and failure the error of the latest step, if any.
	step, failure string
	// completedAt is when the subagent was called completed with no failure known. It is zero if no late error
	// can belong to that end.
	completedAt time.Time
}

func (s *session) isRoot() bool { return s.root == s.id }

// subagent returns the subagent that works in the session, or nil if there is none or it has ended.
func (s *session) subagent() *task {
	if s.task == nil || s.task.ended {
		return nil
	}
	return s.task
}

// trackUserMessage remembers a message of the user's if it is the latest. Message ids sort by time.
func (s *session) trackUserMessage(e *event) {
	if e.message > s.prompt {
		s.prompt = e.message
		s.promptAt = e.began
	}
}

// findOrAddSession returns the session with an id. A new one counts as a root session.
func (s *Selector) findOrAddSession(id string) *session {
	ses := s.sessions.get(id)
	if ses == nil {
		ses = &session{id: id, root: id}
		s.sessions.put(id, ses)
	}
	return ses
}

// MarkRunClosed informs the selector that a root session's run was closed, so that its next frame opens another.
func (s *Selector) MarkRunClosed(root string) {
	ses := s.findOrAddSession(root)
	ses.hasRun = false
	ses.model = "" // The next run has to store the model again.
}

// RootOf returns the root session whose run holds a session's tasks, and the folder that the session
// works in. It reports false if the stream has not shown where the session belongs.
func (s *Selector) RootOf(id string) (root, folder string, known bool) {
	ses := s.findOrAddSession(id)
	return ses.root, ses.folder, ses.header != "" || !ses.isRoot()
}

// handleSessionCreated links a child session to its root, or opens the run of a new root session by keeping
// the frame. A synthesized frame opens none, because it may be about an old session that has no tasks.
// In every case it saves the header with which a later run of the session begins.
func (s *Selector) handleSessionCreated(ses *session, e *event, frame wire.Object) {
	if e.parent != "" {
		ses.root = s.findOrAddSession(e.parent).root
	} else if !ses.hasRun && !e.synthesized {
		s.keep(nil, e, frame)
	}
	ses.folder = e.folder
	// A later run of the session gets a copy without the id and the times of the original.
	info := Session{ID: e.session, Parent: e.parent, Folder: e.folder, Version: e.version}
	ses.header = s.protocol.SessionFrame(info).JSON()
}

// handlePrompt keeps a prompt of the user's, which begins a turn. In version 1 any text arrives as one,
// so there it counts only if it belongs to the user's latest message.
func (s *Selector) handlePrompt(ses *session, e *event, frame wire.Object) {
	if !ses.isRoot() {
		return
	}
	isNewTextOfUser := e.message == ses.prompt && !e.isResent(ses.promptAt, s.clock)
	if e.message == "" || isNewTextOfUser {
		s.keep(nil, e, frame)
	}
}

// handleActivity handles what a session does between its calls. For a subagent it keeps whatever changes
// the task. For a root session it keeps only a change of model, and never opens a run for that.
func (s *Selector) handleActivity(ses *session, e *event, frame wire.Object) {
	if e.kind == stepBegan {
		ses.trackStep(e)
	}
	changesModel := e.kind == stepBegan && e.model != "" && e.model != ses.model
	subagent := ses.subagent()
	// The tokens of a subagent's last step may be reported after its end.
	if e.kind == tokensUsed && s.findOrAddSession(ses.root).hasRun {
		subagent = ses.task
	}
	if subagent == nil {
		if changesModel && ses.isRoot() && ses.hasRun {
			ses.model = e.model
			s.keep(nil, e, frame)
		}
		return
	}

	switch e.kind {
	case sessionAborted:
		s.markEnded(subagent)
	case sessionInterrupted:
		s.markNotLive(subagent)
	case tokensUsed:
		if e.tokens == nil || e.tokens.Total() == ses.tokens {
			return
		}
		ses.tokens = e.tokens.Total()
	default:
		if s.isLive(subagent) && !changesModel {
			return
		}
		s.markLive(subagent)
	}
	ses.model = cmp.Or(e.model, ses.model)
	s.keep(subagent, e, frame)
}
