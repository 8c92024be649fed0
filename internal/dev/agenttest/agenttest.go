// Package agenttest makes up agents' frames for tests, from a short notation.
//
// A line is a verb, a task, and fields as key=value. A value that is not JSON is a string, and a key
// may be dotted:
//
//	init
//	inventory b1 a1
//	started b1 is_backgrounded=true
//	progress a1 usage.total_tokens=100
//	agent w1 index=1 state=done phaseIndex=1
//	phase w1 index=1 title=Plan
//	updated b1 status=killed
//	notification b1 status=stopped summary="Stopped by you"
//	result origin.kind=task-notification
//
// Three verbs make the rows of a transcript instead. They are dated a second apart, or at=N seconds:
//
//	launched a1 status=async_launched agentId=a1     a tool's result with these fields
//	notified a1 status=completed result=Fine         a queued notification with these elements
//	row type=user origin.kind=human                  any other row
//
// With by=KIND, a notification is one that is given to the model, and has that origin.
//
// The verb codex makes a line of a rollout, which is dated like a row. Its first word is the line's innermost type:
//
//	codex session_meta id=kid parent=s
//	codex CommandExecution process_id=7 exit_code=0 started=3
//
// The first letter of a task's id gives its type: b is a shell, a an agent, w a workflow and k an MCP
// call. In an inventory, b1:r2 lists the life r2. A line that starts with { is passed on unchanged.
//
// The same script always gives the same bytes. A malformed script is a bug in its test, and may panic.
package agenttest

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"
)

type object = map[string]any

var (
	// wordPattern matches one word of a line. Spaces within double quotes do not end a word.
	wordPattern = regexp.MustCompile(`(?:[^\s"]|"(?:[^"\\]|\\.)*")+`)
	// taskTypes gives a task's type by the first letter of its id.
	taskTypes = map[byte]string{'b': "local_bash", 'a': "local_agent", 'w': "local_workflow", 'k': "mcp_task"}
)

// Agent emits the frames of one process. Agents with the same fields emit the same frames.
type Agent struct {
	Session string
	// Process tells two processes of one session apart.
	Process string
	// emitted counts the frames so far, to give each its own uuid.
	emitted int
}

// Frames returns the output of one process of a session.
func Frames(session, script string) string { return (&Agent{Session: session}).Frames(script) }

// Frames returns the frames for the lines of a script, each with a line end.
func (a *Agent) Frames(script string) string {
	var out strings.Builder
	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		if line != "" {
			out.WriteString(a.frame(line) + "\n")
		}
	}
	return out.String()
}

func (a *Agent) frame(line string) string {
	if strings.HasPrefix(line, "{") {
		return line
	}
	a.emitted++
	frame := object{"type": "system", "session_id": a.Session, "uuid": fmt.Sprintf("%s-%s-%d", a.Session, a.Process, a.emitted)}
	words := wordPattern.FindAllString(line, -1)
	verb := words[0]
	var tasks []string
	fields := object{}
	for _, w := range words[1:] {
		if key, value, ok := strings.Cut(w, "="); ok {
			setField(fields, key, value)
		} else {
			tasks = append(tasks, w)
		}
	}
	switch {
	case verb == "codex":
		frame = a.rolloutLine(tasks[0], fields)
	case isRowVerb(verb):
		frame = a.row(verb, tasks, fields)
	default:
		if len(tasks) > 0 && verb != "inventory" {
			frame["task_id"] = tasks[0]
		}
		fillFrame(frame, verb, tasks, fields)
	}
	text, err := json.Marshal(frame)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// fillFrame adds the members that a verb implies to a frame, and then the script's fields. Most verbs take
// their fields at the top level, where they override the implied members. The others nest them.
func fillFrame(frame object, verb string, tasks []string, fields object) {
	payload := object{}
	for key, value := range fields {
		alwaysTopLevel := key == "run_id" || key == "uuid" || key == "written_at"
		if alwaysTopLevel {
			frame[key] = value
		} else {
			payload[key] = value
		}
	}
	switch verb {
	case "updated":
		frame["subtype"] = "task_updated"
		frame["patch"] = payload
		return
	case "agent", "phase":
		payload["type"] = "workflow_" + verb
		frame["subtype"] = "task_progress"
		frame["workflow_progress"] = []object{payload}
		return
	case "init":
		frame["subtype"] = verb
	case "result", "conversation_reset":
		frame["type"] = verb
	case "inventory":
		entries := []object{}
		for _, task := range tasks {
			id, life, _ := strings.Cut(task, ":")
			entries = append(entries, object{"task_id": id, "run_id": life, "task_type": taskTypes[id[0]], "description": "job " + id})
		}
		frame["subtype"] = "background_tasks_changed"
		frame["tasks"] = entries
	case "started":
		id := tasks[0]
		frame["subtype"] = "task_started"
		frame["task_type"] = taskTypes[id[0]]
		frame["description"] = "job " + id
		frame["tool_use_id"] = "call-" + id
	default:
		frame["subtype"] = "task_" + verb
	}
	maps.Copy(frame, payload)
}

// setField stores a value under a key that may be dotted. Text that is not valid JSON is stored as a string.
func setField(into object, key, text string) {
	if outer, rest, dotted := strings.Cut(key, "."); dotted {
		if into[outer] == nil {
			into[outer] = object{}
		}
		setField(into[outer].(object), rest, text)
	} else if json.Valid([]byte(text)) {
		into[key] = json.RawMessage(text)
	} else {
		into[key] = text
	}
}
