package fold

import (
	"cmp"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// makeWorkflow notes that a task has a tree, which only a workflow does.
func (t *task) makeWorkflow() {
	v := &t.view
	if v.Workflow == nil {
		v.Workflow = &tasklog.Workflow{}
	}
	if v.Kind == tasklog.KindOther && v.NativeType == "" {
		v.Kind, v.Background = tasklog.KindWorkflow, true
	}
}

// mergeTree takes entries by index, so it serves for both deltas and snapshots.
func (t *task) mergeTree(tree *source.Tree) {
	w := t.view.Workflow
	empty := len(w.Phases)+len(w.Agents) == 0
	switch {
	case len(tree.Phases)+len(tree.Agents) == 0, tree.Provisional && !empty && !t.state.Provisional:
		return
	case t.state.Provisional && !tree.Provisional:
		w.Phases, w.Agents = nil, nil
	}
	t.state.Provisional = tree.Provisional

	w.Phases = mergeByIndex(w.Phases, tree.Phases,
		func(p *tasklog.Phase) int { return p.Index },
		func(old, next *tasklog.Phase) { old.Title = cmp.Or(next.Title, old.Title) })
	over := t.latest().told()
	w.Agents = mergeByIndex(w.Agents, tree.Agents,
		func(a *tasklog.Agent) int { return a.Index },
		func(old, next *tasklog.Agent) {
			// Once the outcome is in, a second recording catching up must not undo an agent's end.
			if !over || old.State.Live() || !next.State.Live() {
				mergeAgent(old, next)
			}
		})
}

// mergeByIndex merges news into a list that is in index order, and keeps it so.
func mergeByIndex[T any](list, news []T, index func(*T) int, merge func(old, next *T)) []T {
	byIndex := func(a, b T) int { return cmp.Compare(index(&a), index(&b)) }
	if !slices.IsSortedFunc(news, byIndex) {
		slices.SortStableFunc(news, byIndex)
	}
	known, at := len(list), 0
	for i := range news {
		next := &news[i]
		for at < known && index(&list[at]) < index(next) {
			at++
		}
		switch last := len(list) - 1; {
		case at < known && index(&list[at]) == index(next):
			merge(&list[at], next)
		case last >= known && index(&list[last]) == index(next):
			merge(&list[last], next)
		default:
			list = append(list, *next)
		}
	}
	if known > 0 && len(list) > known && index(&list[known]) < index(&list[known-1]) {
		slices.SortFunc(list, byIndex)
	}
	return list
}

func mergeAgent(a, next *tasklog.Agent) {
	if a.Attempt != 0 && next.Attempt > a.Attempt || next.State != "" && next.State != a.State && !a.State.Live() {
		// What an earlier attempt came to does not hold for this one.
		a.DurationMS, a.ResultPreview, a.Error = nil, "", ""
	}
	*a = tasklog.Agent{
		Index:         a.Index,
		Phase:         cmp.Or(next.Phase, a.Phase),
		Label:         cmp.Or(next.Label, a.Label),
		Model:         cmp.Or(next.Model, a.Model),
		State:         cmp.Or(next.State, a.State),
		Attempt:       cmp.Or(next.Attempt, a.Attempt),
		Tokens:        cmp.Or(next.Tokens, a.Tokens),
		ToolCalls:     cmp.Or(next.ToolCalls, a.ToolCalls),
		DurationMS:    cmp.Or(next.DurationMS, a.DurationMS),
		QueuedAt:      cmp.Or(next.QueuedAt, a.QueuedAt),
		StartedAt:     cmp.Or(next.StartedAt, a.StartedAt),
		LastTool:      cmp.Or(next.LastTool, a.LastTool),
		PromptPreview: cmp.Or(next.PromptPreview, a.PromptPreview),
		ResultPreview: cmp.Or(next.ResultPreview, a.ResultPreview),
		Error:         cmp.Or(next.Error, a.Error),
		Cached:        next.Cached || a.Cached,
	}
}

// viewTree returns a copy of a tree with the states that follow from the task's own.
func viewTree(tree *tasklog.Workflow, task tasklog.Status) *tasklog.Workflow {
	w := &tasklog.Workflow{Name: tree.Name, Phases: slices.Clone(tree.Phases), Agents: slices.Clone(tree.Agents)}
	states := make(map[int]tasklog.PhaseState, len(w.Phases))
	for i := range w.Agents {
		a := &w.Agents[i]
		a.State = shownState(a.State, task)
		if state := phaseOf[a.State]; slices.Index(phaseOrder, state) > slices.Index(phaseOrder, states[a.Phase]) {
			states[a.Phase] = state
		}
	}
	unreached := tasklog.PhasePending
	if task.Finished() {
		unreached = tasklog.PhaseSkipped
	}
	for i := range w.Phases {
		w.Phases[i].State = cmp.Or(states[w.Phases[i].Index], unreached)
	}
	return w
}

// shownState is the state that an agent shows. One whose state was never readable counts as running.
func shownState(reported tasklog.AgentState, task tasklog.Status) tasklog.AgentState {
	state := cmp.Or(reported, tasklog.AgentRunning)
	if task.Finished() && state.Live() {
		return tasklog.AgentEnded
	}
	return state
}

// A phase has the state of whichever of its agents comes last in phaseOrder.
var (
	phaseOrder = []tasklog.PhaseState{tasklog.PhaseDone, tasklog.PhaseEnded, tasklog.PhaseFailed, tasklog.PhaseRunning}
	phaseOf    = map[tasklog.AgentState]tasklog.PhaseState{
		tasklog.AgentQueued:  tasklog.PhaseRunning,
		tasklog.AgentRunning: tasklog.PhaseRunning,
		tasklog.AgentFailed:  tasklog.PhaseFailed,
		tasklog.AgentStopped: tasklog.PhaseEnded,
		tasklog.AgentEnded:   tasklog.PhaseEnded,
		tasklog.AgentDone:    tasklog.PhaseDone,
	}
)
