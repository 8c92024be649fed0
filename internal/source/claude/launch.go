package claude

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Any tool call may turn into a task later, so the latest ones are held, unparsed, within these bounds.
const (
	maxHeldCalls = 4096
	maxHeldBytes = 4 << 20
)

// maxRecent is how many calls or notifications may come between one and its last repeat.
const maxRecent = 4096

// heldCalls keeps recent assistant frames that call a tool.
type heldCalls struct {
	lines [][]byte
	size  int
}

// hold returns its copy of the line, or nil if it does not take it.
func (h *heldCalls) hold(line []byte) []byte {
	if len(line) > maxHeldBytes/4 || !bytes.Contains(line, []byte(`_use"`)) {
		return nil
	}
	line = bytes.Clone(line)
	h.lines = append(h.lines, line)
	h.size += len(line)
	for len(h.lines) > maxHeldCalls || h.size > maxHeldBytes {
		h.size -= len(h.lines[0])
		h.lines[0] = nil
		h.lines = h.lines[1:]
	}
	return line
}

// release returns the frame that made a call, cut down to that call, or nil if it is not held.
// The frame's uuid is left out, because one frame can launch several tasks and each must be folded.
func (h *heldCalls) release(id string) wire.Object {
	if id == "" {
		return nil
	}
	quoted := []byte(wire.Quote(id))
	for _, line := range slices.Backward(h.lines) {
		if !bytes.Contains(line, quoted) {
			continue
		}
		frame, _ := wire.Parse(line) // a broken line has no blocks
		for block := range frame.Object("message").Objects("content") {
			if block.Text("type") != "tool_use" || block.Text("id") != id {
				continue
			}
			input := block.Object("input").Pick("command", "description", "subagent_type", "model", "run_in_background", "timeout")
			call := block.Pick("type", "id", "name").With("input", input.JSON())
			message := wire.Object{}.With("content", wire.Array(call))
			return frame.Pick("type", "session_id", "sessionId", "timestamp", "agent_id", "agentId").With("message", message.JSON())
		}
	}
	return nil
}

// appendRecent appends to a list of the latest few thousand values.
func appendRecent[T any](list []T, value T) []T {
	return append(list[max(len(list)+1-maxRecent, 0):], value)
}

// firstBlock returns the first content block of a frame's message that has the given type.
func firstBlock(frame wire.Object, kind string) wire.Object {
	for block := range frame.Object("message").Objects("content") {
		if block.Text("type") == kind {
			return block
		}
	}
	return nil
}

// mayBeReceipt reports whether a line has one of the fields that launchedTask looks for.
func mayBeReceipt(line []byte) bool {
	return bytes.Contains(line, []byte(`Id"`)) && (wire.Contains(line, "ask", `Id"`) || wire.Contains(line, "gent", `Id"`))
}

// launchedTask returns the task that a tool's result says is now in the background, if any.
func launchedTask(result wire.Object) string {
	status := result.Text("status")
	switch {
	case status == "async_launched" || status == "remote_launched":
		return cmp.Or(result.Text("agentId"), result.Text("taskId"))
	case result.Has("timeoutMs"): // a Monitor; the to-do list's tools have a taskId too
		return result.Text("taskId")
	}
	return cmp.Or(result.Text("backgroundTaskId"), result.Text("resumedAgentId"))
}

// withOutputFile adds to a launching tool's result the task's output file, which for a shell is
// given only in the frame's prose.
func withOutputFile(frame, result wire.Object, task string) wire.Object {
	if result.Has("outputFile") {
		return result
	}
	if path := outputPath().FindStringSubmatch(plainText(firstBlock(frame, "tool_result"), "content")); path != nil && path[2] == task {
		return result.With("outputFile", wire.Quote(path[1]))
	}
	return result
}

// cutReceipt leaves out the prompt and any output of a launching tool's result.
func cutReceipt(result wire.Object) wire.Object {
	return result.Pick("status", "backgroundTaskId", "backgroundedByUser", "timedOutAfterMs", "agentId", "resumedAgentId",
		"taskId", "taskType", "timeoutMs", "description", "summary", "resolvedModel", "outputFile", "workflowName",
		"runId", "sessionUrl", "moved")
}

// cutToolResults returns a user frame's message with only the id of the call that it answers.
func cutToolResults(frame wire.Object) string {
	return wire.Object{}.With("content", wire.Array(firstBlock(frame, "tool_result").Pick("type", "tool_use_id"))).JSON()
}

// readReceipt says what a launching tool's result tells of its task.
func readReceipt(task string, frame, result wire.Object) source.Update {
	update := source.Update{
		Task:       task,
		Call:       firstBlock(frame, "tool_result").Text("tool_use_id"),
		Background: true,
		Moved:      result.True("backgroundedByUser") || result.Has("timedOutAfterMs") || result.True("moved"),
		Title:      cmp.Or(result.Text("description"), result.Text("summary")),
		Model:      result.Text("resolvedModel"),
		OutputFile: result.Text("outputFile"),
	}
	nativeType := result.Text("taskType")
	switch {
	case result.Has("backgroundTaskId") || result.Has("timeoutMs"):
		nativeType = "local_bash"
	case result.Has("agentId") || result.Has("resumedAgentId"):
		nativeType = "local_agent"
	case nativeType == "" && result.Has("runId"):
		nativeType = "local_workflow"
	}
	setType(&update, nativeType)
	if update.Kind == tasklog.KindWorkflow {
		update.Tree = &source.Tree{Name: result.Text("workflowName")}
		if run := result.Text("runId"); run != "" {
			update.Aliases = []string{run}
		}
	}
	return update
}
