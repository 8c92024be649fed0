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
	// Total is the thread's latest count of tokens, including any that it inherited.
	Total int64 `json:"total,omitzero"`
}

// keepTurnStart keeps what the first lines of a turn say.
func (s *selector) keepTurnStart(l line) []source.Kept {
	switch {
	case l.kind == typeTurnStarted:
		s.HasTurn = true
		s.AwaitsPrompt = s.IsChild
		return s.keepOfThread(l.frame(s.ownTask(), typeTurnStarted, l.body.Pick("turn_id")))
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
	return []source.Kept{l.frame(s.Thread, l.kind, members)}
}

// unexplainedError stands for an error without a message.
const unexplainedError = "Codex gave no reason"

// noteTotal takes the count of tokens that a line has, and reports whether that has changed. Codex repeats a count
// when only its rate limits have.
func (s *selector) noteTotal(l line) (changed bool) {
	total := l.body.Object("info").Object("total_token_usage").Count("total_tokens")
	if l.kind != typeTokenCount || total == nil || *total == s.Total {
		return false
	}
	s.Total = *total
	return true
}

func (s *selector) keepTokenCount(l line) []source.Kept {
	if changed := s.noteTotal(l); !changed || !s.IsChild {
		return nil
	}
	return []source.Kept{l.frame(s.Thread, typeTokenCount, l.body.Object("info").Pick("total_token_usage", "last_token_usage"))}
}

// keepToolUse keeps the name of a tool that a subagent calls.
func (s *selector) keepToolUse(l line) []source.Kept {
	if !s.IsChild {
		return nil
	}
	return []source.Kept{l.frame(s.Thread, l.kind, l.body.Pick("name"))}
}
