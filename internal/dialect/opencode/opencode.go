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
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/dialect"
	"github.com/tasklog-dev/tasklog/internal/wire"
)

// Dialects lists its wire formats.
var Dialects = []*dialect.Dialect{V2.Dialect(nil), V1.Dialect(nil)}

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
func (p *Protocol) Dialect(selector *Selector) *dialect.Dialect {
	return &dialect.Dialect{
		Name:   p.name,
		Source: tasklog.SourceOpencode,
		Recognize: func(frame wire.Object) bool {
			frame = unwrap(frame)
			return strings.HasPrefix(frame.Text("id"), "evt_") && frame.Has(p.body) && p.event(frame).session != ""
		},
		Advise: advise,
		NewSelector: func() dialect.Selector {
			if selector != nil {
				return selector
			}
			return p.NewSelector("")
		},
		FrameID: func(frame wire.Object) string { return frame.Text("id") },
		Read: func(_ dialect.Memo, task string, frame wire.Object) dialect.Facts {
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

// kind is what an event is about.
type kind int

const (
	irrelevant kind = iota
	sessionBegan
	userMessage // version 1 tells whose a message is apart from its text
	prompted
	stepBegan
	tokensUsed
	sessionBusy
	sessionInterrupted // its turn was cut short, and may be resumed
	sessionAborted     // for good, and no notice follows
	callNamed
	callBegan
	callProgressed
	callReturned
	callFailed
	shellBegan
	shellExited
	permissionAsked
	permissionAnswered
	noticeQueued
	noticeDelivered
	taskChecked
	partUpdated // the parser tells what of
)

// event is a frame in terms that both protocols share. What the frame does not say is zero.
type event struct {
	kind kind
	at   time.Time
	// found marks a frame that was made from an answer to a request, and not sent as an event.
	found bool

	session, parent, folder, version, model string
	tokens                                  *int64

	message, call, tool string
	// whole marks a frame that repeats all that is known of its call.
	whole          bool
	input          wire.Object
	began, ended   time.Time
	background     bool
	job, child     string
	file           string
	request, inbox string
	// delivered marks a notice that is in the conversation as soon as it is seen.
	delivered bool
	outcome   outcome
	check     Check
}

// outcome is how a call, a shell or a job ended.
type outcome struct {
	status tasklog.Status
	// word is opencode's own.
	word           string
	exit           *int
	summary, error string
	// worded marks a status that was read from text.
	worded bool
}

func (p *Protocol) event(frame wire.Object) *event {
	e := &event{kind: p.kinds[frame.Text("type")], found: frame.Has(foundMember)}
	if e.kind != irrelevant {
		p.parse(e, frame)
	} else if frame.Text("type") == checkType {
		parseCheck(e, frame)
	}
	return e
}

// callKey names a call in its session. The model's provider makes up call ids, so they may repeat.
func (e *event) callKey() string {
	if e.call == "" {
		return ""
	}
	return e.message + "-" + e.call
}

// kindOf returns the kind of task that a call of a tool is.
func kindOf(tool string) tasklog.Kind {
	switch tool {
	case "shell", "bash":
		return tasklog.KindShell
	case "subagent", "task":
		return tasklog.KindAgent
	case "":
		return ""
	}
	return tasklog.KindTool
}

// noticeOutcome reads the state that a notice gives, and the text that goes with it.
func noticeOutcome(state, text string) outcome {
	switch state {
	case "completed":
		return outcome{status: tasklog.StatusCompleted, word: state, summary: text}
	case "error":
		return outcome{status: tasklog.StatusFailed, word: state, error: text}
	case "cancelled":
		return outcome{status: tasklog.StatusStopped, word: state, summary: text}
	}
	return outcome{status: tasklog.StatusEnded, word: state, summary: text}
}

func exitCode(o wire.Object) *int {
	if code := o.Int("exit"); code != nil {
		return new(int(*code))
	}
	return nil
}

// totalTokens adds up the kinds of token in one report of usage.
func totalTokens(tokens wire.Object) (total *int64) {
	cache := tokens.Object("cache")
	for _, n := range []*int64{tokens.Count("input"), tokens.Count("output"), tokens.Count("reasoning"), cache.Count("read"), cache.Count("write")} {
		if n != nil && total != nil {
			*n += *total
		}
		if n != nil {
			total = n
		}
	}
	return total
}
