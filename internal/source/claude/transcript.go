package claude

import (
	"bytes"
	"cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Transcript is the file in which Claude Code keeps the conversation of a session or of a subagent.
var Transcript = &source.Dialect{
	Name:        "claude-transcript",
	Source:      tasklog.SourceClaudeCode,
	Sparse:      true,
	Recognize:   func(row wire.Object) bool { return row.Text("sessionId") != "" && row.Text("type") != "" },
	NewSelector: func() source.Selector { return &TranscriptSelector{} },
	FrameID:     noFrameID,
	Read:        readTranscript,
}

// noFrameID is the FrameID function of the dialects on disk. They cannot use the ids of rows, because a
// row can be stored as several frames, and some rows have no id.
func noFrameID(wire.Object) string { return "" }

// TranscriptSelector keeps the rows that are about tasks. A transcript without any has no run.
//
// Its JSON form is stored. Whenever [TranscriptSelector.CanCheckpoint] is true, that form is all that a new
// selector needs to go on from the same place.
type TranscriptSelector struct {
	// Session, if the caller sets it, is used instead of the session id on the rows.
	Session string `json:"session,omitempty"`
	// InWorkflow is set by the caller for the transcript of a workflow's agent, which is not a task.
	InWorkflow bool `json:"in_workflow,omitzero"`

	// SessionByTask maps each task to its session. A task stays in the session that its output file is named for,
	// whatever /clear and forks do to the id on the rows.
	SessionByTask map[string]string `json:"homes,omitempty"`
	// LatestSession is the session of the latest selection. It is empty until a row has been kept.
	LatestSession string `json:"latest,omitempty"`
	// Workflows maps Claude Code's id for each run of a workflow to the latest task that ran it.
	Workflows map[string]string `json:"workflows,omitempty"`
	// Notified holds the hashes of the latest notifications, because each is written several times. It also
	// holds the guessHash of each task whose end was guessed.
	Notified []uint64 `json:"notified,omitempty"`
	// OwnedShells lists the shells that are killed, with no notification, when this subagent returns.
	OwnedShells []string    `json:"bound,omitempty"`
	Lich        lichWorkers `json:"lich,omitzero"`

	// Idle is true if the model's latest message called no tool.
	Idle bool `json:"idle,omitzero"`
	// CallCount counts the model's messages that called a tool.
	CallCount int `json:"calls,omitzero"`
	// LastCall is the JSON text of the snapshot that Progress made last.
	LastCall string `json:"last_call,omitempty"`

	calls callBuffer
	// openCalls counts the calls whose results have not come yet.
	openCalls int
	// unparsedCall is the line of the latest call, until Progress has made LastCall from it.
	unparsedCall []byte
	// undecided holds the receipts that may be lich's or Claude Code's own. A later row shows which.
	undecided []toolResult
}

// CanCheckpoint reports whether a later row can need none of the state that the JSON form leaves out.
func (s *TranscriptSelector) CanCheckpoint() bool { return s.openCalls == 0 && len(s.undecided) == 0 }

// Skim implements [source.Selector].
func (s *TranscriptSelector) Skim(line []byte) bool {
	switch wire.Peek(line, "type") {
	case "assistant":
		s.trackModelMessage(line)
		mayEndShells := s.Idle && len(s.OwnedShells) > 0
		return mayEndShells || len(s.undecided) > 0
	case "user":
		isToolResult := containsAny(line, `_use_id"`) // "tool_use_id"
		if isToolResult {
			s.openCalls = max(s.openCalls-1, 0)
			return s.resultMayBeAboutTask(line)
		}
		// Once there are tasks, every prompt matters, because it may begin a turn.
		return s.LatestSession != "" || containsAny(line, "-notification")
	case "queue-operation", "attachment":
		if containsAny(line, "-notification", "[lich]") {
			return true
		}
		return len(s.undecided) > 0 && containsAny(line, "lich session")
	default:
		return false
	}
}

// trackModelMessage counts and buffers the tool call in a row of the type "assistant", if it has one.
func (s *TranscriptSelector) trackModelMessage(line []byte) {
	callsTool := containsAny(line, `_use"`) && containsAny(line, `"input"`) // "tool_use"
	s.Idle = !callsTool
	if !callsTool {
		endsTurn := containsAny(line, `_turn"`) // "end_turn"
		if endsTurn {
			s.calls = callBuffer{}
			s.openCalls = 0
		}
		return
	}
	s.CallCount++
	s.openCalls++
	s.unparsedCall = s.calls.add(line)
	if s.Lich.hasLaunched() && containsAny(line, "wait") {
		s.Lich.trackWaitCalls(line)
	}
}

// resultMayBeAboutTask reports whether keepToolResult could keep something of a row with a tool's result.
func (s *TranscriptSelector) resultMayBeAboutTask(line []byte) bool {
	if len(s.Lich.OpenWaits) > 0 || containsAny(line, "kground") { // "background"
		return true
	}
	start := bytes.Index(line, []byte(`UseResult"`)) // "toolUseResult"
	if start < 0 {
		// A subagent's rows have only the text of a result. These are the phrases that resultFromText reads:
		// "agentId: ", a Monitor's start, and "task_id" and "resumedAgentId" in quoted JSON.
		return containsAny(line, "Id: ", "Monitor started", `k_id\"`, `AgentId\"`)
	}
	result := line[start:]
	// Besides receipts, there are results with a "task_id", and the answers and errors of lich.
	return mayBeReceipt(result) || containsAny(result, `k_id"`, "lich ", "never reached")
}

// Select implements [source.Selector].
func (s *TranscriptSelector) Select(row wire.Object) source.Selection {
	keep := s.keep(row)
	if len(keep) == 0 {
		return source.Selection{}
	}
	lastTask := keep[len(keep)-1].Task
	s.LatestSession = cmp.Or(s.SessionByTask[lastTask], s.LatestSession, s.sessionOf(row))
	return source.Selection{
		Session: s.LatestSession,
		Origin:  row.Text("uuid") + row.Text("timestamp") + " " + row.Text("sessionId"),
		Keep:    keep,
	}
}

// keep returns the frames to store on account of a row.
func (s *TranscriptSelector) keep(row wire.Object) []source.Kept {
	switch row.Text("type") {
	case "assistant":
		return s.keepModelMessage(row)
	case "queue-operation":
		if row.Text("operation") == "enqueue" {
			keep, _ := s.keepText(row, row.Text("content"))
			return keep
		}
	case "attachment":
		attachment := row.Object("attachment")
		switch attachment.Text("type") {
		case "queued_command":
			keep, _ := s.keepText(row, plainText(attachment, "prompt"))
			return keep
		case "hook_additional_context":
			return s.keepHookContext(attachment)
		}
	case "user":
		if block := firstBlock(row, "tool_result"); block != nil {
			return s.keepToolResult(row, block)
		}
		return s.keepPrompt(row)
	}
	return nil
}

// keepModelMessage handles a row of the type "assistant". If lich had taken a call over, it would have
// said so before the model went on, so all undecided receipts are Claude Code's own. If the row ends the
// subagent's turn, it is also kept as the end of each shell that the subagent owns.
func (s *TranscriptSelector) keepModelMessage(row wire.Object) []source.Kept {
	keep := s.keepUndecided(func(toolResult) bool { return true })
	if row.Object("message").Text("stop_reason") == "end_turn" {
		for _, shell := range s.OwnedShells {
			keep = append(keep, source.Kept{Task: shell, Cut: s.cutRow(row)})
		}
		s.OwnedShells = nil
	}
	return keep
}

// cutRow returns a row without its content. The caller adds what the fold needs of that.
func (s *TranscriptSelector) cutRow(row wire.Object) wire.Object {
	names := []string{"type", "operation", "uuid", "sessionId", "timestamp"}
	if s.LatestSession == "" { // Only the first selection has to describe the run.
		names = append(names, "cwd", "version")
	}
	if !s.InWorkflow { // The agentId becomes a task's parent, and a workflow's agent cannot be one.
		names = append(names, "agentId")
	}
	return row.Pick(names...)
}

func (s *TranscriptSelector) sessionOf(row wire.Object) string {
	return cmp.Or(s.Session, row.Text("sessionId"), unknownSession)
}

// assignSession decides which session a task belongs to, unless that is known. It goes by the path of one
// of the task's files, which may be empty, and otherwise by the row.
func (s *TranscriptSelector) assignSession(task string, row wire.Object, path string) {
	if s.SessionByTask[task] == "" {
		s.SessionByTask = withEntry(s.SessionByTask, task, cmp.Or(sessionInPath(path), s.sessionOf(row)))
	}
}

var sessionFolderPattern = lazyRegexp(`[/\\]([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})[/\\](?:tasks|subagents)[/\\]`)

// sessionInPath returns the session whose folder holds a task's file, or "".
func sessionInPath(path string) string {
	if match := sessionFolderPattern().FindStringSubmatch(path); match != nil {
		return match[1]
	}
	return ""
}

// withEntry sets an entry of a map, which it creates if it is nil, and returns the map.
func withEntry[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}
