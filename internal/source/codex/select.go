package codex

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

var errNoHeader = errors.New("it is of a Codex rollout that lacks its first line, which says whose tasks these are; ingest the whole file")

// selector reads a rollout, or several that were joined. Its JSON form is stored in checkpoints, so the fields that
// hold the text of commands are unexported.
type selector struct {
	header
	// InCopy is true while the lines are a copy of another thread's history.
	InCopy bool `json:"in_copy,omitzero"`
	// HasTurn is true once the thread has begun a turn of its own.
	HasTurn bool `json:"has_turn,omitzero"`
	// IsOpen is true once a frame has been kept. Until then, Preamble holds the frames that describe the run.
	IsOpen   bool          `json:"open,omitzero"`
	Preamble []source.Kept `json:"preamble,omitempty"`

	turns
	usage
	commands
	// Children maps each thread that this one has spawned to its path, which is empty in v1. ByPath is the reverse.
	Children map[string]string `json:"children,omitempty"`
	ByPath   map[string]string `json:"by_path,omitempty"`

	// calls holds the tool calls whose output may say something of a task, by id.
	calls map[string]call
	// refusedHeadless is true once a line has been refused for coming before any header. Later ones are skipped.
	refusedHeadless bool
}

// call is a tool call that has had no output yet.
type call struct {
	tool      string
	timestamp string
	arguments wire.Object
}

// maxCalls bounds the calls that are remembered, far above what a model makes at once.
const maxCalls = 1024

// line is a line of a rollout, taken apart.
type line struct {
	wire.Object
	// kind is the line's innermost type, and body the object that has it.
	kind    string
	body    wire.Object
	payload wire.Object
}

func splitLine(whole wire.Object) line {
	l := line{Object: whole, payload: whole.Object("payload")}
	l.body = l.payload
	if l.payload.Text("type") == "item_completed" {
		l.body = l.payload.Object("item")
	}
	l.kind = cmp.Or(l.body.Text("type"), l.Text("type"))
	return l
}

// frame returns a frame of a task, with the line's timestamp.
func (l line) frame(task, frameType string, members wire.Object) source.Kept {
	cut := l.Pick("timestamp").With("type", wire.Quote(frameType))
	return source.Kept{Task: task, Cut: append(cut, members...)}
}

// withText returns an object with one more member, unless the text is empty.
func withText(object wire.Object, name, text string) wire.Object {
	if text == "" {
		return object
	}
	return object.With(name, wire.Quote(text))
}

// CanCheckpoint implements [source.Resumable].
func (s *selector) CanCheckpoint() bool {
	return len(s.calls) == 0 && len(s.unclaimed) == 0 && len(s.scriptCommands) == 0
}

// Skim goes by the types of a line, which come before its text.
func (s *selector) Skim(text []byte) bool {
	outer := wire.Peek(text, "type")
	switch {
	case outer == typeMeta:
		return true
	case s.Thread == "":
		return outer == "event_msg" && !s.refusedHeadless
	case s.IsInternal:
		return false
	case outer == typeContext || outer == typeInventory:
		return true
	case outer == typeUsageRecord:
		return s.IsChild
	case outer == "event_msg":
		return s.skimEvent(text)
	case outer == "response_item":
		return s.skimResponse(text)
	}
	return false
}

func (s *selector) skimEvent(text []byte) bool {
	switch wire.Peek(text, "payload.type") {
	case typeTurnStarted, typeTurnComplete, typeTurnAborted, typeTokenCount:
		return true
	case typeUserMessage:
		return s.AwaitsPrompt
	}
	if s.AwaitsPrompt && wire.Peek(text, "payload.item.type") == "UserMessage" {
		return true
	}
	return wire.Contains(text, `"process`, `_id"`) || wire.Contains(text, `"agent`, `_thread_id"`) ||
		wire.Contains(text, `"receiver`, `_thread_ids"`)
}

func (s *selector) skimResponse(text []byte) bool {
	kind := wire.Peek(text, "payload.type")
	if s.IsChild && !s.Turn.Uncounted {
		s.Turn.Uncounted = kind == typeCall || kind == typeScript || kind == "reasoning" || wire.Peek(text, "payload.role") == "assistant"
	}
	switch kind {
	case typeCall, typeScript:
		return true
	case typeOutput:
		_, awaited := s.calls[wire.Peek(text, "payload.call_id")]
		return awaited
	case "agent_message":
		return len(s.Children) > 0
	case "message":
		return len(s.Children) > 0 && bytes.Contains(text, []byte(typeNotice))
	}
	return false
}

// Select implements [source.Selector]. A run opens with the first line that is about a task.
func (s *selector) Select(whole wire.Object) source.Selection {
	l := splitLine(whole)
	if l.kind == typeMeta {
		s.takeHeader(l)
		return source.Selection{}
	}
	if s.Thread == "" {
		s.refusedHeadless = true
		return source.Selection{Refusal: errNoHeader}
	}
	if s.isCopy(l) {
		s.inheritCount(l)
		return source.Selection{}
	}
	// A review writes the items of its reviewer into the rollout of the thread that asked for it.
	isOfOtherThread := cmp.Or(l.payload.Text("thread_id"), s.Thread) != s.Thread
	if s.IsInternal || isOfOtherThread {
		return source.Selection{}
	}
	keep := s.keep(l)
	if len(keep) == 0 {
		return source.Selection{}
	}
	keep = slices.Concat(s.Preamble, keep)
	s.Preamble = nil
	s.IsOpen = true
	return source.Selection{Session: s.Session, Origin: s.Origin, Part: s.Origin, Keep: keep}
}

