package claude

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Snapshots holds what a session's folder says of its tasks in ways that change in place: how far
// each subagent has come, and each workflow's final file. Its frames are made, not selected.
var Snapshots = &source.Dialect{
	Name:        "claude-snapshots",
	Source:      tasklog.SourceClaudeCode,
	Sparse:      true,
	Recognize:   func(wire.Object) bool { return false },
	NewSelector: func() source.Selector { return nil },
	FrameID:     noFrameID,
	Read:        readSnapshot,
}

// Progress returns the snapshot of the subagent whose transcript this is: its latest call of a tool,
// without the input. The Task is empty if there has been none.
func (s *TranscriptSelector) Progress() source.Kept {
	if row, err := wire.Parse(s.unread); err == nil && row.Has("agentId") {
		message, call := row.Object("message"), firstBlock(row, "tool_use")
		usage := message.Object("usage").Pick("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
		cut := slices.Concat(row.Pick("type", "agentId", "timestamp"), call.Pick("name"), call.Object("input").Pick("description"))
		s.LastCall = cut.With("usage", usage.JSON()).With("calls", strconv.Itoa(s.Calls)).JSON()
	}
	s.unread = nil
	cut := wire.Split([]byte(s.LastCall))
	return source.Kept{Task: cut.Text("agentId"), Cut: cut}
}

// FinalFile returns the snapshot of the file that a workflow leaves at its end, without its script,
// logs and result.
func FinalFile(file wire.Object) source.Kept {
	return source.Kept{Task: file.Text("taskId"), Cut: file.Pick("runId", "taskId", "timestamp", "status", "error", "workflowName",
		"startTime", "durationMs", "totalTokens", "totalToolCalls", "workflowProgress")}
}

func readSnapshot(_ source.Memo, task string, frame wire.Object) source.Facts {
	update := source.Update{Task: task, IfKnown: true, ByTime: true}
	if frame.Has("taskId") {
		readFinalFile(&update, frame)
	} else {
		readLastCall(&update, frame)
	}
	return source.Facts{At: frame.Time("timestamp"), Updates: []source.Update{update}}
}

func readLastCall(update *source.Update, frame wire.Object) {
	update.LastTool, update.Usage.ToolUses = frame.Text("name"), frame.Count("calls")
	if update.Activity = update.LastTool; frame.Text("description") != "" {
		update.Activity = "Running " + frame.Text("description")
	}
	usage := frame.Object("usage")
	for _, member := range usage {
		if n := usage.Count(member.Name); n != nil {
			update.Usage.Tokens = new(*cmp.Or(update.Usage.Tokens, new(int64)) + *n)
		}
	}
}

func readFinalFile(update *source.Update, file wire.Object) {
	update.Tree, _ = readTree(file, "workflowProgress")
	update.Tree = cmp.Or(update.Tree, &source.Tree{})
	update.Tree.Name = file.Text("workflowName")
	update.Usage = tasklog.Usage{Tokens: file.Count("totalTokens"), ToolUses: file.Count("totalToolCalls"), DurationMS: file.Count("durationMs")}
	if status := statuses[file.Text("status")]; status.Finished() {
		update.Signal, update.Status, update.NativeStatus = source.End, status, file.Text("status")
	}
	if update.Status == tasklog.StatusFailed { // a stop leaves only a stack trace there
		update.Error = file.Text("error")
	}
}
