package claude

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/lich"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// toolResult is the result of a tool call in a transcript.
type toolResult struct {
	callID string
	// row is the row that holds the result.
	row wire.Object
	// text is the result as the model was given it, and fields is its structured form, if it has one.
	text   string
	fields wire.Object
	// call is the cut row that made the call, and tool and input are the name and the whole input in it.
	// All are empty if the call was not in the buffer.
	call, input wire.Object
	tool        string
}

// mayBeFrom reports whether the result is that of one of the tools, or its call is unknown.
func (r toolResult) mayBeFrom(tools ...string) bool {
	return r.call == nil || slices.Contains(tools, r.tool)
}

// mayBeFromSubagent reports whether the call may have been one that launches a subagent.
func (r toolResult) mayBeFromSubagent() bool { return r.mayBeFrom("Agent", "Task") }

// mayBeLichReceipt reports whether the result looks like the receipt that lich writes for a subagent that
// it takes over, which has an empty output file.
func (r toolResult) mayBeLichReceipt() bool {
	return r.fields.Text("status") == "async_launched" && r.fields.Has("agentId") && r.fields.Raw("outputFile") == `""`
}

// isSubagentAnswer reports whether the result is that of a subagent that ran in the foreground.
func (r toolResult) isSubagentAnswer() bool {
	status := r.fields.Text("status")
	return r.fields.Has("agentId") && (status == forkedStatus || (status == "completed" && r.mayBeFromSubagent()))
}

// isStop reports whether the result says that a task was stopped.
func (r toolResult) isStop() bool {
	return r.fields.Has("task_id") && r.fields.Has("task_type") && r.mayBeFrom("TaskStop", "KillShell")
}

// isOutputOfFinishedTask reports whether the result is that of TaskOutput, and says that the task is over.
func (r toolResult) isOutputOfFinishedTask() bool {
	return r.fields.Has("retrieval_status") && statusByWord[r.fields.Object("task").Text("status")].Finished()
}

// keepToolResult handles a row whose message has a block with the result of a tool.
func (s *transcriptSelector) keepToolResult(row, block wire.Object) []source.Kept {
	result := toolResult{
		callID: block.Text("tool_use_id"),
		row:    row,
		text:   plainText(block, "content"),
		fields: row.Object("toolUseResult"),
	}
	isError := block.True("is_error")

	if ticket, isWait := s.Lich.OpenWaits[result.callID]; isWait {
		delete(s.Lich.OpenWaits, result.callID)
		// A `lich wait` that went to the background has returned no outcomes, and is a task like any shell.
		if launchedTask(result.fields) == "" {
			return s.keepLichMessages(row, lich.ParseWaitResult(result.text, ticket, isError))
		}
	}

	result.call, result.input = s.calls.find(result.callID)
	result.tool = firstBlock(result.call, "tool_use").Text("name")
	if isError {
		if message, isLich := lich.ParseCallError(result.text); isLich && result.mayBeFromSubagent() {
			return s.keepLichLaunch(result, message)
		}
		if result.call != nil && result.mayBeFromSubagent() {
			return s.keepFailedCall(result)
		}
		return nil
	}
	if result.fields == nil {
		result.fields = resultFromText(result.tool, result.text)
	}

	switch {
	case result.mayBeLichReceipt():
		s.undecided = append(s.undecided, result)
	case launchedTask(result.fields) != "":
		return s.keepReceipt(result)
	case result.isSubagentAnswer():
		return s.keepSubagentAnswer(result)
	case result.isStop():
		return s.keepStop(result)
	case result.isOutputOfFinishedTask():
		task := result.fields.Object("task").Pick("task_id", "task_type", "status", "exitCode")
		return s.keepResultRow(row, task.Text("task_id"), wire.Object{}.With("task", task.JSON()))
	case unknownResultTask(result.tool, result.fields) != "":
		return s.keepUnknownResult(result)
	}
	return nil
}

// keepUnknownResult keeps the outline of a result that names a task.
func (s *transcriptSelector) keepUnknownResult(result toolResult) []source.Kept {
	cut := s.cutRow(result.row).
		With("message", cutResultMessage(result.row)).
		With("toolUseResult", outline(result.fields).JSON())
	return withCall([]source.Kept{{Task: namedTask(result.fields), Cut: markUnknown(cut)}}, result)
}

