package claude

import (
	"bytes"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file tells a user why an output of Claude Code or its SDKs has no frames, and what to record instead.

const (
	useStream = "run claude with `--output-format stream-json --verbose`"

	resultOnlyHint = "this is what `claude --output-format json` prints, and it has no task frames; " + useStream
	arrayCaveat    = "this array has no task frames. If it is the execution file of a GitHub action, the run had no tasks. " +
		"If `claude --output-format json` printed it, tasks and their outcomes were left out; " + useStream

	actionSummaryHint = "this is a log of claude-code-action, which hides the frames unless `show_full_output` is true; " +
		"ingest the file that the action's output `execution_file` names"
	maskedBracesHint = "these are Claude Code's frames with their braces masked as ***, which a CI system does if a secret " +
		"has a brace alone on a line; write the output to a file, and ingest that"
	loneMemberHint = "these are lines of Claude Code's indented frames, behind a prefix that is not a timestamp; " +
		"remove the prefix from each line"

	pythonJSONHint = "these are the Python Agent SDK's messages, of which only the system messages keep their frames"
	pythonReprHint = "these are the Python Agent SDK's messages as Python prints them, which is not JSON; " +
		"print `json.dumps(message.data)` for each SystemMessage instead. docs/claude-code.md shows how to convert a saved file"
	javaScriptHint = "these are the Agent SDK's messages as console.log prints an object, which is not JSON; " +
		"print `JSON.stringify(message)` instead"
)

// streamHint explains an object that comes from Claude Code, but is not a frame of the stream.
func streamHint(frame wire.Object) string {
	switch {
	case frame.Text("type") == "result" && frame.Has("session_id"):
		return resultOnlyHint
	case frame.Text("subtype") == "init" && frame.Text("message") == "Claude Code initialized":
		return actionSummaryHint
	case isPythonMessage(frame):
		return pythonJSONHint
	default:
		return ""
	}
}

// isPythonMessage reports whether an object is the Python SDK's SystemMessage, as dataclasses.asdict gives it.
func isPythonMessage(message wire.Object) bool {
	frame := message.Object("data")
	return recognizeStream(frame) && message.Has("subtype") && message.Text("subtype") == frame.Text("subtype")
}

// textHints pairs the ways in which a system frame is spelled outside JSON with their explanations.
var textHints = []struct{ marker, hint string }{
	{`Message(subtype='`, pythonReprHint},
	{`'type': 'system'`, pythonReprHint},
	{`type: 'system',`, javaScriptHint},
	{`***"type":"system"`, maskedBracesHint},
	{`  "type": "system",`, loneMemberHint},
}

// textHint explains a line that holds a message of Claude Code in some other notation than JSON.
func textHint(line []byte) string {
	for _, candidate := range textHints {
		if bytes.Contains(line, []byte(candidate.marker)) {
			return candidate.hint
		}
	}
	return ""
}
