package claude

import (
	"cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/lich"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

func readTranscript(_ source.Memo, task string, row wire.Object) source.Facts {
	facts := source.Facts{
		At: row.Time("timestamp"), SessionID: row.Text("sessionId"),
		Folder: row.Text("cwd"), AgentVersion: row.Text("version"),
	}
	switch {
	case task == "":
		facts.Turn = source.UserTurnBegan
	case row.Has("lich"):
		facts.Updates = lich.Read(task, row.Object("lich"))
	case row.Has("content"):
		facts.Updates = []source.Update{notification(row.Text("content")).read(task)}
	case row.Has("toolUseResult"):
		facts.Updates = readResult(task, row, row.Object("toolUseResult"))
	case row.Text("type") == "assistant": // the shell's owner has returned
		facts.Updates = []source.Update{{Task: task, Signal: source.End, Status: tasklog.StatusEnded, Vanished: true}}
	case row.Has("origin"): // a subagent is woken
		facts.Updates = []source.Update{{Task: task, Signal: source.Start, Background: true}}
		setType(&facts.Updates[0], "local_agent")
	default:
		facts.Unreadable = true
	}
	for i := range facts.Updates {
		update := &facts.Updates[i]
		// All that is known of a worker is in one file, and lich may tell an outcome twice.
		if update.ByTime = update.Source != tasklog.SourceLich; update.Signal != source.Start {
			continue
		}
		call := row.Object("call")
		input := firstBlock(call, "tool_use").Object("input")
		update.StartedAt = cmp.Or(call.Time("timestamp"), facts.At)
		update.Title, update.Command = cmp.Or(update.Title, input.Text("description"), input.Text("command")), input.Text("command")
		if !row.Object("toolUseResult").Has("resumedAgentId") {
			update.Parent = row.Text("agentId")
		}
	}
	return facts
}

// readResult says what the result of a tool tells of a task.
func readResult(task string, row, result wire.Object) []source.Update {
	switch {
	case launchedTask(result) != "":
		start := readReceipt(task, row, result)
		start.Signal = source.Start
		return []source.Update{start}
	case result.Has("agentId"):
		start := readReceipt(task, row, result)
		start.Signal, start.Background = source.Start, false
		return []source.Update{start, {
			Task: task, Signal: source.Notify, Status: tasklog.StatusCompleted, NativeStatus: "completed", Summary: result.Text("content"),
			Usage: tasklog.Usage{Tokens: result.Count("totalTokens"), ToolUses: result.Count("totalToolUseCount"), DurationMS: result.Count("totalDurationMs")},
		}}
	}
	// TaskOutput found the task finished, or TaskStop stopped it.
	end := source.Update{Task: task, Signal: source.End, NativeStatus: "killed", Background: true}
	if result.Has("task") {
		result = result.Object("task")
		end.NativeStatus = result.Text("status")
		if code, ok := small(result, "exitCode"); ok {
			end.ExitCode = &code
		}
	}
	end.Status = outcome(end.NativeStatus)
	setType(&end, result.Text("task_type"))
	return []source.Update{end}
}
