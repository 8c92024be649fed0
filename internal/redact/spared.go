package redact

import (
	"bytes"
	"strings"
)

// This file is all that the package knows of wire formats. The tests fold every recording of every
// dialect with and without redaction, and so show when it lacks something.

// isID reports whether a member holds ids or a hash. Nothing in it is ever replaced.
func isID(name []byte) bool {
	switch string(name) {
	case "id", "task", "life", "agent", "commit":
		return true
	}
	name = bytes.TrimSuffix(name, []byte("s"))
	if hasSuffixFold(name, "key_id") || hasSuffixFold(name, "keyid") {
		return false
	}
	return hasSuffixFold(name, "_id") || hasSuffixFold(name, "uuid") || bytes.HasSuffix(name, []byte("Id")) || bytes.HasSuffix(name, []byte("ID"))
}

// isWord reports whether a member holds a time, or one of the words by which the fold decides.
func isWord(name []byte) bool {
	switch string(name) {
	case "type", "subtype", "task_type", "taskType", "kind", "status", "state", "role", "source", "name", "tool", "reason",
		"operation", "endedWithRun", "stopped_by", "signal", "timestamp", "written_at":
		return true
	}
	return false
}

// isContent reports whether a member is a prompt or a result, given the member around it.
func isContent(name []byte, outer place) bool {
	switch string(name) {
	case "prompt", "promptPreview", "script", "args", "result", "resultPreview", "lastToolSummary",
		"content", "text", "output", "request":
		return true
	case "summary":
		// In the receipt of a workflow's launch, it is the title.
		return string(outer.member) != "toolUseResult" && string(outer.member) != "tool_use_result"
	case "input":
		// The call of a tool is a block of a message's content.
		return false
	}
	return outer.inContent
}

const (
	// markup is the tags of Claude Code's and opencode's notices, with the ids, statuses and figures in them.
	markup = `<(?:task-id|tool-use-id)>[\w-]+</(?:task-id|tool-use-id)>|<status>[a-z_]+</status>|<\w+>\d{1,12}</(?:\w+_tokens|tool_uses|duration_ms)>|` +
		`</?(?:task-notification|output-file|summary|result|usage|task|task_result|task_error|shell|subagent|tool|execute)>|<task id="ses_\w+" state="[a-z]+">`
	// verdicts are the phrases from which an outcome or an exit code is read.
	verdicts = `"? ?(?:completed|failed) (?:with exit code|\(exit(?: code)?) -?\d{1,9}\)?|" failed: |"? ?` + guess +
		`|Task cancelled|Tool execution aborted|The user rejected permission|Shell\.NotFoundError`
	guess = `didn't finish before the previous session ended`
)

// landmarks matches what the fold reads in text, which no rule may take out.
var landmarks = lazily(strings.Join([]string{
	`(?:^|<summary>)Background `, `^<(?:shell|subagent|tool|execute) |">\n`, markup, verdicts, `\[redacted\]|\[omitted\]`,
}, "|"))

// wording matches what the agent itself writes around a prompt or a result.
var wording = lazily(strings.Join([]string{
	`(?:^|<summary>)(?:Background [a-z ]+|Agent|Task|Monitor|Dynamic workflow) (?:"[^\n<]*" )?(?:\(run wf_[\w-]+\) )?` +
		`(?:was stopped|finished|stream ended|` + guess + `|(?:completed|failed)(?: with exit code -?\d+| \(exit(?: code)? -?\d+\)|: )?)`,
	`(?:^|<summary>)Background `, `^<(?:shell|subagent|tool|execute) (?s:.*?)">\n`, `<output-file>[^<\n]*</output-file>`, markup, verdicts,
}, "|"))

// omitContent leaves only the agent's own wording in text.
func omitContent(text string) string {
	return replace(text, []span{{0, len(text)}}, matches(wording(), text), Omitted)
}
