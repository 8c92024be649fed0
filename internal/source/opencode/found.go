package opencode

import (
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// The stream replays nothing, but the server can be asked what it holds. This file turns its answers
// into the frames that it would have sent, so that one selector and one reader serve for both.

// foundMember marks such a frame.
const foundMember = "found"

func (p *Protocol) found(name string, at time.Time, body wire.Object) wire.Object {
	return object("created", millis(at), "type", wire.Quote(name), foundMember, "true", p.body, body.JSON())
}

// Head is what a follower must know of a line of the stream before it is selected.
type Head struct {
	// Wanted is false if the selector has no use for the line.
	Wanted bool
	// Needs is a session that the selector must know for the line to go to the right run.
	Needs string
	At    time.Time
	// Counted is the session among whose stored events this one has the number Seq.
	Counted string
	Seq     int64
}

// Head reads the head of a frame, which need not be valid JSON. It is safe for concurrent use.
func (p *Protocol) Head(frame []byte) Head {
	top := unwrap(wire.Split(frame))
	e := p.event(top)
	head := Head{Wanted: e.kind != irrelevant && e.kind != taskChecked && !e.found, Needs: e.session, At: e.at}
	if e.kind == sessionBegan {
		head.Needs = e.parent
	}
	if durable := top.Object("durable"); durable.Count("seq") != nil {
		head.Counted, head.Seq, head.At = durable.Text("aggregateID"), *durable.Count("seq"), top.Time("created")
	}
	return head
}

// Session is what the server holds of a session.
type Session struct{ ID, Parent, Folder, Version string }

// ParseSession reads a session as either version lists it.
func ParseSession(info wire.Object) Session {
	folder := cmp.Or(info.Text("directory"), info.Object("location").Text("directory"))
	return Session{info.Text("id"), info.Text("parentID"), folder, info.Text("version")}
}

// SessionFrame returns the frame that would have told of a session.
func (p *Protocol) SessionFrame(s Session) wire.Object {
	body := object("parentID", wire.Quote(s.Parent), "version", wire.Quote(s.Version))
	folder := object("directory", wire.Quote(s.Folder))
	if p.name == v1Name {
		body = object("info", append(body, folder...).With("id", wire.Quote(s.ID)).JSON())
	} else {
		body = body.With("sessionID", wire.Quote(s.ID)).With("location", folder.JSON())
	}
	return p.found("session.created", time.Time{}, body)
}

// PermissionFrame returns the frame that would have told of an open request for permission.
func (p *Protocol) PermissionFrame(request wire.Object, now time.Time) (frame wire.Object, session, life string) {
	frame = p.found("permission.asked", now, request)
	e := p.event(frame)
	return frame, e.session, e.callKey()
}

// Entry is a call, a notice or an abort in a session's history.
type Entry struct {
	// Life names a call, and is empty for anything else.
	Life string
	Kind tasklog.Kind
	// Job and Child are the shell or job, and the subagent's session, if it has one.
	Job, Child string
	// Label is a shell's command, or a subagent's description.
	Label string
	// Changed is when it began or, if later, returned.
	Changed time.Time
	// Pending marks a call that has not returned, and Yielded one that left a task at work.
	Pending, Yielded bool
	// Abort marks the end of a turn that was cut short for good.
	Abort bool
	// Frames are those that would have told of it.
	Frames []wire.Object

	// ids is how version 2's frames name the call.
	ids wire.Object
}

func (p *Protocol) entry(frames ...wire.Object) (entry Entry) {
	for _, frame := range frames {
		// An entry holds on to no more than could be stored, because messages hold whole conversations.
		e := p.event(frame)
		entry.Frames = append(entry.Frames, wire.Split([]byte(p.cut(e, frame).JSON())))
		entry.Life, entry.Kind = cmp.Or(entry.Life, e.callKey()), cmp.Or(entry.Kind, kindOf(e.tool))
		entry.Job, entry.Child = cmp.Or(entry.Job, e.job), cmp.Or(entry.Child, e.child, e.input.Text("sessionID"))
		entry.Label = cmp.Or(entry.Label, e.input.Text("command"), e.input.Text("description"))
		entry.Changed, entry.Yielded, entry.Abort = cmp.Or(e.at, entry.Changed), e.background, e.kind == sessionAborted
		entry.Pending = (e.kind == callNamed || e.kind == callBegan) && !e.background
	}
	return entry
}

// HistoryV1 returns what matters of one of a session's messages.
func HistoryV1(session string, message wire.Object) (entries []Entry) {
	info := message.Object("info")
	id, written := wire.Quote(session), info.Object("time")
	for part := range message.Objects("parts") {
		times := part.Object("state").Object("time")
		at := cmp.Or(times.Time("end"), times.Time("start"), written.Time("created"))
		frame := V1.found("message.part.updated", at, object("sessionID", id, "part", part.JSON()))
		if kind := V1.event(frame).kind; kind != irrelevant && kind != prompted {
			entries = append(entries, V1.entry(frame))
		}
	}
	if failure := info.Object("error"); failure.Text("name") == abortedError {
		at := cmp.Or(written.Time("completed"), written.Time("created"))
		entries = append(entries, V1.entry(V1.found("session.error", at, object("sessionID", id, "error", failure.JSON()))))
	}
	return entries
}

// HistoryV2 returns what matters of one of a session's messages, or of an item in its inbox.
func HistoryV2(session string, message wire.Object) (entries []Entry) {
	id, at := object("sessionID", wire.Quote(session)), message.Object("time").Time("created")
	if message.Text("type") == "synthetic" {
		id = id.With("inboxID", wire.Quote(message.Text("id")))
		item := object("type", `"synthetic"`, "payload", cmp.Or(message.Raw("payload"), message.JSON()))
		frames := []wire.Object{V2.found("session.inbox.enqueued", at, id.With("item", item.JSON()))}
		if V2.event(frames[0]).kind != noticeQueued {
			return nil
		}
		if !message.Has("payload") { // it has left the inbox
			frames = append(frames, V2.found("session.inbox.delivered", at, id))
		}
		return []Entry{V2.entry(frames...)}
	}
	for call := range message.Objects("content") {
		if call.Text("type") != "tool" {
			continue
		}
		ids := id.With("assistantMessageID", wire.Quote(message.Text("id"))).With("id", wire.Quote(call.Text("id")))
		state, times := call.Object("state"), call.Object("time")
		frame := func(name, when string, rest wire.Object) wire.Object {
			return V2.found("session.tool."+name, cmp.Or(times.Time(when), at), append(rest, ids...))
		}
		frames := []wire.Object{frame("input.started", "created", call.Pick("name"))}
		if state.Object("input") != nil && times.Has("ran") {
			frames = append(frames, frame("called", "ran", state.Pick("input")))
		}
		switch state.Text("status") {
		case "running":
			frames = append(frames, frame("progress", "ran", state.Pick("metadata")))
		case "completed":
			frames = append(frames, frame("success", "completed", state.Pick("metadata")))
		case "error":
			frames = append(frames, frame("failed", "completed", state.Pick("metadata", "error")))
		}
		entry := V2.entry(frames...)
		entry.Pending, entry.ids = entry.Pending || state.Text("status") == "running", ids
		entries = append(entries, entry)
	}
	return entries
}

// Link gives a call the shell or the subagent that was found to be its own. Version 2 stores
// those only once the call has returned.
func (e *Entry) Link(job, child string) {
	if e.ids == nil || job == "" && child == "" {
		return
	}
	e.Job, e.Child = job, child
	progress := V2.found("session.tool.progress", time.Time{}, e.ids.With("metadata", object("shellID", wire.Quote(job), "sessionID", wire.Quote(child)).JSON()))
	e.Frames = slices.Insert(e.Frames, min(len(e.Frames), 2), progress)
}

// ShellFrame returns the frame that would have told of a shell that version 2 lists.
func ShellFrame(info wire.Object) wire.Object {
	return V2.found("shell.created", info.Object("time").Time("started"), object("info", info.JSON()))
}
