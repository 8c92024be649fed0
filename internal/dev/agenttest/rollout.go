package agenttest

import (
	"encoding/json"
	"unicode"
)

// rolloutLine returns the line of a rollout whose innermost object has a type and fields. Some fields are short for
// more:
//
//   - parent, in session_meta, makes the thread a subagent of that thread;
//   - started, in an item, is when it started, in seconds like at;
//   - text is the content of a message;
//   - arguments and output are encoded as strings if they are objects.
func (a *Agent) rolloutLine(kind string, fields object) object {
	at := takeTime(fields, "at", a.emitted)
	line := object{"timestamp": at, "type": "event_msg", "payload": fields}
	for _, name := range []string{"arguments", "output"} {
		if nested, isObject := fields[name].(object); isObject {
			text, _ := json.Marshal(nested)
			fields[name] = string(text)
		}
	}
	if text, hasText := fields["text"]; hasText {
		fields["content"] = []object{{"type": "input_text", "text": text}}
		delete(fields, "text")
	}
	switch kind {
	case "session_meta":
		a.fillHeader(fields)
		line["type"] = kind
		return line
	case "turn_context", "world_state":
		line["type"] = kind
		return line
	case "function_call", "function_call_output", "custom_tool_call", "message", "agent_message":
		line["type"] = "response_item"
	}
	fields["type"] = kind
	if isItem := unicode.IsUpper(rune(kind[0])); isItem {
		started := takeTime(fields, "started", a.emitted)
		line["payload"] = object{"type": "item_completed", "item": fields, "started_at_ms": started.UnixMilli(), "completed_at_ms": at.UnixMilli()}
	}
	return line
}

func (a *Agent) fillHeader(fields object) {
	fields["session_id"] = a.Session
	if fields["history_mode"] == nil {
		fields["history_mode"] = "paginated"
	}
	if parent, isChild := fields["parent"]; isChild {
		fields["source"] = object{"subagent": object{"thread_spawn": object{"parent_thread_id": parent}}}
		delete(fields, "parent")
	}
}
