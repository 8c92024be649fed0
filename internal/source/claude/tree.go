package claude

import (
	"math"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// readTree reads the workflow entries in the named member of a frame, and the latest time in them.
// It returns nil if the frame has no news of a tree.
func readTree(frame wire.Object, member string) (*source.Tree, time.Time) {
	var tree source.Tree
	var latest time.Time
	for entry := range frame.Objects(member) {
		index, ok := small(entry, "index")
		if !ok {
			continue
		}
		switch entry.Text("type") {
		case "workflow_phase":
			tree.Phases = append(tree.Phases, tasklog.Phase{Index: index, Title: entry.Text("title")})
		case "workflow_agent":
			tree.Agents = append(tree.Agents, readAgent(index, entry))
			if at := entry.Time("lastProgressAt"); at.After(latest) {
				latest = at
			}
		}
	}
	for entry := range frame.Objects("workflow_agent_tool_calls") {
		if index, ok := small(entry, "index"); ok {
			tree.Agents = append(tree.Agents, tasklog.Agent{Index: index, ToolCalls: entry.Count("toolCalls")})
		}
	}
	if tree.Phases == nil && tree.Agents == nil {
		return nil, latest
	}
	return &tree, latest
}

func readAgent(index int, entry wire.Object) tasklog.Agent {
	agent := tasklog.Agent{
		Index:         index,
		Label:         entry.Text("label"),
		Model:         entry.Text("model"),
		Tokens:        entry.Count("tokens"),
		ToolCalls:     entry.Count("toolCalls"),
		DurationMS:    entry.Count("durationMs"),
		QueuedAt:      entry.Time("queuedAt"),
		StartedAt:     entry.Time("startedAt"),
		LastTool:      entry.Text("lastToolName"),
		PromptPreview: entry.Text("promptPreview"),
		ResultPreview: entry.Text("resultPreview"),
		Error:         entry.Text("error"),
		Cached:        entry.True("cached"),
	}
	agent.Phase, _ = small(entry, "phaseIndex")
	agent.Attempt, _ = small(entry, "attempt")
	switch state := entry.Text("state"); {
	case state == "start" && !entry.Has("startedAt"):
		agent.State = tasklog.AgentQueued
	case state == "start" || state == "progress":
		agent.State = tasklog.AgentRunning
	case state == "done":
		agent.State = tasklog.AgentDone
	case state == "error" && (entry.Text("endedWithRun") != "" || entry.True("endedWithRun")):
		agent.State = tasklog.AgentStopped
	case state == "error":
		agent.State = tasklog.AgentFailed
	}
	return agent
}

// small returns a member that is an index or a count of attempts.
func small(entry wire.Object, name string) (int, bool) {
	if n := entry.Count(name); n != nil && *n <= math.MaxInt32 {
		return int(*n), true
	}
	return 0, false
}
