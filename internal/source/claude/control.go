package claude

import (
	"bytes"
	"cmp"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// readsControlRequests reports whether a command line starts an agent that reads control requests from
// its standard input.
func readsControlRequests(argv []string) bool {
	for i, arg := range argv {
		if arg == "--input-format=stream-json" {
			return true
		}
		if arg == "--input-format" && i+1 < len(argv) && argv[i+1] == "stream-json" {
			return true
		}
	}
	return false
}

// stopRequest returns the line that asks for a task to be stopped.
func stopRequest(id, task string) []byte { return controlRequest(id, "stop_task", "task_id", task) }

// backgroundRequest returns the line that asks for a tool call to be moved to the background.
func backgroundRequest(id, call string) []byte {
	return controlRequest(id, "background_tasks", "tool_use_id", call)
}

// controlRequest returns the line for a request that has one argument.
func controlRequest(id, subtype, argumentName, argument string) []byte {
	request := wire.Object{}.
		With("subtype", wire.Quote(subtype)).
		With(argumentName, wire.Quote(argument))
	frame := wire.Object{}.
		With("type", `"control_request"`).
		With("request_id", wire.Quote(id)).
		With("request", request.JSON())
	return []byte(frame.JSON() + "\n")
}

// readReply returns the id of the request that a line answers, or "" if it is no reply, and the
// agent's reason if it refused. Claude Code accepts a request to stop even a task that it does not know.
func readReply(line []byte) (id, refusal string) {
	if wire.Peek(line, "type") != "control_response" {
		return "", ""
	}
	frame, _ := wire.Parse(bytes.TrimSpace(line)) // A broken line gives an empty frame, which has no id.
	reply := frame.Object("response")
	if reply.Text("subtype") == "error" {
		refusal = cmp.Or(reply.Text("error"), "it gave no reason")
	} else if moved := reply.Object("response").Bool("backgrounded"); moved != nil && !*moved {
		refusal = "it has no such call running in the foreground"
	}
	return reply.Text("request_id"), refusal
}
