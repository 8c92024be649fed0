// Package registry lists the agents that this release can record and fold. Code that serves all agents
// looks them up here, so a new agent needs only its own package and an entry in this list.
package registry

import (
	"cmp"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
	"github.com/tasklog-dev/tasklog/internal/source/codex"
	"github.com/tasklog-dev/tasklog/internal/source/exec"
	"github.com/tasklog-dev/tasklog/internal/source/lich"
	"github.com/tasklog-dev/tasklog/internal/source/open"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// agents is in the order in which dialects are tried.
var agents = []*source.Agent{
	open.Agent, // It comes first, because the unknown members of its frames may look like an agent's.
	claude.Agent,
	opencode.Agent,
	lich.Agent,
	exec.Agent,
	codex.Agent,
}

// Agents returns every agent. The caller must not change them.
func Agents() []*source.Agent { return agents }

// Sources returns the source of every agent that has one.
func Sources() []tasklog.Source {
	var sources []tasklog.Source
	for _, agent := range agents {
		if agent.Source != "" {
			sources = append(sources, agent.Source)
		}
	}
	return sources
}

// Layouts returns the layout of every agent that keeps its sessions in files.
func Layouts() []*source.Layout {
	var layouts []*source.Layout
	for _, agent := range agents {
		if agent.Layout != nil {
			layouts = append(layouts, agent.Layout)
		}
	}
	return layouts
}

// Agent returns the agent behind a source, or nil.
func Agent(name tasklog.Source) *source.Agent {
	for _, agent := range agents {
		if agent.Source == name {
			return agent
		}
	}
	return nil
}

// IsBuiltIn reports whether an agent is behind a source. In any other source, people choose the ids of tasks,
// and the same id may stand for a different task in every session.
func IsBuiltIn(name tasklog.Source) bool { return Agent(name) != nil }

// Dialect returns the dialect that an event names, or nil.
func Dialect(name string) *source.Dialect {
	for _, agent := range agents {
		for _, dialect := range agent.Dialects {
			if dialect.Name == name {
				return dialect
			}
		}
	}
	return nil
}

// Recognize returns the dialect that a frame is in. If there is none, it returns nil and the first hint
// that a dialect has for the user, which may be empty.
func Recognize(frame wire.Object) (*source.Dialect, string) {
	var hint string
	for _, agent := range agents {
		for _, dialect := range agent.Dialects {
			if dialect.Recognize(frame) {
				return dialect, ""
			}
			if hint == "" && dialect.Hint != nil {
				hint = dialect.Hint(frame)
			}
		}
	}
	return nil, hint
}

// TextHint returns the first hint that an agent has for a line that is not JSON, or "".
func TextHint(line []byte) string {
	for _, agent := range agents {
		if agent.TextHint == nil {
			continue
		}
		if hint := agent.TextHint(line); hint != "" {
			return hint
		}
	}
	return ""
}

// Control returns how to send requests to the agent that a command line starts, or nil if it takes none.
func Control(argv []string) *source.Control {
	for _, agent := range agents {
		if agent.Control != nil && agent.Control.IsEnabled(argv) {
			return agent.Control
		}
	}
	return nil
}

// Announced returns the agent and the session if a line of output names one whose tasks are in the agent's files.
func Announced(line []byte) (_ *source.Agent, session string) {
	for _, agent := range agents {
		if agent.Layout == nil || agent.Layout.Announced == nil {
			continue
		}
		if session := agent.Layout.Announced(line); session != "" {
			return agent, session
		}
	}
	return nil, ""
}

// HowToEmit returns a sentence for the user on how agents are made to print their frames.
func HowToEmit() string {
	var sentences []string
	for _, agent := range agents {
		if agent.HowToEmit != "" {
			sentences = append(sentences, agent.HowToEmit)
		}
	}
	return strings.Join(sentences, "; ")
}

// EventName returns the agent's word for a frame, or the type of any other event.
func EventName(event *tasklog.Event) string {
	if event.Type != tasklog.EventFrame {
		return string(event.Type)
	}
	frame := wire.Split(event.Data)
	var name string
	if dialect := Dialect(event.Dialect); dialect != nil {
		if agent := Agent(dialect.Source); agent.FrameName != nil {
			name = agent.FrameName(frame)
		}
	}
	return cmp.Or(name, frame.Text("type"), string(event.Type))
}
