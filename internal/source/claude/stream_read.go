package claude

import (
	"cmp"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// memoCalledAt is the key under which the memo carries the time of a launching call to the start that is
// stored right after it.
const memoCalledAt = "called_at"

// readStream is the Read function of [Stream].
func readStream(memo source.Memo, task string, frame wire.Object) source.Facts {
	facts := source.Facts{
		At:        cmp.Or(frame.Time("written_at"), frame.Time("timestamp")),
		SessionID: frame.Text("session_id"),
	}
	if frame.True(unknownMember) {
		facts.NotUnderstood = true
		return facts
	}
	if frame.True(answeredMember) || frame.Text("type") == "control_request" {
		facts.Updates = []source.Update{readWait(task, frame)}
		return facts
	}
	switch frame.Text("type") {
	case "system":
		readSystemFrame(&facts, memo, frame)
	case "result":
		facts.Cost = readResultCost(frame)
		facts.Turn = source.UserTurnEnded
		if origin := frame.Object("origin"); origin != nil && origin.Text("kind") != "human" {
			facts.Turn = source.OtherTurnEnded
		}
	case "assistant": // The frame is a launching call.
		memo[memoCalledAt] = frame.Text("timestamp")
		facts.At = time.Time{} // The frame was buffered, so its time does not show how far the run has come.
		update := source.Update{Task: task, Parent: frame.Text("agent_id")}
		describeCall(&update, frame)
		facts.Updates = []source.Update{update}
	case "user":
		if frame.Has("report") {
			facts.Updates = []source.Update{readHandBack(task, frame)}
		} else {
			facts.Updates = []source.Update{readReceipt(task, frame, frame.Object("tool_use_result"))}
		}
	}
	return facts
}

func readSystemFrame(facts *source.Facts, memo source.Memo, frame wire.Object) {
	subtype := frame.Text("subtype")
	switch subtype {
	case "init":
		readInit(facts, frame)
		return
	case taskInventory:
		readInventory(facts, frame)
		return
	}

	update := readTaskFields(frame)
	switch subtype {
	case taskStarted:
		readStart(&update, memo, frame)
	case taskProgress:
		latestInTree := readProgress(&update, frame)
		facts.At = cmp.Or(facts.At, latestInTree)
	case taskUpdated:
		readPatch(&update, frame.Object("patch"))
		facts.At = cmp.Or(facts.At, update.EndedAt)
		facts.NotUnderstood = update.NativeStatus != "" && update.Status == ""
	case taskNotification:
		readNotificationFrame(&update, frame)
		facts.NotUnderstood = update.NativeStatus != "" && statusByWord[update.NativeStatus] == ""
	default:
		return
	}
	facts.Unreadable = update.Task == ""
	facts.Updates = []source.Update{update}
}

// readInit reads the frame with which every turn begins.
func readInit(facts *source.Facts, frame wire.Object) {
	facts.Folder = frame.Text("cwd")
	facts.Model = frame.Text("model")
	facts.AgentVersion = frame.Text("claude_code_version")
	facts.Turn = source.TurnBegan
	if len(frame.Texts("user_message_uuids")) > 0 {
		facts.Turn = source.UserTurnBegan
	}
}

// readInventory reads the list of live background tasks. If an entry names no task, the list counts only
// as progress of the others, because that entry could be any of the tasks that seem to have left.
func readInventory(facts *source.Facts, frame wire.Object) {
	if !frame.IsArray("tasks") {
		facts.Unreadable = true
		return
	}
	entries := frame.Len("tasks")
	// An update is large, so the list is not left to grow. An entry that names a task takes at least this text.
	facts.Updates = make([]source.Update, 0, min(entries, len(frame.Raw("tasks"))/len(`{"task_id":"a"}`)))
	for entry := range frame.Objects("tasks") {
		update := readTaskFields(entry)
		if update.Task == "" {
			continue
		}
		update.Signal = source.Progress
		update.Background = true
		update.Ambient = new(entry.True("ambient")) // An entry is whole, so a flag that it lacks is off.
		update.Title = entry.Text("description")
		update.StartedAt = entry.Time("start_time")
		facts.Updates = append(facts.Updates, update)
	}
	facts.Inventory = len(facts.Updates) == entries
	facts.Unreadable = !facts.Inventory && len(facts.Updates) == 0
}

// readTaskFields reads the fields that task frames and inventory entries share.
func readTaskFields(frame wire.Object) source.Update {
	update := source.Update{
		Task:       frame.Text("task_id"),
		Life:       frame.Text("run_id"),
		Call:       frame.Text("tool_use_id"),
		Parent:     frame.Text("parent_task_id"),
		Background: frame.True("is_backgrounded"),
		Ambient:    frame.Bool("ambient"),
	}
	setType(&update, frame.Text("task_type"))
	describeSubagent(&update, frame.Text("subagent_type"), "")
	return update
}

func readStart(update *source.Update, memo source.Memo, frame wire.Object) {
	update.Signal = source.Start
	update.Title = frame.Text("description")
	// A workflow's prompt is its script, and that of a subagent which a notification woke may be the notification.
	if prompt := frame.Text("prompt"); update.Kind == tasklog.KindAgent && !strings.HasPrefix(prompt, notificationStart) {
		update.Prompt = prompt
	}
	update.StartedAt, _ = time.Parse(time.RFC3339Nano, memo[memoCalledAt]) // It is zero if no call was stored.
	delete(memo, memoCalledAt)
	if name := frame.Text("workflow_name"); name != "" {
		update.Tree = &source.Tree{Name: name}
	}
}

// readProgress returns the latest time in the frame's workflow entries, or zero if there is none.
func readProgress(update *source.Update, frame wire.Object) time.Time {
	update.Signal = source.Progress
	update.Usage = readUsage(frame)
	update.Activity = frame.Text("description")
	update.LastTool = frame.Text("last_tool_name")
	tree, latest := readTree(frame, "workflow_progress")
	update.Tree = tree
	// A subagent's summary is a line on what it is doing. A workflow's is only its title.
	isWorkflow := tree != nil || strings.HasPrefix(update.Task, "w")
	if !isWorkflow {
		update.Activity = cmp.Or(frame.Text("summary"), update.Activity)
	}
	return latest
}

// readPatch reads the changed fields in a task_updated frame. A status that is unknown gives no signal.
func readPatch(update *source.Update, patch wire.Object) {
	if patch.True("is_backgrounded") {
		update.Background = true
	}
	update.Activity = patch.Text("description")
	update.Error = patch.Text("error")
	update.NativeStatus = patch.Text("status")
	update.Status = statusByWord[update.NativeStatus]
	switch {
	case update.Status.Finished():
		update.Signal = source.End
		update.EndedAt = patch.Time("end_time")
	case update.Status != "":
		update.Signal = source.SetStatus
	}
}

func readNotificationFrame(update *source.Update, frame wire.Object) {
	update.Signal = source.Notify
	update.NativeStatus = frame.Text("status")
	update.Status = finishedStatus(update.NativeStatus)
	// Without a status the life is over all the same, but no outcome has been reported.
	update.Tentative = update.NativeStatus == ""
	update.Summary = unlessHandedBack(frame.Text("summary"))
	update.OutputFile = frame.Text("output_file")
	update.Usage = readUsage(frame)
	update.Usage.DurationMS = cmp.Or(update.Usage.DurationMS, frame.Count("duration_ms"))
	update.ExitCode = exitCodeInSummary(update.Summary)
	switch {
	case isGuessSummary(update.NativeStatus, update.Summary):
		update.Guess = source.GuessAlways
	case frame.Text("reason") != "":
		update.Guess = source.GuessIfUnmentioned
	default:
		update.Guess = source.GuessAtStart
	}
}

func readUsage(frame wire.Object) tasklog.Usage {
	usage := frame.Object("usage")
	return tasklog.Usage{
		Tokens:     usage.Count("total_tokens"),
		ToolUses:   usage.Count("tool_uses"),
		DurationMS: usage.Count("duration_ms"),
	}
}
