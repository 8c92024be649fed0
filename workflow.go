package tasklog

import "time"

// Workflow is the tree of a task of [KindWorkflow]. Phases and agents are in index order.
type Workflow struct {
	Name   string  `json:"name,omitempty"`
	Phases []Phase `json:"phases,omitempty"`
	Agents []Agent `json:"agents,omitempty"`
	// AgentsOmitted counts the agents that were left out to keep a message small, and FailedAgentsOmitted
	// those of them that failed.
	AgentsOmitted       int `json:"agents_omitted,omitzero"`
	FailedAgentsOmitted int `json:"failed_agents_omitted,omitzero"`
}

// FailedAgents counts the agents that failed, omitted ones too. A workflow can complete in spite of them.
// It returns 0 for a nil workflow.
func (w *Workflow) FailedAgents() int {
	if w == nil {
		return 0
	}
	failed := w.FailedAgentsOmitted
	for i := range w.Agents {
		if w.Agents[i].State == AgentFailed {
			failed++
		}
	}
	return failed
}

// OmitAgents replaces the agents with their counts. It does nothing to a nil workflow.
func (w *Workflow) OmitAgents() {
	if w == nil {
		return
	}
	w.FailedAgentsOmitted = w.FailedAgents()
	w.AgentsOmitted += len(w.Agents)
	w.Agents = nil
}

// Phase is a named group of a workflow's agents.
type Phase struct {
	Index int        `json:"index"`
	Title string     `json:"title,omitempty"`
	State PhaseState `json:"state"`
}

// PhaseState follows from the states of a phase's agents.
type PhaseState string

// The states of a phase.
const (
	PhasePending PhaseState = "pending" // no agents yet
	PhaseRunning PhaseState = "running"
	PhaseDone    PhaseState = "done"
	PhaseFailed  PhaseState = "failed"
	PhaseEnded   PhaseState = "ended"   // over, with agents that did not finish
	PhaseSkipped PhaseState = "skipped" // the workflow finished without reaching it
)

// Agent is one agent of a workflow. It is not a task of its own.
type Agent struct {
	Index int `json:"index"`
	// Phase is the index of the agent's phase, or 0 in a workflow without phases.
	Phase         int        `json:"phase,omitzero"`
	Label         string     `json:"label,omitempty"`
	Model         string     `json:"model,omitempty"`
	State         AgentState `json:"state"`
	Attempt       int        `json:"attempt,omitzero"`
	Tokens        *int64     `json:"tokens,omitempty"`
	ToolCalls     *int64     `json:"tool_calls,omitempty"`
	DurationMS    *int64     `json:"duration_ms,omitempty"`
	QueuedAt      time.Time  `json:"queued_at,omitzero"`
	StartedAt     time.Time  `json:"started_at,omitzero"`
	LastTool      string     `json:"last_tool,omitempty"`
	PromptPreview string     `json:"prompt_preview,omitempty"`
	ResultPreview string     `json:"result_preview,omitempty"`
	Error         string     `json:"error,omitempty"`
	// Cached is true if the result was taken from an earlier run of the workflow.
	Cached bool `json:"cached,omitzero"`
}

// AgentState is where a workflow's agent stands.
type AgentState string

// The states of an agent.
const (
	AgentQueued  AgentState = "queued"
	AgentRunning AgentState = "running"
	AgentDone    AgentState = "done"
	AgentFailed  AgentState = "failed"
	AgentStopped AgentState = "stopped"
	AgentEnded   AgentState = "ended" // still queued or running when the workflow finished
)

// Live reports whether the agent is queued or running.
func (s AgentState) Live() bool { return s == AgentQueued || s == AgentRunning }
