package opencode

import (
	"cmp"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// eventKind is what an event is about.
type eventKind int

const (
	irrelevant eventKind = iota

	sessionCreated
	// userMessage says that a message is the user's. Version 1 sends that apart from the message's text.
	userMessage
	// prompted is the text of a prompt.
	prompted
	// stepBegan is the start of one request to the model.
	stepBegan
	tokensUsed
	sessionBusy
	// sessionInterrupted says that the session's turn was cut short, and may be resumed.
	sessionInterrupted
	// sessionAborted says that the session's turn was cut short for good. No notice follows.
	sessionAborted
	// turnFailed gives the error of a request to the model. The session may still go on.
	turnFailed

	// callNamed gives the tool of a call whose input is not complete yet.
	callNamed
	callBegan
	callProgressed
	callReturned
	callFailed

	shellBegan
	shellExited
	// requestAsked is a question to the user or a request for permission, and requestAnswered its answer or refusal.
	requestAsked
	requestAnswered
	noticeQueued
	noticeDelivered

	// unknownEvent is of a type, or about a part of a message, that this release does not know.
	unknownEvent
	// unknownNotice is a text that opencode itself gives the model, and that is not a notice of a known form.
	unknownNotice

	// taskChecked is a [Check].
	taskChecked
	// partUpdated is a change to any part of a message in version 1. The parser replaces it with another kind.
	partUpdated
)

// event is a frame in terms that both protocols share. What the frame does not say is zero.
type event struct {
	kind eventKind
	at   time.Time
	// synthesized is true for a frame that was made from the server's answer to a request.
	synthesized bool
	// unfamiliar is true if the frame has a type, a status word or a report that this release does not understand.
	unfamiliar bool

	// session is the session in which the event happened. The next fields describe it.
	session, parent        string
	folder, version, model string
	// tokens is what the session has spent so far.
	tokens *tasklog.Spent

	// message and call are the ids of a message and of a tool call in it.
	message, call string
	tool          string
	input         wire.Object
	// repeatsCall is true for a frame that repeats all that is known of its call, as those of version 1 do.
	repeatsCall bool
	// began and ended are the times of the call or the message, which may be long before the event.
	began, ended time.Time
	// yielded is true if the call's work goes on in the background.
	yielded bool
	// saysBackground is true if the call reports work in the background, whether or not that can be followed.
	saysBackground bool
	// job and child are the ids of the job and of the subagent's session that a call or a notice is about.
	job, child string
	outputFile string
	outcome    outcome

	// request is the id of a question or a request for permission, and notice that of a notice.
	request, notice string
	isQuestion      bool
	// delivered is true for a notice that is in the conversation as soon as it is seen.
	delivered bool

	check Check

	// The selector sets these from earlier events, and stores them as annotations.

	// failure is the error of a subagent that the event calls completed.
	failure string
	// prompt is what the subagent whose life the event starts is asked.
	prompt string
	// callerResumed is true if the end of a call also ends the wait of the subagent that made it.
	callerResumed bool
}

// callKey identifies the event's call within its session, or is "" if there is no call. It includes the
// message, because the model's provider makes up call ids and may repeat them.
func (e *event) callKey() string {
	if e.call == "" {
		return ""
	}
	return e.message + "-" + e.call
}

// endsCall reports whether the event is the result or the failure of a call.
func (e *event) endsCall() bool { return e.kind == callReturned || e.kind == callFailed }

// reportsWork reports whether the event is of a call that says that it has a job or a session of its own.
// A job counts only at the call's end, because a tool may name one before it yields.
func (e *event) reportsWork() bool {
	hasChild := e.child != "" && e.child != e.session
	hasJob := (e.job != "" || e.saysBackground) && e.kind != callProgressed
	return e.call != "" && (hasChild || hasJob)
}

// latestTime returns the time of the event or, if it has none, the latest of what it is about. It may be zero.
func (e *event) latestTime() time.Time { return cmp.Or(e.at, e.ended, e.began) }

// resentAfter is the age at which a part of a message counts as sent again. Version 1 sends old parts
// again when it compacts a session, and under new ids when it forks one.
const resentAfter = time.Minute

// isResent reports whether the event was sent long after the thing that it is about happened. The clock stands
// in for the time of an event that has none.
func (e *event) isResent(happened, clock time.Time) bool {
	return !e.synthesized && !happened.IsZero() && cmp.Or(e.at, clock).Sub(happened) > resentAfter
}

// outcome is how a call, a job or a subagent ended.
type outcome struct {
	status tasklog.Status
	// nativeStatus is opencode's own word.
	nativeStatus   string
	exitCode       *int
	summary, error string
	// fromText is true if the status was read from text, which redaction may remove.
	fromText bool
}

// isUnknown reports whether opencode gave a word for the end that this release does not know.
func (o outcome) isUnknown() bool { return o.status == tasklog.StatusEnded }

// noticeOutcome returns the outcome for the state that a notice gives, and the text that goes with it.
func noticeOutcome(state, text string) outcome {
	switch state {
	case "completed":
		return outcome{status: tasklog.StatusCompleted, nativeStatus: state, summary: text}
	case "error":
		return outcome{status: tasklog.StatusFailed, nativeStatus: state, error: text}
	case "cancelled":
		return outcome{status: tasklog.StatusStopped, nativeStatus: state, summary: text}
	default:
		return outcome{status: tasklog.StatusEnded, nativeStatus: state, summary: text}
	}
}

// kindOfTool returns the kind of task that a call of a tool is, or "" if the tool is unknown.
func kindOfTool(tool string) tasklog.Kind {
	switch tool {
	case "":
		return ""
	case "shell", "bash":
		return tasklog.KindShell
	case "subagent", "task":
		return tasklog.KindAgent
	default:
		return tasklog.KindTool
	}
}

// exitCodeOf returns the member "exit" of an object, or nil.
func exitCodeOf(object wire.Object) *int {
	if code := object.Int("exit"); code != nil {
		return new(int(*code))
	}
	return nil
}

// readTokens returns the figures in one report of usage, or nil if it has none. opencode counts the cache apart
// from input, and reasoning apart from output.
func readTokens(tokens wire.Object) *tasklog.Spent {
	cached := tokens.Object("cache")
	first := cmp.Or(tokens.Count("input"), tokens.Count("output"), tokens.Count("reasoning"), cached.Count("read"), cached.Count("write"))
	if first == nil {
		return nil
	}
	return &tasklog.Spent{
		Input:      tokens.CountOrZero("input"),
		Output:     tokens.CountOrZero("output") + tokens.CountOrZero("reasoning"),
		CacheRead:  cached.CountOrZero("read"),
		CacheWrite: cached.CountOrZero("write"),
	}
}
