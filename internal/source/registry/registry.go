// Package registry lists the agents that this release can record and fold.
package registry

import (
	"cmp"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
	"github.com/tasklog-dev/tasklog/internal/source/exec"
	"github.com/tasklog-dev/tasklog/internal/source/lich"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// agents is in the order in which dialects are tried. A new one goes at the end, because the index's
// snapshot refers to sources by their places here.
var agents = []*source.Agent{
	claude.Agent,
	opencode.Agent,
	lich.Agent,
	exec.Agent,
}

// Agents returns every agent. The caller must not change them.
func Agents() []*source.Agent { return agents }

// Sources returns the source of every agent.
func Sources() []tasklog.Source {
	sources := make([]tasklog.Source, len(agents))
	for i, agent := range agents {
		sources[i] = agent.Source
	}
	return sources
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

// Recognize returns the dialect that a frame is in. If there is none, it may have a hint for the user.
func Recognize(frame wire.Object) (_ *source.Dialect, hint string) {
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

// Control returns how to send requests to the agent that a command line starts, or nil if it takes none.
func Control(argv []string) *source.Control {
	for _, agent := range agents {
		if agent.Control != nil && agent.Control.IsEnabled(argv) {
			return agent.Control
		}
	}
	return nil
}

// HowToEmit says how agents are made to print their frames.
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
func EventName(e *tasklog.Event) string {
	if e.Type != tasklog.EventFrame {
		return string(e.Type)
	}
	frame := wire.Split(e.Data)
	var name string
	if dialect := Dialect(e.Dialect); dialect != nil && Agent(dialect.Source).FrameName != nil {
		name = Agent(dialect.Source).FrameName(frame)
	}
	return cmp.Or(name, frame.Text("type"), string(e.Type))
}
