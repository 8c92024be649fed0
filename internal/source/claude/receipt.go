package claude

import (
	"cmp"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// The statuses in the results of a skill that runs as a subagent, and of the launch of a teammate.
const (
	forkedStatus   = "forked"
	teammateStatus = "teammate_spawned"
)

// launchedTask returns the task that a tool's result says is now in the background, or "" if the result
// is not a receipt.
func launchedTask(result wire.Object) string {
	status := result.Text("status")
	switch {
	case status == "async_launched" || status == "remote_launched":
		return cmp.Or(result.Text("agentId"), result.Text("taskId"))
	case status == forkedStatus && result.True("background"):
		return result.Text("agentId")
	case status == teammateStatus:
		return cmp.Or(result.Text("agentId"), result.Text("agent_id"), result.Text("teammate_id"))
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
		"runId", "sessionUrl", "moved", "background", "agent_id", "agent_type", "teammate_id", "name")
}

// withSkillTitle returns a skill's result with the title that Claude Code gives its subagent, as in "/lint src".
func withSkillTitle(result, input wire.Object) wire.Object {
	arguments, _, _ := strings.Cut(input.Text("args"), "\n")
	title := "/" + cmp.Or(result.Text("commandName"), input.Text("skill")) + " " + arguments
	return result.With("description", wire.Quote(strings.TrimSpace(title)))
}

// describeSubagent adds a subagent's type and the name that it was given. Either may be empty.
func describeSubagent(update *source.Update, subagentType, name string) {
	if subagentType != "" {
		update.Details = map[string]string{"subagent_type": subagentType}
	}
	if name != "" {
		update.Aliases = append(update.Aliases, name)
	}
}

// describeCall adds what a task's launching call, as cutCall left it, says about the task.
func describeCall(update *source.Update, call wire.Object) {
	block := firstBlock(call, "tool_use")
	input := block.Object("input")
	update.Command = input.Text("command")
	if tool := block.Text("name"); tool == "Agent" || tool == "Task" {
		describeSubagent(update, input.Text("subagent_type"), input.Text("name"))
	}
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
	setType(&update, typeOfReceipt(task, result))
	describeSubagent(&update, cmp.Or(result.Text("agentType"), result.Text("agent_type")), result.Text("name"))
	if update.Kind == tasklog.KindWorkflow {
		update.Tree = &source.Tree{Name: result.Text("workflowName")}
		if runID := result.Text("runId"); runID != "" {
			update.Aliases = []string{runID}
		}
	}
	return update
}

// typeOfReceipt returns the type of a receipt's task, which most receipts show only by their members.
func typeOfReceipt(task string, result wire.Object) string {
	stated := result.Text("taskType")
	switch {
	case result.Has("backgroundTaskId"):
		return "local_bash"
	case result.Has("timeoutMs"): // A Monitor may watch a command, a socket or an MCP server.
		return cmp.Or(stated, typeOfID(task))
	case result.Text("status") == teammateStatus:
		return teammateType
	case result.Has("agentId") || result.Has("resumedAgentId"):
		return "local_agent"
	case stated == "" && result.Has("runId"):
		return "local_workflow"
	default:
		return stated
	}
}
