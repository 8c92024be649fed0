package claude

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Stream is the output of `claude -p --output-format stream-json --verbose`.
var Stream = &source.Dialect{
	Name:        "claude-stream",
	Source:      tasklog.SourceClaudeCode,
	Revision:    1,
	Recognize:   recognizeStream,
	Hint:        streamHint,
	NewSelector: func() source.Selector { return &streamSelector{firstSessionID: map[string]string{}} },
	FrameID:     func(frame wire.Object) string { return frame.Text("uuid") },
	Read:        readStream,
}

// The subtypes of the five task frames.
const (
	taskInventory    = "background_tasks_changed"
	taskStarted      = "task_started"
	taskProgress     = "task_progress"
	taskUpdated      = "task_updated"
	taskNotification = "task_notification"
)

// unknownSession is the session of the frames that come before any with a session id.
const unknownSession = "unknown"

func isTaskFrame(frame wire.Object) bool {
	if frame.Text("type") != "system" {
		return false
	}
	switch frame.Text("subtype") {
	case taskInventory, taskStarted, taskProgress, taskUpdated, taskNotification:
		return true
	default:
		return false
	}
}

// recognizeStream reports whether a frame belongs to the stream. A frame of the type "result" does not
// count, because `--output-format json` prints one too.
func recognizeStream(frame wire.Object) bool {
	switch frame.Text("type") {
	case "system", "assistant", "user", "stream_event", "command_lifecycle", "conversation_reset":
		// The rows of a transcript have some of the same types, but call the member sessionId.
		hasStreamSessionID := frame.Text("session_id") != "" && !frame.Has("sessionId")
		return hasStreamSessionID || isTaskFrame(frame)
	default:
		return false
	}
}

// isStreamFrame is recognizeStream for a line that has not been parsed. It needs a session id.
func isStreamFrame(line []byte) bool {
	if !bytes.Contains(line, []byte(`"session_id"`)) {
		return false
	}
	frame, err := wire.Parse(line)
	return err == nil && recognizeStream(frame)
}

// finalAnswer returns the text with which a line ends a turn, or "".
func finalAnswer(line []byte) string {
	if wire.Peek(line, "type") != "result" || wire.Peek(line, "session_id") == "" {
		return ""
	}
	frame, _ := wire.Parse(line) // A broken line gives an empty frame, which has no answer.
	return frame.Text("result")
}

// streamSelector keeps the task frames, the boundaries of turns, and each task's launching call and receipt.
type streamSelector struct {
	// firstSessionID maps each session id to the first one of its process, which is the session of the
	// run. A process changes its id at /clear, and one input may hold several processes.
	firstSessionID map[string]string
	// latestSession is the session of the latest selection.
	latestSession string
	// clearedSession is set from a /clear until the next new id, which continues that session.
	clearedSession string

	sawTaskFrame bool
	calls        callBuffer
	requests     openRequests
	// recentStarts holds the task and the call of the latest starts. A subagent that resumes names its
	// first call again, and that call must not be stored a second time.
	recentStarts []string
}

// Skim implements [source.Selector].
func (s *streamSelector) Skim(line []byte) bool {
	kind := wire.Peek(line, "type")
	if kind != "assistant" && s.requests.mayBeAnswered(line) {
		return true
	}
	switch kind {
	case "system", "control_request", "result", "conversation_reset":
		return true
	case "command_lifecycle": // It is never stored, but as a process's first frame it opens the run.
		return true
	case "assistant":
		s.calls.add(line)
	case "user":
		if mayBeAboutTask(line) {
			return true
		}
	default:
		if !slices.Contains(framesWithoutNews, kind) && mayNameTask(line, 0) {
			return true
		}
	}
	if s.latestSession == "" { // Any frame may be the one that opens the run.
		return true
	}
	// A task frame may have been written onto the end of a line that was cut short.
	return wire.Contains(line, "task", `_id"`)
}

// mayBeAboutTask reports whether keepUserFrame could keep a line. A subagent's frames name that subagent.
func mayBeAboutTask(line []byte) bool {
	if containsAny(line, `handback"`) {
		return true
	}
	start := bytes.Index(line, []byte(`_use_result"`)) // "tool_use_result"
	return start >= 0 && mayNameTask(line[start:], 0)
}

// Select implements [source.Selector].
func (s *streamSelector) Select(frame wire.Object) source.Selection {
	selection := source.Selection{Origin: frame.Text("uuid"), Keep: append(s.requests.keepAnswer(frame), s.keep(frame)...)}
	if selection.Keep == nil && selection.Origin == "" {
		return source.Selection{}
	}
	selection.Session = s.resolveSession(frame.Text("session_id"))
	if frame.Text("type") == "conversation_reset" {
		s.clearedSession = selection.Session
	}
	if !s.sawTaskFrame {
		selection.ArrayCaveat = arrayCaveat
	}
	return selection
}

