// Package claude is the dialect of Claude Code.
package claude

import (
	"cmp"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Stream is the output of `claude -p --output-format stream-json --verbose`.
var Stream = &source.Dialect{
	Name:        "claude-stream",
	Source:      tasklog.SourceClaudeCode,
	Recognize:   recognizeStream,
	Hint:        adviseStream,
	NewSelector: func() source.Selector { return &streamSelector{runOf: map[string]string{}} },
	FrameID:     func(frame wire.Object) string { return frame.Text("uuid") },
	Read:        readStream,
}

// The subtypes of the five task frames.
const (
	inventory        = "background_tasks_changed"
	taskStarted      = "task_started"
	taskProgress     = "task_progress"
	taskUpdated      = "task_updated"
	taskNotification = "task_notification"
)

const (
	wrongFormat = "this is what `claude --output-format json` prints, and it has no task frames; " +
		"run claude with `--output-format stream-json --verbose`"
	// noSession stands in until a frame has a session id.
	noSession = "unknown"
)

func isTaskFrame(frame wire.Object) bool {
	return frame.Text("type") == "system" &&
		slices.Contains([]string{taskProgress, inventory, taskStarted, taskUpdated, taskNotification}, frame.Text("subtype"))
}

// recognizeStream does not go by a result, because a result alone is the other output format.
func recognizeStream(frame wire.Object) bool {
	switch frame.Text("type") {
	case "system", "assistant", "user", "stream_event", "command_lifecycle", "conversation_reset":
		return frame.Text("session_id") != "" && !frame.Has("sessionId") || isTaskFrame(frame)
	}
	return false
}

func adviseStream(frame wire.Object) string {
	if frame.Text("type") == "result" && frame.Has("session_id") {
		return wrongFormat
	}
	return ""
}

type streamSelector struct {
	// runOf maps each session id to the first one of its process. A file may hold several processes.
	runOf map[string]string
	// latest is the session of the latest frame, and cleared that of a run whose id is about to change.
	latest, cleared string
	sawTask         bool
	calls           heldCalls
	// started holds the task and the call of the latest starts. A subagent that wakes names its first call again.
	started []string
}

func (s *streamSelector) Skim(line []byte) bool {
	switch wire.Peek(line, "type") {
	case "system", "result", "conversation_reset", "command_lifecycle": // the last may be a process's first
		return true
	case "assistant":
		s.calls.hold(line)
	case "user":
		if mayBeReceipt(line) && wire.Contains(line, `"tool`, `_use_result"`) {
			return true
		}
	}
	// A task frame may have been written onto the end of a line that was cut short.
	return s.latest == "" || wire.Contains(line, "task", `_id"`)
}

func (s *streamSelector) Select(frame wire.Object) source.Selection {
	selection := source.Selection{Origin: frame.Text("uuid"), Keep: s.keep(frame)}
	if selection.Keep == nil && selection.Origin == "" {
		return source.Selection{}
	}
	selection.Session = s.session(frame.Text("session_id"))
	if frame.Text("type") == "conversation_reset" {
		s.cleared = selection.Session
	}
	if !s.sawTask {
		selection.Unconfirmed = wrongFormat
	}
	return selection
}

// session returns the session of the run that a frame with this id belongs to.
func (s *streamSelector) session(id string) string {
	if id != "" && s.runOf[id] == "" {
		s.runOf[id] = cmp.Or(s.cleared, id)
		s.cleared = ""
	}
	s.latest = cmp.Or(s.runOf[id], s.latest, noSession)
	return s.latest
}

func (s *streamSelector) keep(frame wire.Object) []source.Kept {
	cut := func(names ...string) wire.Object {
		return frame.Pick(append(names, "type", "subtype", "uuid", "session_id", "timestamp", "written_at")...)
	}
	switch kind, subtype := frame.Text("type"), frame.Text("subtype"); {
	case isTaskFrame(frame):
		s.sawTask = true
		kept := source.Kept{Task: frame.Text("task_id")}
		if id := frame.Text("tool_use_id"); subtype == taskStarted && !slices.Contains(s.started, kept.Task+" "+id) {
			s.started = appendRecent(s.started, kept.Task+" "+id)
			if call := s.calls.release(id); call != nil {
				return []source.Kept{{Task: kept.Task, Cut: call}, kept}
			}
		}
		return []source.Kept{kept}
	case kind == "system" && subtype == "init":
		return []source.Kept{{Cut: cut("cwd", "model", "claude_code_version", "user_message_uuids")}}
	case kind == "result":
		return []source.Kept{{Cut: cut("origin", "is_error", "num_turns", "result_index", "duration_ms")}}
	case kind == "conversation_reset":
		return []source.Kept{{Cut: cut("trigger")}}
	case kind == "user":
		result := frame.Object("tool_use_result")
		if task := launchedTask(result); task != "" {
			receipt := cut().With("message", cutToolResults(frame)).With("tool_use_result", cutReceipt(withOutputFile(frame, result, task)).JSON())
			return []source.Kept{{Task: task, Cut: receipt}}
		}
	}
	return nil
}
