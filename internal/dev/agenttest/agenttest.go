// Package agenttest makes up Claude Code's frames for tests, from a short notation.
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
// The first letter of a task's id gives its type: b is a shell, a an agent, w a workflow and k an MCP
// call. In an inventory, b1:r2 lists the life r2. A line that starts with { is a frame as it is.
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
	word  = regexp.MustCompile(`(?:[^\s"]|"(?:[^"\\]|\\.)*")+`)
	types = map[byte]string{'b': "local_bash", 'a': "local_agent", 'w': "local_workflow", 'k': "mcp_task"}
)

// Agent emits the frames of one process. Agents with the same fields emit the same frames.
type Agent struct {
	Session string
	// Process tells two processes of one session apart.
	Process string
	emitted int
}

// Frames returns the output of one process of a session.
func Frames(session, script string) string { return (&Agent{Session: session}).Frames(script) }

// Frames returns the frames for the lines of a script, each with a line end.
func (a *Agent) Frames(script string) string {
	var out strings.Builder
	for line := range strings.Lines(script) {
		if line = strings.TrimSpace(line); line != "" {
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
	words := word.FindAllString(line, -1)
	var tasks []string
	fields := object{}
	for _, w := range words[1:] {
		if key, value, ok := strings.Cut(w, "="); ok {
			set(fields, key, value)
		} else {
			tasks = append(tasks, w)
		}
	}
	if len(tasks) > 0 && words[0] != "inventory" {
		frame["task_id"] = tasks[0]
	}
	shape(frame, words[0], tasks, fields)
	text, err := json.Marshal(frame)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// shape gives a frame what its verb calls for, and puts the fields where they belong.
func shape(frame object, verb string, tasks []string, fields object) {
	inner := object{}
	for key, value := range fields {
		if key == "run_id" || key == "uuid" || key == "written_at" {
			frame[key] = value
		} else {
			inner[key] = value
		}
	}
	switch verb {
	case "updated":
		frame["subtype"], frame["patch"] = "task_updated", inner
		return
	case "agent", "phase":
		inner["type"] = "workflow_" + verb
		frame["subtype"], frame["workflow_progress"] = "task_progress", []object{inner}
		return
	case "init":
		frame["subtype"] = verb
	case "result", "conversation_reset":
		frame["type"] = verb
	case "inventory":
		entries := []object{}
		for _, task := range tasks {
			id, life, _ := strings.Cut(task, ":")
			entries = append(entries, object{"task_id": id, "run_id": life, "task_type": types[id[0]], "description": "job " + id})
		}
		frame["subtype"], frame["tasks"] = "background_tasks_changed", entries
	case "started":
		frame["task_type"], frame["description"], frame["tool_use_id"] = types[tasks[0][0]], "job "+tasks[0], "call-"+tasks[0]
		fallthrough
	default:
		frame["subtype"] = "task_" + verb
	}
	maps.Copy(frame, inner)
}

func set(into object, key, text string) {
	if outer, rest, dotted := strings.Cut(key, "."); dotted {
		if into[outer] == nil {
			into[outer] = object{}
		}
		set(into[outer].(object), rest, text)
	} else if json.Valid([]byte(text)) {
		into[key] = json.RawMessage(text)
	} else {
		into[key] = text
	}
}
