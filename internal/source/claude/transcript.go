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

// Transcript is the file in which Claude Code keeps a conversation, a session's or a subagent's.
var Transcript = &source.Dialect{
	Name:        "claude-transcript",
	Source:      tasklog.SourceClaudeCode,
	Sparse:      true,
	Recognize:   func(row wire.Object) bool { return row.Text("sessionId") != "" && row.Text("type") != "" },
	NewSelector: func() source.Selector { return &TranscriptSelector{} },
	FrameID:     noFrameID,
	Read:        readTranscript,
}

// noFrameID is for files on disk. A row can be stored as several frames, and some rows have no id.
func noFrameID(wire.Object) string { return "" }

// TranscriptSelector picks the rows that tell of tasks. A transcript without any has no run.
//
// Whenever it is [TranscriptSelector.Resting], its JSON form is all it takes to go on from there.
type TranscriptSelector struct {
	// Session, if set, is used instead of the session id on the rows.
	Session string `json:"session,omitempty"`
	// InWorkflow is true for the file of a workflow's agent, which is not a task.
	InWorkflow bool `json:"in_workflow,omitzero"`

	// Homes holds the session of each task's run. A task stays in the session that its output file
	// is named for, whatever /clear and forks do to the id on the rows. Latest is the latest of them.
	Homes  map[string]string `json:"homes,omitempty"`
	Latest string            `json:"latest,omitempty"`
	// Workflows holds the latest task of each workflow run.
	Workflows map[string]string `json:"workflows,omitempty"`
	// Notified holds the hashes of the latest notifications, each of which is written several times.
	Notified []uint64 `json:"notified,omitempty"`
	// Bound holds the shells that are killed, with no notification, when this subagent returns.
	Bound []string `json:"bound,omitempty"`
	Lich  workers  `json:"lich,omitzero"`

	// Idle is true if the model's latest message called no tool. Calls counts those that did.
	Idle     bool   `json:"idle,omitzero"`
	Calls    int    `json:"calls,omitzero"`
	LastCall string `json:"last_call,omitempty"`

	calls      heldCalls
	unanswered int
	// unread is the latest call, if LastCall does not have it yet.
	unread []byte
	// unclaimed holds the receipts that lich may yet turn out to have written.
	unclaimed []receipt
}

// Resting reports whether the selector holds nothing that a later row may need.
func (s *TranscriptSelector) Resting() bool { return s.unanswered == 0 && len(s.unclaimed) == 0 }

// The words below start with a byte that is rare in prose, which is what makes a search quick.
func has(line []byte, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(line, []byte(word)) })
}

// Skim implements [source.Selector].
func (s *TranscriptSelector) Skim(line []byte) bool {
	switch wire.Peek(line, "type") {
	case "assistant":
		s.noteMessage(line)
		return len(s.unclaimed) > 0 || s.Idle && len(s.Bound) > 0
	case "user":
		if has(line, `_use_id"`) {
			s.unanswered = max(s.unanswered-1, 0)
			return s.mayBeOfTask(line)
		}
		return s.Latest != "" || has(line, "-notification")
	case "queue-operation", "attachment":
		return has(line, "-notification", "[lich]") || len(s.unclaimed) > 0 && has(line, "lich session")
	}
	return false
}

func (s *TranscriptSelector) noteMessage(line []byte) {
	if s.Idle = !has(line, `_use"`) || !has(line, `"input"`); s.Idle {
		if has(line, `_turn"`) {
			s.calls, s.unanswered = heldCalls{}, 0
		}
		return
	}
	s.Calls++
	s.unanswered++
	s.unread = s.calls.hold(line)
	if s.Lich.Tasks != nil && has(line, "wait") {
		s.Lich.noteCall(line)
	}
}

func (s *TranscriptSelector) mayBeOfTask(line []byte) bool {
	if len(s.Lich.Collecting) > 0 || has(line, "kground") {
		return true
	}
	if at := bytes.Index(line, []byte(`UseResult"`)); at >= 0 {
		return has(line[at:], `Id"`) && mayBeReceipt(line[at:]) || has(line[at:], `k_id"`, "lich ", "never reached")
	}
	// A subagent's rows have only the text of a result.
	return has(line, "Id: ", "Monitor started", `k_id\"`, `AgentId\"`)
}