// keepReceipt keeps the launch of a background task.
func (s *transcriptSelector) keepReceipt(receipt toolResult) []source.Kept {
	task := launchedTask(receipt.fields)
	endsWithSubagent := receipt.fields.Has("backgroundTaskId") &&
		strings.Contains(receipt.text, "it is terminated when you give your final response")
	if endsWithSubagent {
		s.OwnedShells = append(s.OwnedShells, task)
	}

	fields := withOutputFile(receipt.row, receipt.fields, task)
	path := cmp.Or(fields.Text("outputFile"), fields.Text("transcriptDir"))
	switch fields.Text("status") {
	case forkedStatus:
		fields = withSkillTitle(fields, receipt.input)
		s.assignLaunchSession(task, receipt.row, path)
	case teammateStatus:
		s.addTeammate(task, receipt)
		s.assignLaunchSession(task, receipt.row, path)
	default:
		s.assignSession(task, receipt.row, path)
	}
	if runID := fields.Text("runId"); runID != "" {
		s.Workflows = withEntry(s.Workflows, runID, task)
		// The receipt may be written after the first rows of the workflow's agents.
		launch := workflowLaunch{Task: task, At: cmp.Or(receipt.call.Time("timestamp"), receipt.row.Time("timestamp"))}
		s.Launches = withEntry(s.Launches, runID, append(s.Launches[runID], launch))
	}
	keep := s.keepResultRow(receipt.row, task, cutReceipt(fields))
	return withCall(keep, receipt)
}

// keepUndecided keeps those undecided receipts that have turned out to be Claude Code's own.
func (s *transcriptSelector) keepUndecided(isOwn func(receipt toolResult) bool) []source.Kept {
	var keep []source.Kept
	for _, receipt := range s.undecided {
		if isOwn(receipt) {
			keep = append(keep, s.keepReceipt(receipt)...)
		}
	}
	s.undecided = slices.DeleteFunc(s.undecided, isOwn)
	return keep
}

// keepSubagentAnswer keeps the result of a subagent that ran in the foreground, with its report.
func (s *transcriptSelector) keepSubagentAnswer(answer toolResult) []source.Kept {
	fields := answer.fields
	report := subagentReport(fields)
	// A worker of lich uses no tokens of this session, so a subagent that only quotes lich is not taken for one.
	if message, isLich := lich.ParseAnswer(report); isLich && fields.Raw("totalTokens") == "0" {
		message.Name = fields.Text("agentId")
		message.Branch = fields.Text("worktreeBranch")
		message.Checkout = fields.Text("worktreePath")
		return s.keepLichLaunch(answer, message)
	}
	if fields.Text("status") == forkedStatus {
		report = fields.Text("result")
		fields = withSkillTitle(fields, answer.input)
		s.assignLaunchSession(fields.Text("agentId"), answer.row, "")
	}
	cut := fields.
		Pick("status", "success", "description", "agentId", "agentType", "resolvedModel", "totalTokens", "totalToolUseCount", "totalDurationMs").
		With("content", wire.Quote(report))
	keep := s.keepResultRow(answer.row, fields.Text("agentId"), cut)
	return withCall(keep, answer)
}

// subagentReport returns the first text in a subagent's result that is not the list of the tools it used.
func subagentReport(fields wire.Object) string {
	for block := range fields.Objects("content") {
		if text := block.Text("text"); text != "" && !strings.HasPrefix(text, "<tools-used") {
			return text
		}
	}
	return ""
}

// keepStop keeps the result of a tool that stopped a task, which may be a worker of lich or a teammate.
func (s *transcriptSelector) keepStop(stop toolResult) []source.Kept {
	id := stop.fields.Text("task_id")
	if s.Lich.TaskByAlias[id] != "" {
		return s.keepLichMessages(stop.row, []lich.Message{{Kind: lich.KindReported, Status: "stopped", Name: id}})
	}
	if stop.fields.Text("task_type") == teammateType {
		id = s.stoppedTeammate(stop)
	}
	if id == "" {
		return s.keepUnknownResult(stop)
	}
	return s.keepResultRow(stop.row, id, stop.fields.Pick("task_id", "task_type"))
}

// keepResultRow keeps a row for a task, with fields as all that is left of the tool's result.
// It keeps nothing if the task is empty.
func (s *transcriptSelector) keepResultRow(row wire.Object, task string, fields wire.Object) []source.Kept {
	if task == "" {
		return nil
	}
	s.assignSession(task, row, "")
	cut := s.cutRow(row).
		With("message", cutResultMessage(row)).
		With("toolUseResult", fields.JSON())
	return []source.Kept{{Task: task, Cut: cut}}
}

// withCall adds to the first of the kept frames the call that it answers, if that is known, and a subagent's prompt.
// The two are stored as one frame, so that no reader sees a task that has no start yet.
func withCall(keep []source.Kept, result toolResult) []source.Kept {
	if result.call == nil || len(keep) == 0 {
		return keep
	}
	first := &keep[0]
	first.Cut = first.Cut.With("call", result.call.Pick("timestamp", "message").JSON())
	prompt := cmp.Or(result.input.Text("prompt"), result.input.Text("message"))
	startsSubagent := first.Task != "" && !first.Cut.Has(unknownMember) && result.mayBeFrom("Agent", "Task", "SendMessage")
	if prompt != "" && startsSubagent {
		first.Cut = first.Cut.With("prompt", wire.Quote(prompt))
	}
	return keep
}
