package opencode

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

const v1Name = "opencode-v1"

// V1 is the stream of GET /global/event, or of GET /event for one folder.
var V1 = &Protocol{
	name:       v1Name,
	bodyMember: "properties",
	kindByType: map[string]eventKind{
		"session.created":      sessionCreated,
		"session.updated":      tokensUsed,
		"session.status":       sessionBusy,
		"session.error":        sessionAborted,
		"message.updated":      userMessage,
		"message.part.updated": partUpdated,
		permissionType:         requestAsked,
		"permission.replied":   requestAnswered,
		"question.asked":       requestAsked,
		"question.replied":     requestAnswered,
		"question.rejected":    requestAnswered,
	},
	chatter: []string{
		"message.part.delta", "message.part.removed", "message.removed", "sync", "session.next.",
		"session.idle", "session.diff", "session.compacted", "session.deleted",
		"server.", "todo.", "command.", "file.", "lsp.", "pty.", "tui.",
		"plugin.", "catalog.", "integration.", "project.", "reference.",
	},
	parseBody: parseV1,
	storedFields: lazyFields(`id created type found properties(
		sessionID time
		info(id parentID version directory role modelID providerID tokens cost time(created) error(name data(message)))
		status(type) error(name data(message)) id permission tool requestID reply
		part(id sessionID messageID type synthetic tool callID state(
			status error time
			input(command description subagent_type background timeout task_id)
			metadata(sessionId jobId background model exit interrupted))))`),
	noticeTextPath: []string{"properties", "part", "text"},
}

// abortedError names the error of a session whose turn was aborted.
const abortedError = "MessageAbortedError"

func parseV1(e *event, frame wire.Object) {
	body := frame.Object("properties")
	info := body.Object("info")
	e.at = cmp.Or(body.Time("time"), frame.Time("created"))
	e.session = cmp.Or(body.Text("sessionID"), info.Text("sessionID"))
	switch e.kind {
	case sessionCreated:
		e.at = cmp.Or(e.at, info.Object("time").Time("created"))
		e.session = info.Text("id")
		e.parent = info.Text("parentID")
		e.version = info.Text("version")
		e.folder = info.Text("directory")
	case tokensUsed:
		e.session = info.Text("id")
		e.tokens = readTokens(info.Object("tokens"))
	case sessionBusy:
		switch body.Object("status").Text("type") {
		case "busy", "retry":
		case "idle":
			e.kind = irrelevant
		default:
			e.unfamiliar = true
		}
	case sessionAborted:
		parseErrorV1(e, body.Object("error"))
	case userMessage:
		e.message = info.Text("id")
		e.began = info.Object("time").Time("created")
		if info.Text("role") != "user" {
			e.kind = stepBegan
			e.model = info.Text("modelID")
		}
		if failure := info.Object("error"); failure != nil && failure.Text("name") != abortedError {
			parseErrorV1(e, failure)
		}
	case partUpdated:
		parsePartV1(e, body.Object("part"))
	case requestAsked:
		tool := body.Object("tool")
		e.request = body.Text("id")
		e.message = tool.Text("messageID")
		e.call = tool.Text("callID")
		e.isQuestion = frame.Text("type") != permissionType
	case requestAnswered:
		e.request = body.Text("requestID")
	}
}

// parseErrorV1 parses the error of a session. Only an abort ends it: after any other error the session goes
// on, or its caller is informed.
func parseErrorV1(e *event, failure wire.Object) {
	name := failure.Text("name")
	if name == abortedError {
		e.outcome = outcome{status: tasklog.StatusStopped, nativeStatus: name}
		return
	}
	e.kind = turnFailed
	e.outcome.error = cmp.Or(failure.Object("data").Text("message"), name)
}

// parsePartV1 parses a part of a message, which may be a call, a prompt, a notice, irrelevant or unknown.
func parsePartV1(e *event, part wire.Object) {
	e.kind = irrelevant
	e.session = cmp.Or(e.session, part.Text("sessionID"))
	e.message = part.Text("messageID")
	switch part.Text("type") {
	case "tool":
		e.call = part.Text("callID")
		e.tool = part.Text("tool")
		parseCallV1(e, part.Object("state"))
	case "text":
		if part.True("synthetic") {
			parseNoticeV1(e, part)
		} else {
			e.kind = prompted
		}
	case "step-start", "step-finish", "reasoning", "file", "patch", "snapshot", "agent", "subtask", "retry", "compaction":
	default:
		e.kind = unknownEvent
	}
}

