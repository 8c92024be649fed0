package claude

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// takesRequests reports whether a command line starts an agent that reads control requests from its
// standard input.
func takesRequests(argv []string) bool {
	for i, arg := range argv {
		if arg == "--input-format=stream-json" || arg == "--input-format" && slices.Index(argv[i+1:], "stream-json") == 0 {
			return true
		}
	}
	return false
}

// stopRequest returns the line that asks for a task to be stopped.
func stopRequest(id, task string) []byte { return request(id, "stop_task", "task_id", task) }

// backgroundRequest returns the line that asks for a tool call to be moved to the background.
func backgroundRequest(id, call string) []byte {
	return request(id, "background_tasks", "tool_use_id", call)
}

func request(id, subtype, name, value string) []byte {
	body := wire.Object{}.With("subtype", wire.Quote(subtype)).With(name, wire.Quote(value))
	frame := wire.Object{}.With("type", `"control_request"`).With("request_id", wire.Quote(id)).With("request", body.JSON())
	return []byte(frame.JSON() + "\n")
}

// readReply returns the id of the request that a line answers, or "" if it is no reply, and the
// agent's reason if it refused. It takes a request to stop even a task that it does not know.
func readReply(line []byte) (id, refusal string) {
	if wire.Peek(line, "type") != "control_response" {
		return "", ""
	}
	frame, _ := wire.Parse(bytes.TrimSpace(line)) // a broken line has no id
	reply := frame.Object("response")
	if reply.Text("subtype") == "error" {
		refusal = cmp.Or(reply.Text("error"), "it gave no reason")
	} else if moved := reply.Object("response").Bool("backgrounded"); moved != nil && !*moved {
		refusal = "it has no such call running in the foreground"
	}
	return reply.Text("request_id"), refusal
}

// finalAnswer returns the text with which a line ends a turn, or "".
func finalAnswer(line []byte) string {
	if wire.Peek(line, "type") != "result" || wire.Peek(line, "session_id") == "" {
		return ""
	}
	frame, _ := wire.Parse(line) // a broken line has no answer
	return frame.Text("result")
}

func isStreamJSON(line []byte) bool {
	if !bytes.Contains(line, []byte(`"session_id"`)) {
		return false
	}
	frame, err := wire.Parse(line)
	return err == nil && Stream.Recognize(frame)
}
