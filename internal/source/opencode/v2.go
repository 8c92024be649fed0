package opencode

import (
	"cmp"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// V2 is the stream of GET /api/event.
var V2 = &Protocol{
	name:       "opencode-v2",
	bodyMember: "data",
	kindByType: map[string]eventKind{
		"session.created":               sessionCreated,
		"session.step.started":          stepBegan,
		"session.usage.updated":         tokensUsed,
		"session.execution.started":     sessionBusy,
		"session.execution.interrupted": sessionInterrupted,
		"session.execution.failed":      turnFailed,
		"session.step.failed":           turnFailed,
		"session.tool.input.started":    callNamed,
		"session.tool.called":           callBegan,
		"session.tool.progress":         callProgressed,
		"session.tool.success":          callReturned,
		"session.tool.failed":           callFailed,
		"shell.created":                 shellBegan,
		"shell.exited":                  shellExited,
		permissionType:                  requestAsked,
		"permission.replied":            requestAnswered,
		"form.created":                  requestAsked,
		"form.replied":                  requestAnswered,
		"form.cancelled":                requestAnswered,
		"question.asked":                requestAsked,
		"question.replied":              requestAnswered,
		"question.rejected":             requestAnswered,
		"session.inbox.enqueued":        noticeQueued,
		"session.inbox.delivered":       noticeDelivered,
	},
	chatter: []string{
		"session.text.", "session.reasoning.", "session.tool.input.", "session.step.streamed", "session.step.ended",
		"session.execution.succeeded", "session.idle", "session.retry.scheduled", "session.usage.recorded",
		"session.compaction.", "session.revert.", "session.shell.", "session.synthetic", "session.skill.activated",
		"session.inbox.cancelled", "session.inbox.delivery.changed", "session.message.content.updated",
		"session.instructions.updated", "session.metadata.updated", "session.updated", "session.renamed", "session.moved",
		"session.agent.selected", "session.model.selected", "session.permissions", "session.diff", "session.viewed",
		"session.forked", "session.archived", "session.unarchived", "session.deleted",
		"shell.deleted", "server.", "pty.", "tui.", "location.shutdown",
		"plugin.", "integration.", "project.", "reference.", "provider.", "model.", "command.", "skill.", "websearch.",
	},
	parseBody: parseV2,
	storedFields: lazyFields(`id created type found durable data(
		sessionID parentID version location(directory) model(id providerID) tokens cost reason
		assistantMessageID id name input(command description agent background timeout yield_after sessionID)
		metadata(status shellID sessionID jobID exit timeout signal) error(type message)
		info(id file cwd time metadata(sessionID)) status exit signal
		action source(messageID id) requestID reply tool(messageID id callID) form(id sessionID metadata(kind tool(messageID id)))
		inboxID item(type payload(metadata(source state shellID jobID childID agent exit timeout signal truncated path) description)))`),
	noticeTextPath: []string{"data", "item", "payload", "text"},
}

func parseV2(e *event, frame wire.Object) {
	data := frame.Object("data")
	e.at = frame.Time("created")
	e.session = data.Text("sessionID")
	switch e.kind {
	case sessionCreated:
		e.parent = data.Text("parentID")
		e.version = data.Text("version")
		e.folder = data.Object("location").Text("directory")
	case stepBegan:
		e.model = data.Object("model").Text("id")
	case tokensUsed:
		e.tokens = readTokens(data.Object("tokens"))
	case callNamed, callBegan, callProgressed, callReturned, callFailed:
		parseCallV2(e, data)
	case shellBegan:
		info := data.Object("info")
		e.session = info.Object("metadata").Text("sessionID")
		e.job = info.Text("id")
		e.outputFile = info.Text("file")
	case shellExited:
		e.job = data.Text("id")
		e.outcome = shellOutcome(data)
		e.unfamiliar = e.outcome.isUnknown() && e.outcome.nativeStatus != "exited"
	case turnFailed:
		failure := data.Object("error")
		e.outcome.error = cmp.Or(failure.Text("message"), failure.Text("type"))
		if failure.Text("type") == "aborted" {
			e.kind = irrelevant
		}
	case requestAsked:
		parseRequestV2(e, data)
		e.isQuestion = frame.Text("type") != permissionType
	case requestAnswered:
		e.request = cmp.Or(data.Text("requestID"), data.Text("id"))
	case noticeQueued:
		e.notice = data.Text("inboxID")
		parseInboxItem(e, data.Object("item"))
	case noticeDelivered:
		e.notice = data.Text("inboxID")
	}
	if e.session == noSession {
		e.kind = irrelevant
		e.session = ""
	}
}

// noSession stands for the session of a form that belongs to none, such as one of an MCP server.
const noSession = "global"

// parseRequestV2 parses a request for permission, a question, or the form in which a question is asked.
func parseRequestV2(e *event, data wire.Object) {
	asker := data.Object("source")
	if data.Has("tool") {
		asker = data.Object("tool")
	}
	if data.Has("form") {
		data = data.Object("form")
		asker = data.Object("metadata").Object("tool")
	}
	e.session = data.Text("sessionID")
	e.request = data.Text("id")
	e.message = asker.Text("messageID")
	e.call = cmp.Or(asker.Text("id"), asker.Text("callID"))
}

func parseCallV2(e *event, data wire.Object) {
	metadata := data.Object("metadata")
	e.message = data.Text("assistantMessageID")
	e.call = data.Text("id")
	e.tool = data.Text("name")
	e.input = data.Object("input")
	e.job = cmp.Or(metadata.Text("shellID"), metadata.Text("jobID"))
	e.child = metadata.Text("sessionID")
	if metadata.Has("shellID") {
		e.tool = "shell"
	}
	status := metadata.Text("status")
	namesWork := e.job != "" || e.child != ""
	// A tool that names no work may mean anything by its status.
	hasUnknownStatus := namesWork && status != "" && status != "running" && status != "completed"
	switch e.kind {
	case callBegan:
		e.began = e.at
	case callProgressed:
		e.unfamiliar = hasUnknownStatus
	case callReturned:
		saysRunning := namesWork && status == "running"
		hasOnlyJobID := metadata.Has("jobID") && !metadata.Has("status") // The image tool yields like this.
		e.yielded = saysRunning || hasOnlyJobID
		e.outcome = outcome{status: tasklog.StatusCompleted, nativeStatus: "completed"}
		if hasUnknownStatus {
			e.unfamiliar = true
			e.outcome = outcome{status: tasklog.StatusEnded, nativeStatus: status}
		}
		e.outcome.applyExit(metadata)
	case callFailed:
		failure := data.Object("error")
		e.outcome = outcome{status: tasklog.StatusFailed, nativeStatus: failure.Text("type"), error: failure.Text("message")}
		e.outcome.stopIfShellRemoved()
		if e.outcome.nativeStatus == "aborted" {
			e.outcome.status = tasklog.StatusStopped
		}
	}
}

// shellOutcome returns the outcome in the frame of a shell's exit. Without an exit code it is no success.
// With any code it is completed, and the fold makes that a failure if the code is not zero.
func shellOutcome(data wire.Object) outcome {
	status := data.Text("status")
	result := outcome{status: tasklog.StatusEnded, nativeStatus: status}
	switch {
	case status == "timeout" || status == "killed":
		result.status = tasklog.StatusStopped
	case status == "exited" && exitCodeOf(data) != nil:
		result.status = tasklog.StatusCompleted
	}
	result.applyExit(data)
	return result
}

// applyExit takes the exit code of a process, and makes the outcome a stop if the process timed out or was
// killed. opencode itself calls a time-out completed.
func (o *outcome) applyExit(metadata wire.Object) {
	o.exitCode = exitCodeOf(metadata)
	switch {
	case metadata.True("timeout"):
		o.status = tasklog.StatusStopped
		o.nativeStatus = "timeout"
	case metadata.Has("signal"):
		o.status = tasklog.StatusStopped
		o.nativeStatus = "killed"
	}
}

// stopIfShellRemoved makes the outcome a stop if its error says only that the shell was removed.
func (o *outcome) stopIfShellRemoved() {
	if o.error == "Shell.NotFoundError" {
		o.status = tasklog.StatusStopped
		o.error = ""
		o.fromText = true
	}
}

// parseInboxItem parses an item in a session's inbox, which may be a notice, a prompt, or something else
// that opencode gives the model.
func parseInboxItem(e *event, item wire.Object) {
	payload := item.Object("payload")
	metadata := payload.Object("metadata")
	e.job = metadata.Text("jobID")
	e.child = metadata.Text("childID")
	e.tool = metadata.Text("source")

	itemType := item.Text("type")
	if itemType == "user" {
		e.kind = prompted
		return
	}
	state := metadata.Text("state")
	namesWork := e.job != "" || e.child != ""
	isNotice := itemType == "synthetic" && state != "" && namesWork
	if !isNotice {
		e.kind = unknownNotice
		return
	}
	e.input = payload.Pick("description")
	e.outputFile = metadata.Text("path")
	e.outcome = noticeOutcome(state, noticeBody(payload.Text("text")))
	e.unfamiliar = e.outcome.isUnknown()
	e.outcome.applyExit(metadata)
	e.outcome.stopIfShellRemoved()
}

// noticeBody returns the text between a notice's tags, or all of it if it has none. The opening tag quotes
// the command unescaped, so if the command contains the end of a tag, the rest of it is taken for the body.
func noticeBody(text string) string {
	_, body, hasTagEnd := strings.Cut(text, "\">\n")
	if !hasTagEnd || !strings.HasPrefix(text, "<") {
		return strings.TrimSpace(text)
	}
	if closingTag := strings.LastIndex(body, "</"); closingTag >= 0 {
		body = body[:closingTag]
	}
	return strings.TrimSpace(body)
}