// resolveSession returns the session of the run that a frame with this session id belongs to.
// A frame without an id belongs with the frame before it.
func (s *streamSelector) resolveSession(id string) string {
	isNewID := id != "" && s.firstSessionID[id] == ""
	if isNewID {
		s.firstSessionID[id] = cmp.Or(s.clearedSession, id)
		s.clearedSession = ""
	}
	s.latestSession = cmp.Or(s.firstSessionID[id], s.latestSession, unknownSession)
	return s.latestSession
}

// keep returns the frames to store on account of one, or nil.
func (s *streamSelector) keep(frame wire.Object) []source.Kept {
	if isTaskFrame(frame) {
		return s.keepTaskFrame(frame)
	}
	if frame.Text("type") == "control_request" {
		return s.requests.keepRequest(frame)
	}
	isFromOtherProgram := !frame.Has("session_id") && !frame.Has("uuid")
	if isFromOtherProgram {
		return nil
	}
	switch frame.Text("type") {
	case "system":
		if frame.Text("subtype") == "init" {
			return []source.Kept{{Cut: cutStreamFrame(frame, "cwd", "model", "claude_code_version", "user_message_uuids")}}
		}
	case "result":
		return []source.Kept{{Cut: cutResult(frame)}}
	case "conversation_reset":
		return []source.Kept{{Cut: cutStreamFrame(frame, "trigger")}}
	case "user":
		return s.keepUserFrame(frame)
	}
	return keepUnknownFrame(frame)
}

// framesWithoutNews are the types and subtypes of the frames that name a task or an agent only as the one that
// they belong to.
var framesWithoutNews = []string{
	"assistant", "stream_event", "tool_progress", "tool_use_summary", "control_response",
	"status", "api_retry", "permission_denied", "compact_boundary", "thinking_tokens", "hook_started", "hook_progress", "hook_response",
}

// keepUnknownFrame keeps the outline of a frame of an unknown kind, if it names a task or is named like a task frame.
func keepUnknownFrame(frame wire.Object) []source.Kept {
	kind := cmp.Or(frame.Text("subtype"), frame.Text("type"))
	task := namedTask(frame)
	isAboutTask := task != "" || strings.HasPrefix(kind, "task_") || strings.HasPrefix(kind, "background_task")
	if !isAboutTask || slices.Contains(framesWithoutNews, kind) {
		return nil
	}
	return []source.Kept{{Task: task, Cut: markUnknown(outline(frame))}}
}

// keepTaskFrame keeps a task frame whole. Before a start it also keeps the launching call, which has the
// task's command and the time at which it began.
func (s *streamSelector) keepTaskFrame(frame wire.Object) []source.Kept {
	s.sawTaskFrame = true
	task := frame.Text("task_id")
	whole := source.Kept{Task: task}
	if frame.Text("subtype") != taskStarted {
		return []source.Kept{whole}
	}

	callID := frame.Text("tool_use_id")
	start := task + " " + callID
	if slices.Contains(s.recentStarts, start) {
		return []source.Kept{whole}
	}
	s.recentStarts = appendRecent(s.recentStarts, start)
	call, _ := s.calls.find(callID)
	if call == nil {
		return []source.Kept{whole}
	}
	return []source.Kept{{Task: task, Cut: call}, whole}
}

// keepUserFrame keeps a frame of the type "user" if it is a receipt or a hand-back. Any other result that names
// a task is no news, because the stream has task frames, unless the task has had none.
func (s *streamSelector) keepUserFrame(frame wire.Object) []source.Kept {
	if task, report := handedBack(frame.Object("origin"), plainText(frame.Object("message"), "content")); task != "" {
		return []source.Kept{{Task: task, Cut: cutStreamFrame(frame).With("report", wire.Quote(report))}}
	}
	result := frame.Object("tool_use_result")
	cut := cutStreamFrame(frame).With("message", cutResultMessage(frame))
	// A teammate's task frames have another id than its receipt.
	if task := launchedTask(result); task != "" && result.Text("status") != teammateStatus {
		result = withOutputFile(frame, result, task)
		return []source.Kept{{Task: task, Cut: cut.With("tool_use_result", cutReceipt(result).JSON())}}
	}
	repeatsTaskFrame := result.Has("task_type") || statusByWord[result.Text("status")].Finished()
	if namedTask(result) == "" || repeatsTaskFrame {
		return nil
	}
	callID := firstBlock(frame, "tool_result").Text("tool_use_id")
	call, _ := s.calls.find(callID)
	task := unknownResultTask(firstBlock(call, "tool_use").Text("name"), result)
	hasStarted := slices.ContainsFunc(s.recentStarts, func(start string) bool {
		return strings.HasPrefix(start, task+" ") || strings.HasSuffix(start, " "+callID)
	})
	if task == "" || hasStarted {
		return nil
	}
	return []source.Kept{{Task: task, Cut: markUnknown(cut.With("tool_use_result", outline(result).JSON()))}}
}

// cutStreamFrame returns a frame with only the named members and those that identify and date it.
func cutStreamFrame(frame wire.Object, names ...string) wire.Object {
	return frame.Pick(append(names, "type", "subtype", "uuid", "session_id", "timestamp", "written_at")...)
}
