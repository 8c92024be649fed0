package opencode

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// Agent describes opencode, of version 2 or 1.
var Agent = &source.Agent{
	Source:   tasklog.SourceOpencode,
	Dialects: []*source.Dialect{V2.Dialect(nil), V1.Dialect(nil)},
	Redaction: source.Redaction{
		IDs:    []string{"task", "life", "agent"},
		Words:  []string{"type", "status", "state", "role", "source", "name", "tool", "signal", "timestamp"},
		Kept:   "id created type durable(aggregateID) tasklog(type lifeID agentID status state error) " + keptInV2 + keptInV1,
		Worded: "data(item(payload(text))) properties(part(text))",
		Phrases: []string{
			// The tags of a notice.
			`^<(?:shell|subagent|tool|execute) `, `">\n`,
			`</?(?:task|task_result|task_error|shell|subagent|tool|execute)>`,
			`<task id="ses_\w+" state="[a-z]+">`,
			// The errors from which an outcome is read.
			`Task cancelled`, `Tool execution aborted`, `The user rejected permission`, `The user dismissed this question`,
			`Shell\.NotFoundError`,
		},
		Wording: []string{`^<(?:shell|subagent|tool|execute) (?s:.*?)">\n`},
	},
}

// These lists name what `--omit-content` keeps of the body of a frame, as [source.Redaction] describes.
const (
	// keptInV2 also covers the frame of a [Check], in both versions.
	keptInV2 = `data(
		sessionID parentID version location(directory) model(id providerID) tokens(cache()) reason taskID lifeID
		assistantMessageID id name input(command description agent sessionID)
		metadata(status shellID sessionID jobID signal) error(type message)
		info(id file cwd time() metadata(sessionID)) status signal
		action source(messageID id) requestID reply tool(messageID id callID) form(id sessionID metadata(kind tool(messageID id)))
		inboxID item(type payload(metadata(source state shellID jobID childID agent signal path) description))) `
	keptInV1 = `properties(
		sessionID time
		info(id parentID version directory role modelID providerID tokens(cache()) time(created) error(name data(message)))
		status(type) error(name data(message)) id permission tool(messageID callID) requestID reply
		part(id sessionID messageID type tool callID state(
			status error time(start end)
			input(command description subagent_type task_id)
			metadata(sessionId jobId model(modelID providerID))))) `
)
