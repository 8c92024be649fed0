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
	name: v1Name,
	body: "properties",
	kinds: map[string]kind{
		"session.created":      sessionBegan,
		"session.updated":      tokensUsed,
		"session.status":       sessionBusy,
		"session.error":        sessionAborted,
		"message.updated":      userMessage,
		"message.part.updated": partUpdated,
		"permission.asked":     permissionAsked,
		"permission.replied":   permissionAnswered,
	},
	parse: parseV1,
	stored: shape(`id created type found properties(sessionID time info(id parentID version directory role modelID providerID tokens cost time(created))
		status(type) error(name) id permission tool requestID reply
		part(id sessionID messageID type synthetic tool callID state(status error time
			input(command description subagent_type background timeout task_id)
			metadata(sessionId jobId background model exit interrupted))))`),
	noticeText: []string{"properties", "part", "text"},
}

func parseV1(e *event, frame wire.Object) {
	body := frame.Object("properties")
	info := body.Object("info")
	e.at, e.session = cmp.Or(body.Time("time"), frame.Time("created")), cmp.Or(body.Text("sessionID"), info.Text("sessionID"))
	switch e.kind {
	case sessionBegan:
		e.session, e.parent, e.version, e.folder = info.Text("id"), info.Text("parentID"), info.Text("version"), info.Text("directory")
		e.at = cmp.Or(e.at, info.Object("time").Time("created"))
	case tokensUsed:
		e.session, e.tokens = info.Text("id"), totalTokens(info.Object("tokens"))
	case sessionBusy:
		if body.Object("status").Text("type") == "idle" {
			e.kind = irrelevant
		}
	case sessionAborted:
		// After any other error the session goes on, or a notice follows.
		e.outcome = outcome{status: tasklog.StatusStopped, word: body.Object("error").Text("name")}
		if e.outcome.word != abortedError {
			e.kind = irrelevant
		}
	case userMessage:
		e.message, e.began = info.Text("id"), info.Object("time").Time("created")
		if info.Text("role") != "user" {
			e.kind, e.model = stepBegan, info.Text("modelID")
		}
	case partUpdated:
		parsePart(e, body.Object("part"))
	case permissionAsked:
		tool := body.Object("tool")
		e.request, e.message, e.call = body.Text("id"), tool.Text("messageID"), tool.Text("callID")
	case permissionAnswered:
		e.request = body.Text("requestID")
	}
}

const abortedError = "MessageAbortedError"

// taskNotice matches a notice, which has no metadata. Its summary repeats the unescaped description.
var taskNotice = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^<task id="(ses_\w+)" state="(\w+)">(?:.*?<task_(?:result|error)>(.*)</task_(?:result|error)>)?`)
})

func parsePart(e *event, part wire.Object) {
	e.kind, e.session, e.message = irrelevant, cmp.Or(e.session, part.Text("sessionID")), part.Text("messageID")
	switch part.Text("type") {
	case "tool":
		e.call, e.tool = part.Text("callID"), part.Text("tool")
		parseCallV1(e, part.Object("state"))
	case "text":
		if !part.True("synthetic") {
			e.kind = prompted
		} else if match := taskNotice().FindStringSubmatch(part.Text("text")); match != nil && match[2] != "running" {
			e.kind, e.inbox, e.delivered = noticeQueued, part.Text("id"), true
			e.tool, e.child, e.outcome = "task", strings.Clone(match[1]), noticeOutcome(match[2], strings.TrimSpace(match[3]))
			e.outcome.worded = true
		}
	}
}

func parseCallV1(e *event, state wire.Object) {
	metadata, times := state.Object("metadata"), state.Object("time")
	e.whole, e.input, e.began, e.ended = true, state.Object("input"), times.Time("start"), times.Time("end")
	e.child = metadata.Text("sessionId")
	e.background = metadata.True("background") && e.child != ""
	switch e.outcome.word = state.Text("status"); e.outcome.word {
	case "pending":
		e.kind, e.whole = callNamed, false
	case "running":
		e.kind = callBegan
	case "completed":
		e.kind, e.outcome.status, e.outcome.exit = callReturned, tasklog.StatusCompleted, exitCode(metadata)
		if metadata.Raw("exit") == "null" { // aborted, or timed out
			e.outcome.status = tasklog.StatusStopped
		}
	case "error":
		message := state.Text("error")
		e.kind, e.background, e.outcome.status, e.outcome.error = callFailed, false, tasklog.StatusFailed, message
		if metadata.True("interrupted") || message == "Task cancelled" || message == "Tool execution aborted" ||
			strings.HasPrefix(message, "The user rejected permission") {
			e.outcome.status, e.outcome.worded = tasklog.StatusStopped, true
		}
	}
}

// timeInID dates an event that has no time. Its id starts with the low 36 bits of the clock in
// milliseconds, and a recent time gives the rest. An id that does not fit gives the zero time.
func timeInID(id string, recent time.Time) time.Time {
	const digits, period = 9, 1 << 36
	stamp, _ := strings.CutPrefix(id, "evt_")
	low, err := strconv.ParseUint(stamp[:min(len(stamp), digits)], 16, 64)
	if err != nil || recent.IsZero() {
		return time.Time{}
	}
	from := recent.Add(-time.Minute)
	ahead := time.Duration((int64(low)-from.UnixMilli())&(period-1)) * time.Millisecond
	if ahead > 7*24*time.Hour {
		return time.Time{}
	}
	return from.Add(ahead)
}
