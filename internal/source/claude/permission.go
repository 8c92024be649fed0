package claude

import (
	"bytes"
	"slices"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file reads from the stream when a subagent waits for a permission. The answer goes to Claude Code's
// input and is not seen, so the wait ends at the next frame that names the call or the request.

// answeredMember marks the frame that is stored when a subagent has no open request any more.
const answeredMember = "answered"

// permissionRequest is a subagent's request to use a tool.
type permissionRequest struct{ id, call, agent string }

// openRequests holds the requests that may still be waiting for a person.
type openRequests []permissionRequest

// mayBeAnswered reports whether a line names one of the requests or its call.
func (r openRequests) mayBeAnswered(line []byte) bool {
	return slices.ContainsFunc(r, func(request permissionRequest) bool {
		return bytes.Contains(line, []byte(request.call)) || bytes.Contains(line, []byte(request.id))
	})
}

// keepRequest keeps a frame of the type "control_request" if a subagent asks for a permission in it. The tool's
// input is left out.
func (r *openRequests) keepRequest(frame wire.Object) []source.Kept {
	body := frame.Object("request")
	request := permissionRequest{id: frame.Text("request_id"), call: body.Text("tool_use_id"), agent: body.Text("agent_id")}
	hasAllIDs := request.id != "" && request.call != "" && request.agent != ""
	if body.Text("subtype") != "can_use_tool" || !hasAllIDs {
		return nil
	}
	*r = appendRecent(*r, request)
	cut := frame.Pick("type", "written_at").With("request", body.Pick("subtype", "tool_name").JSON())
	return []source.Kept{{Task: request.agent, Cut: cut}}
}

// keepAnswer closes the request that a frame shows to be over, if any. It keeps the end of the subagent's wait
// unless that has another request open.
func (r *openRequests) keepAnswer(frame wire.Object) []source.Kept {
	if len(*r) == 0 {
		return nil
	}
	// A call that was allowed shows by its result, or sooner by its progress or by the start of its task.
	calls := []string{frame.Text("tool_use_id")}
	for block := range frame.Object("message").Objects("content") {
		calls = append(calls, block.Text("tool_use_id"))
	}
	var agent string
	*r = slices.DeleteFunc(*r, func(request permissionRequest) bool {
		isCancelled := frame.Text("type") == "control_cancel_request" && frame.Text("request_id") == request.id
		isOver := isCancelled || slices.Contains(calls, request.call)
		if isOver {
			agent = request.agent
		}
		return isOver
	})
	stillWaits := slices.ContainsFunc(*r, func(request permissionRequest) bool { return request.agent == agent })
	if agent == "" || stillWaits {
		return nil
	}
	return []source.Kept{{Task: agent, Cut: frame.Pick("type", "timestamp", "written_at").With(answeredMember, "true")}}
}

// readWait returns the update for a frame that keepRequest or keepAnswer kept. A workflow's agents ask too, but
// they are no tasks.
func readWait(task string, frame wire.Object) source.Update {
	update := source.Update{Task: task, IfKnown: true, Waiting: new(!frame.True(answeredMember))}
	if tool := frame.Object("request").Text("tool_name"); tool != "" {
		update.Activity = "Waiting for permission to use " + tool
	}
	return update
}
