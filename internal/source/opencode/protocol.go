package opencode

import (
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Protocol is one major version's event stream.
type Protocol struct {
	// name is that of the dialect.
	name string
	// bodyMember is the member of a frame that holds its details.
	bodyMember string
	// kindByType lists the types of frame that matter.
	kindByType map[string]eventKind
	// chatter lists the other types that are known, and say nothing of tasks that those do not. An entry that
	// ends in a dot stands for every type that starts with it.
	chatter []string
	// parseBody fills in an event from a frame that is not chatter. It may correct the event's kind.
	parseBody func(e *event, frame wire.Object)
	// storedFields lists the fields that may be stored.
	storedFields func() wire.Fields
	// noticeTextPath leads to the text of a notice, which is stored besides those fields.
	noticeTextPath []string
}

// Dialect returns the protocol's dialect. If selector is not nil, the dialect uses it instead of making
// new ones, and so is good for recording only one input.
func (p *Protocol) Dialect(selector *Selector) *source.Dialect {
	return &source.Dialect{
		Name:      p.name,
		Source:    tasklog.SourceOpencode,
		Revision:  1,
		Recognize: p.recognize,
		Hint:      hint,
		NewSelector: func() source.Selector {
			if selector != nil {
				return selector
			}
			return p.NewSelector("")
		},
		FrameID: frameID,
		Read: func(_ source.Memo, task string, frame wire.Object) source.Facts {
			return read(task, p.parse(frame), frame.Object(annotationsMember))
		},
	}
}

func (p *Protocol) recognize(frame wire.Object) bool {
	frame = unwrap(frame)
	matters := p.kindByType[frame.Text("type")] != irrelevant
	return matters && frame.Has(p.bodyMember) && p.parse(frame).session != ""
}

// kindOf returns the kind of event that a type of frame stands for.
func (p *Protocol) kindOf(frameType string) eventKind {
	if kind := p.kindByType[frameType]; kind != irrelevant {
		return kind
	}
	if frameType == checkType {
		return taskChecked
	}
	isChatter := slices.ContainsFunc(p.chatter, func(entry string) bool {
		return frameType == entry || (strings.HasSuffix(entry, ".") && strings.HasPrefix(frameType, entry))
	})
	if isChatter || frameType == "" {
		return irrelevant
	}
	return unknownEvent
}

// parse returns the event that a frame without an envelope stands for. It never returns nil.
func (p *Protocol) parse(frame wire.Object) *event {
	e := &event{kind: p.kindOf(frame.Text("type")), synthesized: frame.Has(synthesizedMember)}
	switch e.kind {
	case irrelevant:
	case taskChecked:
		parseCheck(e, frame)
	default:
		p.parseBody(e, frame)
	}
	if e.kind == unknownEvent || e.kind == unknownNotice {
		e.unfamiliar = true
	}
	return e
}

// unwrap takes off the envelope in which version 1 sends the events of all folders, if there is one.
func unwrap(frame wire.Object) wire.Object {
	if isEnvelope(frame) {
		return frame.Object("payload")
	}
	return frame
}

func isEnvelope(frame wire.Object) bool { return !frame.Has("type") }

const (
	// eventIDPrefix starts the id of an event. Early releases of version 1 give their events none.
	eventIDPrefix = "evt_"
	// SynthesizedIDPrefix starts the id that a follower gives a frame of its own.
	SynthesizedIDPrefix = "found_"
)

// frameID returns the id of a frame without an envelope, or "". Only the two known forms are sure to be unique:
// any other, such as a proxy's count, may come again in the next stream.
func frameID(frame wire.Object) string {
	id := frame.Text("id")
	if strings.HasPrefix(id, eventIDPrefix) || strings.HasPrefix(id, SynthesizedIDPrefix) {
		return id
	}
	return ""
}

// isEvent reports whether a frame without an envelope is an event of either version, whatever it is about.
func isEvent(frame wire.Object) bool {
	return strings.HasPrefix(frame.Text("id"), eventIDPrefix) || frame.Text("type") == "server.connected"
}

// hint explains why an output of opencode that has no usable frames cannot be recorded.
func hint(frame wire.Object) string {
	const instead = "; record opencode with `tasklog follow opencode`, or save its server's event stream " +
		"(GET /api/event, or /global/event in version 1) and ingest that"
	switch {
	case isRunOutput(frame):
		return "this is what `opencode run --format json` prints, which has no starts, subagents or notices of endings" + instead
	case isExport(frame):
		return "this is an export of an opencode session, which leaves out its subagents and undelivered notices" + instead
	case isEvent(unwrap(frame)):
		return "this is opencode's event stream, but no session, turn or task began while it was saved, and it replays nothing"
	default:
		return ""
	}
}

func isRunOutput(frame wire.Object) bool {
	hasSessionAndTime := strings.HasPrefix(frame.Text("sessionID"), "ses_") && frame.Has("timestamp")
	return hasSessionAndTime && (frame.Has("part") || frame.Has("error"))
}

func isExport(frame wire.Object) bool {
	return strings.HasPrefix(frame.Object("info").Text("id"), "ses_") && frame.IsArray("messages")
}

// Head is what a follower must know of a frame before it passes the frame to the selector.
type Head struct {
	// Wanted is false if the selector has no use for the frame. It is also false for a frame in the form
	// of a synthesized one, which only the follower itself may add.
	Wanted bool
	// RequiredSession is a session that the selector must know for the frame to go to the right run, or "".
	RequiredSession string
	At              time.Time
	// SeqSession and Seq are set for the events that the server stores. It numbers those for each session:
	// SeqSession is the session and Seq the number. A jump in Seq shows that the stream has lost events.
	SeqSession string
	Seq        int64
}

// Head reads the head of a frame, which need not be valid JSON. It is safe for concurrent use.
func (p *Protocol) Head(line []byte) Head {
	frame := unwrap(wire.Split(line))
	e := p.parse(frame)
	isOwnFrame := e.kind == taskChecked || e.synthesized
	head := Head{Wanted: e.kind != irrelevant && !isOwnFrame, RequiredSession: e.session, At: e.latestTime()}
	switch e.kind {
	case sessionCreated:
		head.RequiredSession = e.parent
	case unknownEvent, unknownNotice: // Such an event matters only to the tasks that are known already.
		head.RequiredSession = ""
	}
	durable := frame.Object("durable")
	if seq := durable.Count("seq"); seq != nil {
		head.SeqSession = durable.Text("aggregateID")
		head.Seq = *seq
		head.At = frame.Time("created")
	}
	return head
}