// noticePattern captures the subagent's session, its state and its report from the text of a notice, which
// has no metadata. It skips the summary before the report, which repeats the description unescaped.
var noticePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^<task id="(ses_\w+)" state="(\w+)">(?:.*?<task_(?:result|error)>(.*)</task_(?:result|error)>)?`)
})

// sessionIDPattern matches the id of a session in a text.
var sessionIDPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bses_\w+`) })

// parseNoticeV1 parses a text that opencode itself wrote, which may be the notice of a subagent's end.
func parseNoticeV1(e *event, part wire.Object) {
	text := part.Text("text")
	match := noticePattern().FindStringSubmatch(text)
	if match == nil {
		e.kind = unknownNotice
		e.child = sessionIDPattern().FindString(text)
		return
	}
	child, state, report := match[1], match[2], match[3]
	if state == "running" {
		return
	}
	e.kind = noticeQueued
	e.notice = part.Text("id")
	e.delivered = true // Version 1 has no inbox.
	e.tool = "task"
	e.child = strings.Clone(child) // The id is kept for long, and must not pin the whole text.
	e.outcome = noticeOutcome(state, strings.TrimSpace(report))
	e.outcome.fromText = true
	e.unfamiliar = e.outcome.isUnknown()
}

// parseCallV1 parses the state of a call.
func parseCallV1(e *event, state wire.Object) {
	metadata := state.Object("metadata")
	times := state.Object("time")
	status := state.Text("status")
	e.repeatsCall = status != "pending"
	e.input = state.Object("input")
	e.began = times.Time("start")
	e.ended = times.Time("end")
	e.child = metadata.Text("sessionId")
	e.yielded = metadata.True("background") && e.child != ""
	e.saysBackground = metadata.True("background") || metadata.Has("jobId")
	e.outcome.nativeStatus = status

	switch status {
	case "pending":
		e.kind = callNamed
	case "running":
		e.kind = callBegan
	case "completed":
		e.kind = callReturned
		e.outcome.status = tasklog.StatusCompleted
		e.outcome.exitCode = exitCodeOf(metadata)
		e.unfamiliar = e.saysBackground && e.child == ""
		if metadata.Raw("exit") == "null" { // The shell was aborted, or it timed out.
			e.outcome.status = tasklog.StatusStopped
		}
	case "error":
		e.kind = callFailed
		e.yielded = false
		e.outcome.status = tasklog.StatusFailed
		e.outcome.error = state.Text("error")
		if metadata.True("interrupted") || isStopErrorV1(e.outcome.error) {
			e.outcome.status = tasklog.StatusStopped
			e.outcome.fromText = true
		}
	default:
		e.kind = unknownEvent
	}
}

// isStopErrorV1 reports whether the error of a call says that somebody stopped or refused it.
func isStopErrorV1(message string) bool {
	message = strings.TrimPrefix(message, "Error: ") // Early releases put this before every error.
	return message == "Task cancelled" ||
		message == "Tool execution aborted" ||
		message == "The user dismissed this question" ||
		strings.HasPrefix(message, "The user rejected permission")
}

// timeInID returns the time of an event that has none, given a recent time. An event's id starts with the
// low 36 bits of the clock in milliseconds, and the recent time supplies the rest. The result is zero
// unless it lies between a minute before that time and about a week after it.
func timeInID(id string, recent time.Time) time.Time {
	const (
		hexDigits = 9
		lowBits   = 1<<(4*hexDigits) - 1
		window    = 7 * 24 * time.Hour
	)
	digits, isEventID := strings.CutPrefix(id, eventIDPrefix)
	lowMillis, err := strconv.ParseUint(digits[:min(len(digits), hexDigits)], 16, 64)
	if !isEventID || err != nil || recent.IsZero() {
		return time.Time{}
	}
	windowStart := recent.Add(-time.Minute)
	offsetMillis := (int64(lowMillis) - windowStart.UnixMilli()) & lowBits
	offset := time.Duration(offsetMillis) * time.Millisecond
	if offset > window {
		return time.Time{}
	}
	return windowStart.Add(offset)
}
