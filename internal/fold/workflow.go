package fold

import (
	"cmp"
	"slices"
	"sort"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// ensureWorkflow gives the task an empty workflow if it has none. Only a workflow has a tree, so a task
// whose type is unknown becomes one.
func (t *foldedTask) ensureWorkflow() {
	view := &t.view
	if view.Workflow == nil {
		view.Workflow = &tasklog.Workflow{}
	}
	if view.Kind == tasklog.KindOther && view.NativeType == "" {
		view.Kind = tasklog.KindWorkflow
		view.Background = true
	}
}

// mergeTree merges a tree's entries into the task's workflow by index, which serves for both deltas and
// snapshots (rule 9). Provisional entries never mix with real ones, because their indexes may differ.
func (t *foldedTask) mergeTree(tree *source.Tree) {
	if len(tree.Phases) == 0 && len(tree.Agents) == 0 {
		return
	}
	workflow := t.view.Workflow
	hasRealEntries := !t.state.ProvisionalTree && len(workflow.Phases)+len(workflow.Agents) > 0
	if tree.Provisional && hasRealEntries {
		return
	}
	if !tree.Provisional && t.state.ProvisionalTree {
		workflow.Phases = nil
		workflow.Agents = nil
	}
	t.state.ProvisionalTree = tree.Provisional

	workflow.Phases = mergeByIndex(workflow.Phases, tree.Phases, phaseIndex, mergePhase)
	workflowEnded := t.latestLife().endedByAgent()
	workflow.Agents = mergeByIndex(workflow.Agents, tree.Agents, agentIndex, func(agent, update *tasklog.Agent) {
		// Once the workflow has its outcome, a second recording that catches up must not undo an agent's end.
		if workflowEnded && !agent.State.Live() && update.State.Live() {
			return
		}
		mergeAgent(agent, update)
	})
}

func phaseIndex(phase *tasklog.Phase) int { return phase.Index }

func agentIndex(agent *tasklog.Agent) int { return agent.Index }

// mergeByIndex merges each update into the entry of list that has its index, or adds it if there is none.
// The list must be sorted by index, and so is the result. The updates are sorted in place, and those with
// the same index take effect in their original order.
func mergeByIndex[T any](list, updates []T, index func(*T) int, merge func(entry, update *T)) []T {
	// The sort compares pointers, because a comparison of values would copy each to the heap.
	sort.SliceStable(updates, func(a, b int) bool { return index(&updates[a]) < index(&updates[b]) })

	var added []T
	for i := range updates {
		update := &updates[i]
		at := searchByIndex(list, index, index(update))
		switch {
		case at < len(list) && index(&list[at]) == index(update):
			merge(&list[at], update)
		case len(added) > 0 && index(&added[len(added)-1]) == index(update):
			merge(&added[len(added)-1], update)
		default:
			added = append(added, *update)
		}
	}

	// The new entries are put in from the last, so that no old one moves twice. Those in list[:unmoved] have not yet.
	unmoved := len(list)
	list = append(list, added...)
	for i := len(added) - 1; i >= 0; i-- {
		at := searchByIndex(list[:unmoved], index, index(&added[i]))
		copy(list[at+i+1:], list[at:unmoved])
		list[at+i] = added[i]
		unmoved = at
	}
	return list
}

// searchByIndex returns the position in a sorted list at which the entry with an index is, or would be.
func searchByIndex[T any](list []T, index func(*T) int, wanted int) int {
	return sort.Search(len(list), func(i int) bool { return index(&list[i]) >= wanted })
}

func mergePhase(phase, update *tasklog.Phase) { phase.Title = cmp.Or(update.Title, phase.Title) }

// mergeAgent overwrites an agent's fields with those that the update has.
func mergeAgent(agent, update *tasklog.Agent) {
	isNextAttempt := agent.Attempt != 0 && update.Attempt > agent.Attempt
	leavesFinishedState := !agent.State.Live() && update.State != "" && update.State != agent.State
	if isNextAttempt || leavesFinishedState {
		// The outcome of an earlier attempt does not hold for this one.
		agent.DurationMS = nil
		agent.ResultPreview = ""
		agent.Error = ""
	}
	*agent = tasklog.Agent{
		Index:         agent.Index,
		Phase:         cmp.Or(update.Phase, agent.Phase),
		Label:         cmp.Or(update.Label, agent.Label),
		Model:         cmp.Or(update.Model, agent.Model),
		State:         cmp.Or(update.State, agent.State),
		Attempt:       cmp.Or(update.Attempt, agent.Attempt),
		Tokens:        cmp.Or(update.Tokens, agent.Tokens),
		ToolCalls:     cmp.Or(update.ToolCalls, agent.ToolCalls),
		DurationMS:    cmp.Or(update.DurationMS, agent.DurationMS),
		QueuedAt:      cmp.Or(update.QueuedAt, agent.QueuedAt),
		StartedAt:     cmp.Or(update.StartedAt, agent.StartedAt),
		LastTool:      cmp.Or(update.LastTool, agent.LastTool),
		PromptPreview: cmp.Or(update.PromptPreview, agent.PromptPreview),
		ResultPreview: cmp.Or(update.ResultPreview, agent.ResultPreview),
		Error:         cmp.Or(update.Error, agent.Error),
		Cached:        update.Cached || agent.Cached,
	}
}

// viewWorkflow returns a copy of a workflow in which agents and phases have the states that they show
// while the task has the given status (rule 9).
func viewWorkflow(reported *tasklog.Workflow, taskStatus tasklog.Status) *tasklog.Workflow {
	view := &tasklog.Workflow{
		Name:   reported.Name,
		Phases: slices.Clone(reported.Phases),
		Agents: slices.Clone(reported.Agents),
	}
	stateOfPhase := make(map[int]tasklog.PhaseState, len(view.Phases))
	for i := range view.Agents {
		agent := &view.Agents[i]
		agent.State = shownAgentState(agent.State, taskStatus)
		state := phaseStateByAgentState[agent.State]
		if phaseRank(state) > phaseRank(stateOfPhase[agent.Phase]) {
			stateOfPhase[agent.Phase] = state
		}
	}

	stateWithoutAgents := tasklog.PhasePending
	if taskStatus.Finished() {
		stateWithoutAgents = tasklog.PhaseSkipped
	}
	for i := range view.Phases {
		phase := &view.Phases[i]
		phase.State = cmp.Or(stateOfPhase[phase.Index], stateWithoutAgents)
	}
	return view
}

// shownAgentState returns the state that an agent shows. An agent whose state was never readable counts
// as running, and none is live once the workflow has finished.
func shownAgentState(reported tasklog.AgentState, taskStatus tasklog.Status) tasklog.AgentState {
	state := cmp.Or(reported, tasklog.AgentRunning)
	if taskStatus.Finished() && state.Live() {
		return tasklog.AgentEnded
	}
	return state
}

// phaseStateByAgentState gives the state of a phase that has just one agent.
var phaseStateByAgentState = map[tasklog.AgentState]tasklog.PhaseState{
	tasklog.AgentQueued:  tasklog.PhaseRunning,
	tasklog.AgentRunning: tasklog.PhaseRunning,
	tasklog.AgentFailed:  tasklog.PhaseFailed,
	tasklog.AgentStopped: tasklog.PhaseEnded,
	tasklog.AgentEnded:   tasklog.PhaseEnded,
	tasklog.AgentDone:    tasklog.PhaseDone,
}

var phaseStatesByRank = []tasklog.PhaseState{tasklog.PhaseDone, tasklog.PhaseEnded, tasklog.PhaseFailed, tasklog.PhaseRunning}

// phaseRank decides between the states that a phase's agents suggest: the highest rank wins.
// The empty state ranks lowest.
func phaseRank(state tasklog.PhaseState) int { return slices.Index(phaseStatesByRank, state) }
