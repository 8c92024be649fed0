package claude

import (
	"math"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// readTree returns the workflow entries in the named member of a frame, and the latest time at which one
// of their agents made progress. The tree is nil if the frame has no entries.
func readTree(frame wire.Object, member string) (*source.Tree, time.Time) {
	var tree source.Tree
	var latest time.Time
	for entry := range frame.Objects(member) {
		index, ok := smallCount(entry, "index")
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
		if index, ok := smallCount(entry, "index"); ok {
			tree.Agents = append(tree.Agents, tasklog.Agent{Index: index, ToolCalls: entry.Count("toolCalls")})
		}
	}
	if tree.Phases == nil && tree.Agents == nil {
		return nil, latest
	}
	return &tree, latest
}

// readTraces returns the traces of the agents in the named member of a frame, by index.
func readTraces(frame wire.Object, member string) map[int]source.AgentTrace {
	traces := map[int]source.AgentTrace{}
	for entry := range frame.Objects(member) {
		index, ok := smallCount(entry, "index")
		if !ok || entry.Text("type") != "workflow_agent" {
			continue
		}
		trace := source.AgentTrace{ID: entry.Text("agentId")}
		// The end is the last progress. The duration does not give it, because a failed agent's stops short.
		if state := readAgentState(entry); state != "" && !state.Live() {
			trace.EndedAt = entry.Time("lastProgressAt")
		}
		traces[index] = trace
	}
	return traces
}

func readAgent(index int, entry wire.Object) tasklog.Agent {
	agent := tasklog.Agent{
		Index:         index,
		Label:         entry.Text("label"),
		Model:         entry.Text("model"),
		State:         readAgentState(entry),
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
	agent.Phase, _ = smallCount(entry, "phaseIndex")
	agent.Attempt, _ = smallCount(entry, "attempt")
	return agent
}

// readAgentState returns the state of a workflow's agent, or "" if its word is unknown.
func readAgentState(entry wire.Object) tasklog.AgentState {
	switch entry.Text("state") {
	case "start":
		if !entry.Has("startedAt") {
			return tasklog.AgentQueued
		}
		return tasklog.AgentRunning
	case "progress":
		return tasklog.AgentRunning
	case "done":
		return tasklog.AgentDone
	case "error":
		endedWithWorkflow := entry.Text("endedWithRun") != "" || entry.True("endedWithRun")
		if endedWithWorkflow {
			return tasklog.AgentStopped
		}
		return tasklog.AgentFailed
	default:
		return ""
	}
}

// smallCount returns a member that is a count and fits an int on every platform. Otherwise it returns
// 0 and false.
func smallCount(object wire.Object, name string) (int, bool) {
	if n := object.Count(name); n != nil && *n <= math.MaxInt32 {
		return int(*n), true
	}
	return 0, false
}
