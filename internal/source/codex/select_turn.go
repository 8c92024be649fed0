package codex

import (
	"cmp"
	"slices"

	"github.com/tasklog-dev/tasklog/internal/source"
)

// turns is the selector's knowledge of the thread's own turns.
type turns struct {
	// AwaitsPrompt is true from the start of a subagent's turn until its first message.
	AwaitsPrompt bool `json:"awaits_prompt,omitzero"`
	// Model is the latest that was kept.
	Model string `json:"model,omitempty"`
}

// keepTurnStart keeps what the first lines of a turn say.
func (s *selector) keepTurnStart(l line) []source.Kept {
	switch {
	case l.kind == typeTurnStarted:
		s.HasTurn = true
		s.AwaitsPrompt = s.IsChild
		s.Turn.cutShort()
		ofKilledTurn := s.unstoredUsage()
		s.Turn = turnUsage{ID: l.body.Text("turn_id")}
		s.Turn.changedBy(l)
		return append(ofKilledTurn, s.keepOfThread(l.frame(s.ownTask(), typeTurnStarted, l.body.Pick("turn_id")))...)
	case l.kind == typeContext && l.body.Text("model") != s.Model:
		s.Model = l.body.Text("model")
		return s.keepOfThread(l.frame(s.ownTask(), typeContext, l.body.Pick("model")))
	case l.kind != typeContext && s.AwaitsPrompt:
		s.AwaitsPrompt = false
		prompt := cmp.Or(l.body.Text("message"), textOf(l.body, "content"))
		return []source.Kept{l.frame(s.Thread, typeUserMessage, withText(nil, "prompt", prompt))}
	}
	return nil
}

// keepOfThread keeps a frame that describes the thread. That of a root thread is no reason to open a run, so until
// there is one the latest frame of each type waits in the preamble.
func (s *selector) keepOfThread(frame source.Kept) []source.Kept {
	if s.IsOpen || s.IsChild {
		return []source.Kept{frame}
	}
	hasSameType := func(held source.Kept) bool { return held.Cut.Text("type") == frame.Cut.Text("type") }
	s.Preamble = append(slices.DeleteFunc(s.Preamble, hasSameType), frame)
	return nil
}

func (s *selector) keepTurnEnd(l line) []source.Kept {
	s.AwaitsPrompt = false
	if !s.IsChild {
		return nil
	}
	members := withText(l.body.Pick("turn_id", "reason"), "result", l.body.Text("last_agent_message"))
	if l.body.Has("error") {
		message := cmp.Or(l.body.Object("error").Text("message"), l.body.Text("error"), unexplainedError)
		members = withText(members, "error", message)
	}
	if cmp.Or(l.body.Text("turn_id"), s.Turn.ID) == s.Turn.ID {
		if l.kind == typeTurnAborted {
			s.Turn.cutShort()
		}
		members = append(members, s.Turn.members()...)
		s.Turn.Unstored = false
	}
	return []source.Kept{l.frame(s.Thread, l.kind, members)}
}

// unexplainedError stands for an error without a message.
const unexplainedError = "Codex gave no reason"
