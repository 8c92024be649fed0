package opencode

import (
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// annotationsMember is the member in which a stored frame has what the selector knew from earlier frames:
//
//	type           the tool that was called
//	lifeID         the call that began the task's life
//	agentID        the subagent that made the call
//	at             the time, if the frame has none
//	status, state  an outcome that the frame gives only in its text, which redaction may remove
//	error          the error of a subagent that the frame calls completed
//	prompt         what a subagent is asked, on the frame that starts its life
//	resumed        true if the subagent that made the call stops waiting
//	outline        true if the frame is only the outline of one that was not understood
const annotationsMember = "tasklog"

// keep cuts and annotates the current frame, and keeps it for a task. If t is nil, it is for the whole run.
func (s *Selector) keep(t *task, e *event, frame wire.Object) { s.keepWithCaller(t, nil, e, frame) }

// keepWithCaller is keep for a frame that also concerns the subagent that made the task's call.
// The caller may be nil.
func (s *Selector) keepWithCaller(t, caller *task, e *event, frame wire.Object) {
	annotations := s.timeAnnotation(e, frame)
	if e.failure != "" {
		annotations = annotations.With("error", wire.Quote(e.failure))
	}
	if e.prompt != "" {
		annotations = annotations.With("prompt", wire.Quote(e.prompt))
	}
	if e.callerResumed {
		annotations = annotations.With("resumed", "true")
	}
	if e.outcome.fromText {
		annotations = annotations.
			With("status", wire.Quote(string(e.outcome.status))).
			With("state", wire.Quote(e.outcome.nativeStatus))
	}
	s.keepCut(t, caller, s.protocol.cut(e, frame), annotations)
}

// timeAnnotation returns the annotation that dates a frame without a time, or nil.
func (s *Selector) timeAnnotation(e *event, frame wire.Object) wire.Object {
	if !e.at.IsZero() {
		return nil
	}
	return objectOf("at", millisJSON(timeInID(frame.Text("id"), s.clock)))
}

// keepCut keeps a frame that is already cut. It annotates it with the task and the caller, either of
// which may be nil, and then with the members of extra.
func (s *Selector) keepCut(t, caller *task, cut, extra wire.Object) {
	var about Task
	if t != nil {
		about = t.Task
	}
	var callerID string
	if caller != nil {
		callerID = caller.ID
	}
	annotations := objectOf("type", wire.Quote(about.Tool), "lifeID", wire.Quote(about.Life), "agentID", wire.Quote(callerID))
	annotations = append(annotations, extra...)
	if len(annotations) > 0 {
		cut = cut.With(annotationsMember, annotations.JSON())
	}
	s.kept = append(s.kept, source.Kept{Task: about.ID, Cut: cut})
}
