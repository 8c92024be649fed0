package claude

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// memoCalledAt holds the time of a launching call for the start that is stored right after it.
const memoCalledAt = "called_at"

func readStream(memo source.Memo, task string, frame wire.Object) source.Facts {
	facts := source.Facts{
		At:        cmp.Or(frame.Time("written_at"), frame.Time("timestamp")),
		SessionID: frame.Text("session_id"),
	}
	switch frame.Text("type") {
	case "system":
		readSystem(&facts, memo, frame)
	case "result":
		facts.Turn = source.UserTurnEnded
		if origin := frame.Object("origin"); origin != nil && origin.Text("kind") != "human" {
			facts.Turn = source.OtherTurnEnded
		}
	case "assistant":
		memo[memoCalledAt] = frame.Text("timestamp")
		facts.At = time.Time{} // the frame was held back, so its time is not the run's
		facts.Updates = []source.Update{{
			Task:    task,
			Command: firstBlock(frame, "tool_use").Object("input").Text("command"),
			Parent:  frame.Text("agent_id"),
		}}
	case "user":
		facts.Updates = []source.Update{readReceipt(task, frame, frame.Object("tool_use_result"))}
	}
	return facts
}

func readSystem(facts *source.Facts, memo source.Memo, frame wire.Object) {
	subtype := frame.Text("subtype")
	switch subtype {
	case "init":
		facts.Folder, facts.Model = frame.Text("cwd"), frame.Text("model")
		facts.AgentVersion = frame.Text("claude_code_version")
		facts.Turn = source.TurnBegan
		if len(frame.Texts("user_message_uuids")) > 0 {
			facts.Turn = source.UserTurnBegan
		}
		return
	case inventory:
		readInventory(facts, frame)
		return
	}

	update := readTask(frame)
	switch subtype {
	case taskStarted:
		update.Signal, update.Title = source.Start, frame.Text("description")
		update.StartedAt, _ = time.Parse(time.RFC3339Nano, memo[memoCalledAt]) // zero if there was no call
		delete(memo, memoCalledAt)
		if name := frame.Text("workflow_name"); name != "" {
			update.Tree = &source.Tree{Name: name}
		}
	case taskProgress:
		update.Signal, update.Usage = source.Progress, readUsage(frame)
		update.Activity, update.LastTool = frame.Text("description"), frame.Text("last_tool_name")
		var latest time.Time
		update.Tree, latest = readTree(frame, "workflow_progress")
		facts.At = cmp.Or(facts.At, latest)
	case taskUpdated:
		readPatch(&update, frame.Object("patch"))
		facts.At = cmp.Or(facts.At, update.EndedAt)
	case taskNotification:
		readNotification(&update, frame)
	default:
		return
	}
	facts.Unreadable = update.Task == ""
	facts.Updates = []source.Update{update}
}

// readInventory takes a list with an entry that names no task as mere progress of the others,
// because that entry could be any of the tasks that seem to have left.
func readInventory(facts *source.Facts, frame wire.Object) {
	if facts.Unreadable = !frame.IsArray("tasks"); facts.Unreadable {
		return
	}
	for entry := range frame.Objects("tasks") {
		if update := readTask(entry); update.Task != "" {
			update.Signal, update.Background = source.Progress, true
			update.Title, update.StartedAt = entry.Text("description"), entry.Time("start_time")
			facts.Updates = append(facts.Updates, update)
		}
	}
	facts.Inventory = len(facts.Updates) == frame.Len("tasks")
	facts.Unreadable = !facts.Inventory && len(facts.Updates) == 0
}

// readTask reads the fields that task frames and inventory entries share.
func readTask(frame wire.Object) source.Update {
	update := source.Update{
		Task:       frame.Text("task_id"),
		Life:       frame.Text("run_id"),
		Call:       frame.Text("tool_use_id"),
		Parent:     frame.Text("parent_task_id"),
		Background: frame.True("is_backgrounded"),
		Ambient:    frame.Bool("ambient"),
	}
	setType(&update, frame.Text("task_type"))
	return update
}

