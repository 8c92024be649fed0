package opencode

import (
	"cmp"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// V2 is the stream of GET /api/event.
var V2 = &Protocol{
	name: "opencode-v2",
	body: "data",
	kinds: map[string]kind{
		"session.created":               sessionBegan,
		"session.step.started":          stepBegan,
		"session.usage.updated":         tokensUsed,
		"session.execution.started":     sessionBusy,
		"session.execution.interrupted": sessionInterrupted,
		"session.tool.input.started":    callNamed,
		"session.tool.called":           callBegan,
		"session.tool.progress":         callProgressed,
		"session.tool.success":          callReturned,
		"session.tool.failed":           callFailed,
		"shell.created":                 shellBegan,
		"shell.exited":                  shellExited,
		"permission.asked":              permissionAsked,
		"permission.replied":            permissionAnswered,
		"session.inbox.enqueued":        noticeQueued,
		"session.inbox.delivered":       noticeDelivered,
	},
	parse: parseV2,
	stored: shape(`id created type found durable data(sessionID parentID version location(directory) model(id providerID) tokens cost
		reason assistantMessageID id name input(command description agent background timeout yield_after sessionID)
		metadata(status shellID sessionID jobID exit timeout signal) error(type message)
		info(id file cwd time metadata(sessionID)) status exit signal action source(messageID id) requestID reply inboxID
		item(type payload(metadata(source state shellID jobID childID agent exit timeout signal truncated path) description)))`),
	noticeText: []string{"data", "item", "payload", "text"},
}

func parseV2(e *event, frame wire.Object) {
	data := frame.Object("data")
	e.at, e.session = frame.Time("created"), data.Text("sessionID")
	switch e.kind {
	case sessionBegan:
		e.parent, e.version, e.folder = data.Text("parentID"), data.Text("version"), data.Object("location").Text("directory")
	case stepBegan:
		e.model = data.Object("model").Text("id")
	case tokensUsed:
		e.tokens = totalTokens(data.Object("tokens"))
	case callNamed, callBegan, callProgressed, callReturned, callFailed:
		parseCallV2(e, data)
	case shellBegan:
		info := data.Object("info")
		e.session, e.job, e.file = info.Object("metadata").Text("sessionID"), info.Text("id"), info.Text("file")
	case shellExited:
		e.job, e.outcome = data.Text("id"), exitOutcome(data)
	case permissionAsked:
		source := data.Object("source")
		e.request, e.message, e.call = data.Text("id"), source.Text("messageID"), source.Text("id")
	case permissionAnswered:
		e.request = data.Text("requestID")
	case noticeQueued:
		e.inbox = data.Text("inboxID")
		parseInboxItem(e, data.Object("item"))
	case noticeDelivered:
		e.inbox = data.Text("inboxID")
	}
}

func parseCallV2(e *event, data wire.Object) {
	metadata := data.Object("metadata")
	e.message, e.call, e.tool, e.input = data.Text("assistantMessageID"), data.Text("id"), data.Text("name"), data.Object("input")
	e.job, e.child = cmp.Or(metadata.Text("shellID"), metadata.Text("jobID")), metadata.Text("sessionID")
	if metadata.Has("shellID") {
		e.tool = "shell"
	}
	switch e.kind {
	case callBegan:
		e.began = e.at
	case callReturned:
		// The image tool gives a job id and no status.
		e.background = cmp.Or(e.job, e.child) != "" && metadata.Text("status") == "running" || metadata.Has("jobID") && !metadata.Has("status")
		e.outcome = withExit(outcome{status: tasklog.StatusCompleted, word: "completed"}, metadata)
	case callFailed:
		failure := data.Object("error")
		e.outcome = unlessRemoved(outcome{status: tasklog.StatusFailed, word: failure.Text("type"), error: failure.Text("message")})
		if e.outcome.word == "aborted" {
			e.outcome.status = tasklog.StatusStopped
		}
	}
}

// withExit corrects an outcome by what became of the process. opencode calls a time-out completed.
func withExit(o outcome, metadata wire.Object) outcome {
	o.exit = exitCode(metadata)
	if metadata.True("timeout") {
		o.status, o.word = tasklog.StatusStopped, "timeout"
	} else if metadata.Has("signal") {
		o.status, o.word = tasklog.StatusStopped, "killed"
	}
	return o
}

func exitOutcome(data wire.Object) outcome {
	o := outcome{status: tasklog.StatusEnded, word: data.Text("status")}
	switch {
	case o.word == "timeout" || o.word == "killed":
		o.status = tasklog.StatusStopped
	case o.word == "exited" && exitCode(data) != nil:
		o.status = tasklog.StatusCompleted
	}
	return withExit(o, data)
}

// parseInboxItem tells a notice from a prompt, and from what else opencode puts before the model.
func parseInboxItem(e *event, item wire.Object) {
	payload := item.Object("payload")
	metadata := payload.Object("metadata")
	e.job, e.child, e.tool = metadata.Text("jobID"), metadata.Text("childID"), metadata.Text("source")
	switch {
	case item.Text("type") == "user":
		e.kind = prompted
		return
	case item.Text("type") != "synthetic" || metadata.Text("state") == "" || e.job == "" && e.child == "":
		e.kind = irrelevant
		return
	}
	e.input, e.file = payload.Pick("description"), metadata.Text("path")
	e.outcome = withExit(noticeOutcome(metadata.Text("state"), noticeBody(payload.Text("text"))), metadata)
	e.outcome = unlessRemoved(e.outcome)
}

// unlessRemoved corrects the error by which a call or a notice reports that its shell was removed.
func unlessRemoved(o outcome) outcome {
	if o.error == "Shell.NotFoundError" {
		o.status, o.error, o.worded = tasklog.StatusStopped, "", true
	}
	return o
}

// noticeBody returns what is between a notice's tags. Nothing in them is escaped, so a command
// that holds the end of a tag leaves its own rest in the body.
func noticeBody(text string) string {
	if _, body, tagged := strings.Cut(text, "\">\n"); tagged && strings.HasPrefix(text, "<") {
		text = body
		if end := strings.LastIndex(body, "</"); end >= 0 {
			text = body[:end]
		}
	}
	return strings.TrimSpace(text)
}
