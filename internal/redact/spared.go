package redact

import (
	"bytes"
	"strings"
)

// This file is all that the package knows of wire formats. The tests fold every recording of every
// dialect with and without redaction, and so show when it lacks something.

// isIdentifier reports whether a member holds an id, a hash, a time or one of a fixed set of words.
func isIdentifier(name []byte) bool {
	switch string(name) {
	case "id", "type", "subtype", "task_type", "taskType", "kind", "status", "state", "role", "source", "commit",
		"timestamp", "written_at", "endedWithRun", "operation":
		return true
	}
	name = bytes.TrimSuffix(name, []byte("s"))
	if hasSuffixFold(name, "key_id") || hasSuffixFold(name, "keyid") {
		return false
	}
	return hasSuffixFold(name, "_id") || hasSuffixFold(name, "uuid") || bytes.HasSuffix(name, []byte("Id")) || bytes.HasSuffix(name, []byte("ID"))
}

// isContent reports whether a member is a prompt or a result, given whether the one around it is.
func isContent(name []byte, inContent bool) bool {
	switch string(name) {
	case "prompt", "promptPreview", "script", "args", "result", "resultPreview", "summary", "lastToolSummary",
		"content", "text", "output", "stdout", "stderr", "tail":
		return true
	case "name", "input":
		// The call of a tool is a block of a message's content.
		return false
	}
	return inContent
}

const (
	// idTag is an element of a notification whose text is an id, a status or a figure.
	idTag = `<(?:task-id|tool-use-id|task-type|status|\w*tokens|tool_uses|duration_ms|\w+_count)>[\w.:-]{0,80}</[\w-]+>`
	tag   = `</?(?:task-notification|lich-notification|tool_use_error|output-file|summary|result|usage|note|diagnostics|error|by|request|event)>`
	// ending is how Claude Code words the end of a shell, and its guess at one.
	ending = `"? ?(?:completed|failed) (?:with exit code|\(exit(?: code)?) -?\d{1,9}\)?|^Background |"? ?didn't finish before the previous session ended`
)

// landmarks matches the phrases that the fold reads, which no rule may take out.
var landmarks = lazily(strings.Join([]string{idTag, tag, ending, `\[redacted\]|\[omitted\]`}, "|"))

// wording matches what the agent itself writes around a prompt or a result.
var wording = lazily(strings.Join([]string{
	idTag, `<output-file>[^<\n]*</output-file>`, tag,
	`Background [a-z ]+ "[^\n<]*" (?:was stopped|didn't finish before the previous session ended|(?:completed|failed)(?: (?:with exit code|\(exit(?: code)?) -?\d{1,9}\)?)?)`,
	ending, `\[omitted\]`,
}, "|"))

// omitContent leaves only the agent's own wording in text.
func omitContent(text string) string {
	return replace(text, []span{{0, len(text)}}, matches(wording(), text), Omitted)
}
