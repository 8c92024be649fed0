package opencode

import (
	"cmp"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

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

// totalTokens adds up the kinds of token in one report of usage. It is nil if there are none.
func totalTokens(tokens wire.Object) (total *int64) {
	cache := tokens.Object("cache")
	for _, n := range []*int64{tokens.Count("input"), tokens.Count("output"), tokens.Count("reasoning"), cache.Count("read"), cache.Count("write")} {
		if n != nil {
			total = cmp.Or(total, new(int64))
			*total += *n
		}
	}
	return total
}