// Select implements [source.Selector].
func (s *TranscriptSelector) Select(row wire.Object) source.Selection {
	var keep []source.Kept
	switch row.Text("type") {
	case "assistant":
		keep = s.releaseUnclaimed(func(wire.Object) bool { return true })
		if row.Object("message").Text("stop_reason") == "end_turn" {
			for _, task := range s.Bound {
				keep = append(keep, source.Kept{Task: task, Cut: s.cut(row)})
			}
			s.Bound = nil
		}
	case "queue-operation":
		if row.Text("operation") == "enqueue" {
			keep = s.keepMessage(row, row.Text("content"))
		}
	case "attachment":
		switch attachment := row.Object("attachment"); attachment.Text("type") {
		case "queued_command":
			keep = s.keepMessage(row, plainText(attachment, "prompt"))
		case "hook_additional_context":
			keep = s.keepContext(attachment)
		}
	case "user":
		if block := firstBlock(row, "tool_result"); block != nil {
			keep = s.keepResult(row, block)
		} else {
			keep = s.keepPrompt(row)
		}
	}
	if len(keep) == 0 {
		return source.Selection{}
	}
	s.Latest = cmp.Or(s.Homes[keep[len(keep)-1].Task], s.Latest, s.sessionOf(row))
	return source.Selection{Session: s.Latest, Origin: row.Text("uuid") + row.Text("timestamp") + " " + row.Text("sessionId"), Keep: keep}
}

func (s *TranscriptSelector) sessionOf(row wire.Object) string {
	return cmp.Or(s.Session, row.Text("sessionId"), noSession)
}

// settle notes the session of a task, unless that is known. The path may be that of one of its files.
func (s *TranscriptSelector) settle(task string, row wire.Object, path string) {
	if s.Homes[task] == "" {
		s.Homes = with(s.Homes, task, cmp.Or(sessionInPath(path), s.sessionOf(row)))
	}
}

func with[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

// cut returns a row without its content. What the fold reads of it is added by the caller.
func (s *TranscriptSelector) cut(row wire.Object) wire.Object {
	names := []string{"type", "operation", "uuid", "sessionId", "timestamp"}
	if s.Latest == "" {
		names = append(names, "cwd", "version")
	}
	if !s.InWorkflow {
		names = append(names, "agentId")
	}
	return row.Pick(names...)
}

// keepPrompt takes a message to the model. That of a user matters once there are tasks, because it
// begins a turn. A notification to a subagent that had finished wakes it.
func (s *TranscriptSelector) keepPrompt(row wire.Object) []source.Kept {
	text, origin := plainText(row.Object("message"), "content"), row.Object("origin").Text("kind")
	if at := strings.Index(text, notificationTag); at > 0 && (origin == "task-notification" || origin == "" && row.True("isMeta")) {
		text = text[at:]
	}
	keep, agent := s.keepMessage(row, text), row.Text("agentId")
	notifies := strings.HasPrefix(text, notificationTag)
	switch {
	case notifies && agent != "" && s.Idle && !s.InWorkflow:
		s.Idle = false
		s.Homes = with(s.Homes, agent, cmp.Or(s.Latest, s.sessionOf(row)))
		return append(keep, source.Kept{Task: agent, Cut: s.cut(row).With("origin", row.Object("origin").JSON())})
	case notifies, keep != nil, s.Latest == "", agent != "", origin != "" && origin != "human",
		row.True("isMeta"), row.True("isSidechain"), row.True("isCompactSummary"),
		strings.HasPrefix(text, "[Request interrupted"), strings.HasPrefix(text, "<local-command"):
		return keep
	}
	return []source.Kept{{Cut: s.cut(row)}}
}

// plainText returns a member that is a string, or the text of one that is a list of blocks.
func plainText(object wire.Object, member string) string {
	if !object.IsArray(member) {
		return object.Text(member)
	}
	texts := object.Texts(member)
	for block := range object.Objects(member) {
		if text := block.Text("text"); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}
