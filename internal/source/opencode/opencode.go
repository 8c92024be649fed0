// Package opencode is the dialect of opencode's event stream, in its two protocols.
//
// Each protocol is a parser from frames to one kind of [event], and a list of the fields to store.
// The selector and the reader work on events, so they serve both.
//
// Most frames make sense only with earlier ones: a result does not name its tool, nor an exit its
// session. The selector knows those, and writes what the reader needs of them in each frame's
// "tasklog" member. So a stored frame can be read alone, whichever run's copy is folded first.
package opencode

import (
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Protocol is one major version's event stream.
type Protocol struct {
	name string
	// body is the member that holds an event's details.
	body string
	// kinds holds the types of event that matter.
	kinds map[string]kind
	// parse reads a frame of one of those types.
	parse func(e *event, frame wire.Object)
	// stored lists the fields that may be stored, and noticeText is where a notice has its text.
	stored     func() fields
	noticeText []string
}

// Dialect returns the protocol's dialect. Given a selector, it is for recording one input with that.
func (p *Protocol) Dialect(selector *Selector) *source.Dialect {
	return &source.Dialect{
		Name:   p.name,
		Source: tasklog.SourceOpencode,
		Recognize: func(frame wire.Object) bool {
			frame = unwrap(frame)
			return strings.HasPrefix(frame.Text("id"), "evt_") && frame.Has(p.body) && p.event(frame).session != ""
		},
		Hint: advise,
		NewSelector: func() source.Selector {
			if selector != nil {
				return selector
			}
			return p.NewSelector("")
		},
		FrameID: func(frame wire.Object) string { return frame.Text("id") },
		Read: func(_ source.Memo, task string, frame wire.Object) source.Facts {
			return read(task, p.event(frame), frame.Object(notesMember))
		},
	}
}

// unwrap takes off the envelope in which version 1 sends the events of all folders.
func unwrap(frame wire.Object) wire.Object {
	if !frame.Has("type") {
		return frame.Object("payload")
	}
	return frame
}

func advise(frame wire.Object) string {
	const instead = "; record opencode with `tasklog follow opencode`, or save its server's event stream " +
		"(GET /api/event, or /global/event in version 1) and ingest that"
	switch {
	case strings.HasPrefix(frame.Text("sessionID"), "ses_") && frame.Has("timestamp") && (frame.Has("part") || frame.Has("error")):
		return "this is what `opencode run --format json` prints, which has no starts, subagents or notices of endings" + instead
	case strings.HasPrefix(frame.Object("info").Text("id"), "ses_") && frame.IsArray("messages"):
		return "this is an export of an opencode session, which leaves out its subagents and undelivered notices" + instead
	case strings.HasPrefix(unwrap(frame).Text("id"), "evt_"):
		return "this is opencode's event stream, but no session, turn or task began while it was saved, and it replays nothing"
	}
	return ""
}
