package agenttest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// FirstRowTime is the time from which the rows of a transcript are dated.
var FirstRowTime = time.Date(2026, 1, 1, 9, 0, 0, 0, time.UTC)

func isRowVerb(verb string) bool { return verb == "launched" || verb == "notified" || verb == "row" }

// takeTime removes a field that counts seconds from FirstRowTime, and returns that time. Without the field, the
// count is second.
func takeTime(fields object, name string, second int) time.Time {
	if given, isDated := fields[name].(json.RawMessage); isDated {
		_ = json.Unmarshal(given, &second)
		delete(fields, name)
	}
	return FirstRowTime.Add(time.Duration(second) * time.Second)
}

// row returns the row of a transcript for a line of a script.
func (a *Agent) row(verb string, tasks []string, fields object) object {
	row := object{
		"type":      "user",
		"sessionId": a.Session,
		"uuid":      fmt.Sprintf("%s-%s-%d", a.Session, a.Process, a.emitted),
		"timestamp": takeTime(fields, "at", a.emitted),
	}
	switch verb {
	case "launched":
		row["message"] = object{"content": []object{{"type": "tool_result", "tool_use_id": "call-" + tasks[0]}}}
		row["toolUseResult"] = fields
	case "notified":
		author, isDelivered := fields["by"]
		delete(fields, "by")
		if isDelivered {
			row["origin"] = object{"kind": author}
			row["message"] = object{"content": notification(tasks, fields)}
		} else {
			maps.Copy(row, object{"type": "queue-operation", "operation": "enqueue", "content": notification(tasks, fields)})
		}
	default:
		maps.Copy(row, fields)
	}
	return row
}

// notification returns the text of a notification about some tasks, with an element for each field.
func notification(tasks []string, fields object) string {
	var text strings.Builder
	text.WriteString("<task-notification>\n")
	for _, task := range tasks {
		fmt.Fprintf(&text, "<task-id>%s</task-id>\n", task)
	}
	header := []string{"output-file", "status", "summary", "result"}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(name string) bool { return slices.Contains(header, name) })
	for _, name := range slices.Concat(header, others) {
		if fields[name] == nil {
			continue
		}
		value := fmt.Sprintf("%s", fields[name])
		_ = json.Unmarshal([]byte(value), &value) // A value that is not a quoted string stays as it is.
		fmt.Fprintf(&text, "<%s>%s</%[1]s>\n", name, value)
	}
	return text.String() + "</task-notification>"
}
