package claude

import (
	"bytes"
	"cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// mayBeReceipt reports whether a line has a member whose name ends like "taskId" or "agentId", as every
// receipt does.
func mayBeReceipt(line []byte) bool {
	if !bytes.Contains(line, []byte(`Id"`)) {
		return false
	}
	return wire.Contains(line, "ask", `Id"`) || wire.Contains(line, "gent", `Id"`)
}

// launchedTask returns the task that a tool's result says is now in the background, or "" if the result
// is not a receipt.
func launchedTask(result wire.Object) string {
	status := result.Text("status")
	switch {
	case status == "async_launched" || status == "remote_launched":
		return cmp.Or(result.Text("agentId"), result.Text("taskId"))
	case result.Has("timeoutMs"):
		// This is a Monitor. A taskId alone is not enough, because the tools of the to-do list return one too.
		return result.Text("taskId")
	default:
		return cmp.Or(result.Text("backgroundTaskId"), result.Text("resumedAgentId"))
	}
}

// outputPathPattern captures the path of an output file, and the task that the file is named for.
var outputPathPattern = lazyRegexp(`(?:written to|output_file): ([^\n]*?[/\\](\w+)\.output)`)

// withOutputFile returns a receipt with the task's output file, which for a shell is given only in the
// prose of the frame that holds the receipt.
func withOutputFile(frame, result wire.Object, task string) wire.Object {
	if result.Has("outputFile") {
		return result
	}
	prose := plainText(firstBlock(frame, "tool_result"), "content")
	match := outputPathPattern().FindStringSubmatch(prose)
	if match == nil || match[2] != task {
		return result
	}
	return result.With("outputFile", wire.Quote(match[1]))
}

// cutReceipt returns a receipt without the task's prompt and output.
func cutReceipt(result wire.Object) wire.Object {
	return result.Pick("status", "backgroundTaskId", "backgroundedByUser", "timedOutAfterMs", "agentId", "resumedAgentId",
		"taskId", "taskType", "timeoutMs", "description", "summary", "resolvedModel", "outputFile", "workflowName",
		"runId", "sessionUrl", "moved")
}

// cutResultMessage returns, as JSON text, the message of a frame that holds a tool's result. All that is
// left of it is the id of the call that it answers.
func cutResultMessage(frame wire.Object) string {
	block := firstBlock(frame, "tool_result").Pick("type", "tool_use_id")
	return wire.Object{}.With("content", wire.Array(block)).JSON()
}

// readReceipt returns what a receipt says about its task. The update has no signal, because in the stream
// the start is a frame of its own.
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
	setType(&update, typeOfReceipt(result))
	if update.Kind == tasklog.KindWorkflow {
		update.Tree = &source.Tree{Name: result.Text("workflowName")}
		if runID := result.Text("runId"); runID != "" {
			update.Aliases = []string{runID}
		}
	}
	return update
}

// typeOfReceipt returns the type of a receipt's task, which most receipts show only by their members.
func typeOfReceipt(result wire.Object) string {
	stated := result.Text("taskType")
	switch {
	case result.Has("backgroundTaskId") || result.Has("timeoutMs"):
		return "local_bash"
	case result.Has("agentId") || result.Has("resumedAgentId"):
		return "local_agent"
	case stated == "" && result.Has("runId"):
		return "local_workflow"
	default:
		return stated
	}
}
