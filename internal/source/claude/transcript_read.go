package claude

import (
	"cmp"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/lich"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// readTranscript is the Read function of [Transcript]. It tells why a row was kept by the member that the
// selector added to it.
func readTranscript(_ source.Memo, task string, row wire.Object) source.Facts {
	facts := source.Facts{
		At:           row.Time("timestamp"),
		SessionID:    row.Text("sessionId"),
		Folder:       row.Text("cwd"),
		AgentVersion: row.Text("version"),
		Model:        row.Text("model"),
	}
	if branch := row.Text("gitBranch"); branch != "HEAD" { // That stands for none.
		facts.Branch = branch
	}
	switch {
	case row.Has(unknownMember):
		facts.NotUnderstood = true
	case row.Text("type") == costRowType:
		facts.Cost = readCostRow(row)
	case row.Has("toolError"):
		facts.Updates = readFailedCall(task, row)
	case task == "":
		facts.Turn = source.UserTurnBegan
	case row.Has("teammate"):
		readTeammateMessage(&facts, task, row.Object("teammate"))
	case row.Has("attachment"):
		readTaskStatus(&facts, task, row.Object("attachment"))
	case row.Has("report"):
		facts.Updates = []source.Update{readHandBack(task, row)}
	case row.Has("lich"):
		facts.Updates = lich.Read(task, row.Object("lich"))
		facts.NotUnderstood = !lich.IsUnderstood(row.Object("lich"))
	case row.Has("content"):
		readNotificationRow(&facts, task, row)
	case row.Has("toolUseResult"):
		facts.Updates = readToolResult(task, row, row.Object("toolUseResult"))
	case row.Text("type") == "assistant": // The subagent that owns this shell has returned.
		facts.Updates = []source.Update{{Task: task, Signal: source.End, Status: tasklog.StatusEnded, Vanished: true}}
	case row.Has("origin"): // A notification has made this subagent resume.
		resume := source.Update{Task: task, Signal: source.Start, Background: true}
		setType(&resume, "local_agent")
		facts.Updates = []source.Update{resume}
	default:
		facts.Unreadable = true
	}
	for i := range facts.Updates {
		update := &facts.Updates[i]
		// A worker of lich is not matched by time. All that is known of it is in one file, and lich may
		// report an outcome twice, which would count as a second life.
		update.ByTime = update.Source != tasklog.SourceLich
		if update.Signal == source.Start {
			describeStart(update, row, facts.At)
		}
	}
	return facts
}

// readNotificationRow adds to facts what a row's notification says about one of its tasks.
func readNotificationRow(facts *source.Facts, task string, row wire.Object) {
	if isMarker(task) { // The first release stored these.
		return
	}
	n := notification(row.Text("content"))
	update := n.read(task)
	status := statusByWord[update.NativeStatus]
	facts.NotUnderstood = status == ""
	saysItGoesOn := update.NativeStatus == "" || (status != "" && !status.Finished())
	if saysItGoesOn {
		return
	}
	if row.True("guess") {
		update.Guess = source.GuessAlways
	}
	if row.True("pasted") {
		update.Signal = source.Retract
		facts.NotUnderstood = false
	}
	facts.Updates = []source.Update{update}
}

// copyLikelihood judges whether the row of a start is a fork's copy. A copy has the fork's sessionId, but its
// paths and its session_id, if it has any, still name the original.
func copyLikelihood(row wire.Object, outputFile string) source.Copy {
	switch cmp.Or(sessionInPath(outputFile), row.Text("session_id")) {
	case "":
		return source.CopyPossible
	case row.Text("sessionId"):
		return source.CopyNever
	default:
		return source.CopyLikely
	}
}

// describeStart adds to a start what the launching call says, if that was stored in the row.
func describeStart(start *source.Update, row wire.Object, rowTime time.Time) {
	call := row.Object("call")
	input := firstBlock(call, "tool_use").Object("input")
	start.StartedAt = cmp.Or(call.Time("timestamp"), rowTime)
	start.Copy = copyLikelihood(row, start.OutputFile)
	describeCall(start, call)
	if start.NativeType == "" && start.Command != "" {
		setType(start, "local_bash")
	}
	start.Title = cmp.Or(start.Title, input.Text("description"), start.Command)
	start.Prompt = row.Text("prompt")
	start.Resumes = row.Object("toolUseResult").Has("resumedAgentId")
	// The subagent whose transcript has the row is the parent, unless it only resumed the task.
	if !start.Resumes {
		start.Parent = row.Text("agentId")
	}
}

// readToolResult returns what the stored fields of a tool's result say about a task.
func readToolResult(task string, row, fields wire.Object) []source.Update {
	switch {
	case launchedTask(fields) != "":
		start := readReceipt(task, row, fields)
		start.Signal = source.Start
		return []source.Update{start}
	case fields.Has("agentId"):
		return readSubagentAnswer(task, row, fields)
	default:
		return []source.Update{readStopOrOutput(task, fields)}
	}
}

// readStopOrOutput returns the end of a task that TaskStop stopped, or that TaskOutput found finished.
func readStopOrOutput(task string, fields wire.Object) source.Update {
	end := source.Update{Task: task, Signal: source.End, NativeStatus: "killed", Background: true}
	isOutput := fields.Has("task")
	if isOutput {
		fields = fields.Object("task")
		end.NativeStatus = fields.Text("status")
		if code, ok := smallCount(fields, "exitCode"); ok {
			end.ExitCode = &code
		}
	}
	end.Status = finishedStatus(end.NativeStatus)
	setType(&end, fields.Text("task_type"))
	end.IfKnown = end.NativeType == teammateType // The first release stored these under an id that is no task's.
	return end
}