var kinds = map[string]tasklog.Kind{
	"local_bash":     tasklog.KindShell,
	"local_agent":    tasklog.KindAgent,
	"remote_agent":   tasklog.KindAgent,
	"local_workflow": tasklog.KindWorkflow,
	"mcp_task":       tasklog.KindTool,
}

func setType(update *source.Update, nativeType string) {
	update.NativeType, update.Kind = nativeType, kinds[nativeType]
	if update.Kind == tasklog.KindWorkflow || update.Kind == tasklog.KindTool {
		update.Background = true
	}
}

var statuses = map[string]tasklog.Status{
	"pending":   tasklog.StatusPending,
	"running":   tasklog.StatusRunning,
	"paused":    tasklog.StatusPaused,
	"completed": tasklog.StatusCompleted,
	"failed":    tasklog.StatusFailed,
	"error":     tasklog.StatusFailed,
	"stopped":   tasklog.StatusStopped,
	"killed":    tasklog.StatusStopped,
	"cancelled": tasklog.StatusStopped,
	"canceled":  tasklog.StatusStopped,
	"timeout":   tasklog.StatusStopped,
	"timed_out": tasklog.StatusStopped,
}

// outcome returns the finished status that a notification's word stands for.
func outcome(word string) tasklog.Status {
	if status := statuses[word]; status.Finished() {
		return status
	}
	return tasklog.StatusEnded
}

func readPatch(update *source.Update, patch wire.Object) {
	update.Background = update.Background || patch.True("is_backgrounded")
	update.Activity, update.Error = patch.Text("description"), patch.Text("error")
	update.NativeStatus = patch.Text("status")
	update.Status = statuses[update.NativeStatus]
	switch {
	case update.Status.Finished():
		update.Signal, update.EndedAt = source.End, patch.Time("end_time")
	case update.Status != "":
		update.Signal = source.SetStatus
	}
}

func readNotification(update *source.Update, frame wire.Object) {
	update.Signal = source.Notify
	update.NativeStatus = frame.Text("status")
	update.Status = outcome(update.NativeStatus)
	// Without any word the life is over all the same, but no outcome has been reported.
	update.Tentative = update.NativeStatus == ""
	update.Summary, update.OutputFile = frame.Text("summary"), frame.Text("output_file")
	update.Usage = readUsage(frame)
	update.Usage.DurationMS = cmp.Or(update.Usage.DurationMS, frame.Count("duration_ms"))
	update.ExitCode = exitCode(update.Summary)
	switch {
	case isGuess(update.Summary):
		update.Guess = source.GuessAlways
	case frame.Text("reason") != "":
		update.Guess = source.GuessIfUnmentioned
	default:
		update.Guess = source.GuessAtStart
	}
}

// isGuess knows by its wording a notification that a resumed agent made up for an earlier process.
func isGuess(summary string) bool {
	return strings.HasPrefix(summary, "Background ") && strings.HasSuffix(summary, "didn't finish before the previous session ended")
}

func readUsage(frame wire.Object) tasklog.Usage {
	usage := frame.Object("usage")
	return tasklog.Usage{
		Tokens:     usage.Count("total_tokens"),
		ToolUses:   usage.Count("tool_uses"),
		DurationMS: usage.Count("duration_ms"),
	}
}

// exitPhrase must come after the last quote, so that a task's own description cannot supply it.
var exitPhrase = regexp.MustCompile(`(?:completed|failed) (?:with exit code|\(exit(?: code)?) (-?\d{1,9})[^"]*$`)

// exitCode finds a shell's exit code, which is given only in the prose of its summary.
func exitCode(summary string) *int {
	if !strings.Contains(summary, "exit ") {
		return nil
	}
	match := exitPhrase.FindStringSubmatch(summary)
	if match == nil {
		return nil
	}
	code, _ := strconv.Atoi(match[1]) // nine digits always fit
	return &code
}
