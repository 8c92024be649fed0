package codex

import (
	"cmp"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Codex has two sets of tools for subagents. Those of v1 name a child by its thread id, and answer with its state.
// Those of v2 name it by a path, and leave a line of activity. A thread may also write to its parent or a sibling,
// so only the children that it spawned itself count here.

// These tools bear on a child's lives.
const (
	toolSpawn    = "spawn_agent"
	toolWait     = "wait_agent"
	toolInput    = "send_input"
	toolClose    = "close_agent"
	toolFollowUp = "followup_task"
)

func isAgentTool(tool string) bool {
	return tool == toolSpawn || tool == toolWait || tool == toolInput || tool == toolClose || tool == toolFollowUp
}

func (s *selector) isParentOf(thread string) bool {
	_, spawned := s.Children[thread]
	return spawned
}

func (s *selector) addChild(thread, path string) {
	put(&s.Children, thread, path)
	if path != "" {
		put(&s.ByPath, path, thread)
	}
}

// keepActivity keeps a line of v2, with the tool of its call if that is one of the tools above.
func (s *selector) keepActivity(l line) []source.Kept {
	child := l.body.Text("agent_thread_id")
	if l.body.Text("kind") == "started" && child != "" {
		s.addChild(child, l.body.Text("agent_path"))
	}
	id := cmp.Or(l.body.Text("id"), l.body.Text("event_id"))
	tool := s.takeCall(id).tool
	if !s.isParentOf(child) {
		return nil
	}
	members := withText(l.body.Pick("kind", "agent_path", "model"), "id", id)
	return []source.Kept{l.frame(child, typeActivity, withText(members, "tool", tool))}
}

// keepAgentItem keeps an item of v1. The output of its call then says nothing new.
func (s *selector) keepAgentItem(l line) []source.Kept {
	s.takeCall(l.body.Text("id"))
	tool := l.body.Text("tool")
	if tool == "wait" {
		tool = toolWait
	}
	// A wait has the status of its children. Any other call that failed has had no effect.
	if tool != toolWait && l.body.Text("status") == "failed" {
		return nil
	}
	nicknames := map[string]string{}
	for receiver := range l.body.Objects("receiver_agents") {
		nicknames[receiver.Text("thread_id")] = receiver.Text("agent_nickname")
	}
	states := l.body.Object("agents_states")
	var keep []source.Kept
	for _, child := range l.body.Texts("receiver_thread_ids") {
		members := withText(l.body.Pick("prompt", "model"), "agent_nickname", nicknames[child])
		keep = append(keep, s.keepAgentCall(l, tool, child, withState(members, states, child))...)
	}
	return keep
}

// keepAgentOutput keeps the output of a call of v1, in a rollout that has no item for it.
func (s *selector) keepAgentOutput(l line, answered call) []source.Kept {
	output, _ := wire.Parse([]byte(textOf(l.body, "output"))) // The output of a refused call is a sentence.
	target := cmp.Or(answered.arguments.Text("target"), answered.arguments.Text("id"))
	prompt := withText(nil, "prompt", answered.arguments.Text("message"))
	switch {
	case answered.tool == toolSpawn && output.Text("agent_id") != "":
		return s.keepAgentCall(l, toolSpawn, output.Text("agent_id"), withText(prompt, "agent_nickname", output.Text("nickname")))
	case answered.tool == toolInput && output.Has("submission_id"):
		return s.keepAgentCall(l, toolInput, target, prompt)
	case answered.tool == toolClose && output.Has("previous_status"):
		return s.keepAgentCall(l, toolClose, target, withState(nil, output, "previous_status"))
	case answered.tool == toolWait:
		var keep []source.Kept
		for _, state := range output.Object("status") {
			keep = append(keep, s.keepAgentCall(l, toolWait, state.Name, withState(nil, wire.Object{state}, state.Name))...)
		}
		return keep
	}
	return nil
}

func (s *selector) keepAgentCall(l line, tool, child string, members wire.Object) []source.Kept {
	if tool == toolSpawn {
		s.addChild(child, "")
	}
	if !s.isParentOf(child) {
		return nil
	}
	return []source.Kept{l.frame(child, typeAgentCall, withText(members, "tool", tool))}
}

// These are the states of a child that Codex gives.
const (
	stateCompleted   = "completed"
	stateErrored     = "errored"
	stateShutDown    = "shutdown"
	stateInterrupted = "interrupted"
	stateNotFound    = "not_found"
	statePending     = "pending_init"
)

// withState adds to a frame the state of a child that a member of holder gives. That is a word, or an object with
// the word as its one name and a message as the value.
func withState(members, holder wire.Object, name string) wire.Object {
	state := holder.Object(name)
	if len(state) == 0 {
		return withText(members, "state", holder.Text(name))
	}
	word := state[0].Name
	return withOutcome(members, word, state.Text(word))
}

func withOutcome(members wire.Object, state, message string) wire.Object {
	members = withText(members, "state", state)
	if state == stateErrored {
		return withText(members, "error", message)
	}
	return withText(members, "result", message)
}

// keepNotification keeps a notice of v1, which is a message in the user's name that consists of one element.
func (s *selector) keepNotification(l line) []source.Kept {
	if l.body.Text("role") != "user" {
		return nil
	}
	var keep []source.Kept
	for part := range l.body.Objects("content") {
		text, opens := strings.CutPrefix(strings.TrimSpace(part.Text("text")), "<"+typeNotice+">")
		text, closes := strings.CutSuffix(text, "</"+typeNotice+">")
		notice, _ := wire.Parse([]byte(strings.TrimSpace(text))) // Any other text names no child.
		child := cmp.Or(notice.Text("agent_path"), notice.Text("agent_id"))
		if opens && closes && s.isParentOf(child) {
			keep = append(keep, l.frame(child, typeNotice, withState(nil, notice, "status")))
		}
	}
	return keep
}

// keepFinalAnswer keeps a notice of v2, which is a message from the child whose payload is its result or a sentence
// of Codex's.
func (s *selector) keepFinalAnswer(l line) []source.Kept {
	child := s.ByPath[l.body.Text("author")]
	text := textOf(l.body, "content")
	if child == "" || !strings.HasPrefix(text, "Message Type: FINAL_ANSWER\n") {
		return nil
	}
	_, payload, _ := strings.Cut(text, "\nPayload:\n")
	var members wire.Object
	message, errored := strings.CutPrefix(payload, "Agent errored: ")
	switch {
	case errored:
		// Advice to the parent follows the error.
		if end := strings.LastIndex(message, "\n\n"); end > 0 {
			message = message[:end]
		}
		members = withOutcome(nil, stateErrored, message)
	case payload == "Agent shut down.":
		members = withOutcome(nil, stateShutDown, "")
	case payload == "Agent was not found.":
		members = withOutcome(nil, stateNotFound, "")
	default:
		members = withOutcome(nil, stateCompleted, strings.TrimSpace(payload))
	}
	return []source.Kept{l.frame(child, typeNotice, members)}
}