// takeHeader begins a new rollout, unless the line repeats this one's header or copies that of an ancestor.
func (s *selector) takeHeader(l line) {
	next := readHeader(l.Object)
	isOfAncestor := s.Thread != "" && !s.HasTurn && !madeAfter(next.Thread, s.Thread)
	switch {
	case next.Thread == "" || next.Thread == s.Thread:
	case isOfAncestor:
		s.InCopy = true
	default:
		*s = selector{header: next}
		s.InCopy = l.payload.Has("forked_from_id") && !l.payload.Has("history_base")
		s.Preamble = []source.Kept{l.frame(s.ownTask(), typeMeta, cutHeader(l.payload))}
	}
}

// ownTask returns the task that the thread is, or "" for a root thread.
func (s *selector) ownTask() string {
	if s.IsChild {
		return s.Thread
	}
	return ""
}

// isCopy reports whether a line is part of the history that the thread inherited, and notes where that ends.
func (s *selector) isCopy(l line) bool {
	if ordinal := l.Count("ordinal"); ordinal != nil && s.OwnFrom > 0 {
		s.InCopy = *ordinal < s.OwnFrom
	} else if s.InCopy && l.kind == typeTurnStarted {
		s.InCopy = !madeAfter(l.body.Text("turn_id"), s.Thread)
	}
	return s.InCopy
}

// keep returns the frames to store for one of the thread's own lines.
func (s *selector) keep(l line) []source.Kept {
	switch l.kind {
	case typeTurnStarted, typeContext, typeUserMessage, "UserMessage":
		return s.keepTurnStart(l)
	case typeTurnComplete, typeTurnAborted:
		s.calls = nil
		s.forgetSteps()
		return s.keepTurnEnd(l)
	case typeTokenCount:
		s.endStep(l)
		s.addCount(l)
		return nil
	case typeUsageRecord:
		s.addRecord(l)
		return nil
	case typeCall:
		s.rememberCall(l)
		s.addToolUse(l)
		return nil
	case typeScript:
		s.addToolUse(l)
		return s.keepScript(l)
	case typeOutput:
		return s.keepOutput(l)
	case typeInventory:
		return s.keepInventory(l)
	case typeCommand, "exec_command_end":
		return s.keepCommand(l)
	case typeActivity, "sub_agent_activity":
		return s.keepActivity(l)
	case typeAgentCall:
		return s.keepAgentItem(l)
	case "agent_message":
		return s.keepFinalAnswer(l)
	case "message":
		return s.keepNotification(l)
	}
	return s.keepUnknown(l)
}

func (s *selector) rememberCall(l line) {
	tool := l.body.Text("name")
	mayConcernTask := isCommandTool(tool) || isAgentTool(tool)
	if !mayConcernTask || len(s.calls) >= maxCalls {
		return
	}
	arguments, _ := wire.Parse([]byte(l.body.Text("arguments"))) // A model may write anything there.
	put(&s.calls, l.body.Text("call_id"), call{tool: tool, timestamp: l.Text("timestamp"), arguments: arguments})
}

// takeCall returns the call with an id, and forgets it. The result is zero if there is none.
func (s *selector) takeCall(id string) call {
	taken := s.calls[id]
	delete(s.calls, id)
	return taken
}

func (s *selector) keepOutput(l line) []source.Kept {
	answered := s.takeCall(l.body.Text("call_id"))
	if isCommandTool(answered.tool) {
		return s.keepCommandOutput(l, answered)
	}
	return s.keepAgentOutput(l, answered)
}

// keepUnknown keeps the type of a line that names a task in a way that this release does not know.
func (s *selector) keepUnknown(l line) []source.Kept {
	namesOtherThread := cmp.Or(l.body.Text("agent_thread_id"), s.Thread) != s.Thread || l.body.Len("receiver_thread_ids") > 0
	if !namesOtherThread && !s.Running[processOf(l.body, "process_id")] {
		return nil
	}
	members := l.body.Pick("agent_thread_id", "receiver_thread_ids", "process_id", "kind", "status")
	return []source.Kept{l.frame("", typeUnknown, withText(members, "name", l.kind))}
}

// put sets an entry of a map that may be nil.
func put[V any](entries *map[string]V, key string, value V) {
	if *entries == nil {
		*entries = map[string]V{}
	}
	(*entries)[key] = value
}

// textOf returns the first text in a member, which is a string or a list of parts.
func textOf(object wire.Object, name string) string {
	for part := range object.Objects(name) {
		if text := part.Text("text"); text != "" {
			return text
		}
	}
	return object.Text(name)
}
