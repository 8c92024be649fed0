package opencode

import (
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Entry is a call, a notice, an abort or a failure in a session's history, which the server holds as messages.
type Entry struct {
	// Life identifies a call as [Task.Life] does, and is empty for anything else.
	Life string
	Kind tasklog.Kind
	// Job and Child are the ids of the job and of the subagent's session, if the entry has them.
	Job, Child string
	// Label is a shell's command, or a subagent's description.
	Label string
	// Changed is the latest time in the entry: for a call, when it returned or else when it began.
	Changed time.Time
	// Pending is true for a call that has not returned, and Yielded for one that left a task at work.
	Pending, Yielded bool
	// Abort is true for the end of a turn that was cut short for good, and Failure for an error of the model.
	Abort, Failure bool
	// Frames holds the synthesized frames for the entry, in order.
	Frames []wire.Object

	// callIDs holds the members by which the frames of version 2 name the call. Otherwise it is nil.
	callIDs wire.Object
}

// newEntry returns the entry that consists of these frames.
func (p *Protocol) newEntry(frames ...wire.Object) Entry {
	var entry Entry
	for _, frame := range frames {
		e := p.parse(frame)
		// The entry holds a copy of just what could be stored, because messages hold whole conversations.
		cut := wire.Split([]byte(p.cut(e, frame).JSON()))
		entry.Frames = append(entry.Frames, cut)

		// For these fields, the first frame that has a value gives it.
		entry.Life = cmp.Or(entry.Life, e.callKey())
		entry.Kind = cmp.Or(entry.Kind, kindOfTool(e.tool))
		entry.Job = cmp.Or(entry.Job, e.job)
		entry.Child = cmp.Or(entry.Child, e.child, e.input.Text("sessionID"))
		entry.Label = cmp.Or(entry.Label, e.input.Text("command"), e.input.Text("description"))

		// For these, the last frame does.
		entry.Changed = cmp.Or(e.at, entry.Changed)
		entry.Yielded = e.yielded
		entry.Abort = e.kind == sessionAborted
		entry.Failure = e.kind == turnFailed
		entry.Pending = (e.kind == callNamed || e.kind == callBegan) && !e.yielded
	}
	return entry
}

// HistoryV1 returns the entries in one message of a session of version 1.
func HistoryV1(session string, message wire.Object) []Entry {
	info := message.Object("info")
	messageTimes := info.Object("time")
	sessionID := wire.Quote(session)

	var entries []Entry
	for part := range message.Objects("parts") {
		partTimes := part.Object("state").Object("time")
		at := cmp.Or(partTimes.Time("end"), partTimes.Time("start"), messageTimes.Time("created"))
		frame := V1.synthesize("message.part.updated", at, objectOf("sessionID", sessionID, "part", part.JSON()))
		if e := V1.parse(frame); e.call != "" || e.kind == noticeQueued {
			entries = append(entries, V1.newEntry(frame))
		}
	}
	if failure := info.Object("error"); failure != nil {
		at := cmp.Or(messageTimes.Time("completed"), messageTimes.Time("created"))
		frame := V1.synthesize("session.error", at, objectOf("sessionID", sessionID, "error", failure.JSON()))
		entries = append(entries, V1.newEntry(frame))
	}
	return entries
}

// HistoryV2 returns the entries in one message of a session of version 2, or in one item of its inbox.
func HistoryV2(session string, message wire.Object) []Entry {
	sessionIDs := objectOf("sessionID", wire.Quote(session))
	created := message.Object("time").Time("created")
	if message.Text("type") == "synthetic" {
		return noticeEntriesV2(sessionIDs, message, created)
	}
	var entries []Entry
	for part := range message.Objects("content") {
		if part.Text("type") != "tool" {
			continue
		}
		callIDs := sessionIDs.
			With("assistantMessageID", wire.Quote(message.Text("id"))).
			With("id", wire.Quote(part.Text("id")))
		entries = append(entries, callEntryV2(callIDs, part, created))
	}
	failed := V2.synthesize("session.execution.failed", created, append(message.Pick("error"), sessionIDs...))
	if message.Has("error") && V2.parse(failed).kind == turnFailed {
		entries = append(entries, V2.newEntry(failed))
	}
	return entries
}

// noticeEntriesV2 returns the one entry for a message that opencode itself wrote, or none if it is not a
// notice. The members of sessionIDs name the session.
func noticeEntriesV2(sessionIDs, message wire.Object, created time.Time) []Entry {
	ids := sessionIDs.With("inboxID", wire.Quote(message.Text("id")))
	// An item of the inbox has a payload. Once it is delivered, the message itself has those members.
	item := objectOf("type", `"synthetic"`, "payload", cmp.Or(message.Raw("payload"), message.JSON()))
	queued := V2.synthesize("session.inbox.enqueued", created, ids.With("item", item.JSON()))
	if V2.parse(queued).kind != noticeQueued {
		return nil
	}
	if message.Has("payload") {
		return []Entry{V2.newEntry(queued)}
	}
	delivered := V2.synthesize("session.inbox.delivered", created, ids)
	return []Entry{V2.newEntry(queued, delivered)}
}

// callEntryV2 returns the entry for a call, with a frame for each stage that the call has reached.
// A stage without a time of its own gets that of the message.
func callEntryV2(callIDs, call wire.Object, messageTime time.Time) Entry {
	state := call.Object("state")
	times := call.Object("time")
	stageFrame := func(stage, timeMember string, details wire.Object) wire.Object {
		at := cmp.Or(times.Time(timeMember), messageTime)
		return V2.synthesize("session.tool."+stage, at, append(details, callIDs...))
	}

	frames := []wire.Object{stageFrame("input.started", "created", call.Pick("name"))}
	if state.Object("input") != nil && times.Has("ran") {
		frames = append(frames, stageFrame("called", "ran", state.Pick("input")))
	}
	status := state.Text("status")
	switch status {
	case "running":
		frames = append(frames, stageFrame("progress", "ran", state.Pick("metadata")))
	case "completed":
		frames = append(frames, stageFrame("success", "completed", state.Pick("metadata")))
	case "error":
		frames = append(frames, stageFrame("failed", "completed", state.Pick("metadata", "error")))
	}

	entry := V2.newEntry(frames...)
	entry.callIDs = callIDs
	if status == "running" {
		entry.Pending = true
	}
	return entry
}

// Link gives a call of version 2 the shell or the subagent that the follower found to be its own, because
// the server stores those only once the call has returned. It does nothing to any other entry.
func (e *Entry) Link(job, child string) {
	if e.callIDs == nil || (job == "" && child == "") {
		return
	}
	e.Job = job
	e.Child = child
	metadata := objectOf("shellID", wire.Quote(job), "sessionID", wire.Quote(child))
	progress := V2.synthesize("session.tool.progress", time.Time{}, e.callIDs.With("metadata", metadata.JSON()))
	// The progress follows the frames that name the call and begin it.
	const framesBefore = 2
	e.Frames = slices.Insert(e.Frames, min(len(e.Frames), framesBefore), progress)
}
