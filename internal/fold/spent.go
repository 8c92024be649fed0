package fold

import (
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// This file works out what a task has spent.

// mergeSpending keeps the greatest total of each part, because a recording that is behind another may be folded
// after it. Of two equal totals the later stands.
func (t *foldedTask) mergeSpending(parts []source.Spending) {
	for _, part := range parts {
		i := slices.IndexFunc(t.state.Spending, func(known source.Spending) bool { return known.Part == part.Part })
		switch {
		case i < 0:
			t.state.Spending = append(t.state.Spending, part)
		case part.Tokens.Total() >= t.state.Spending[i].Tokens.Total():
			t.state.Spending[i] = part
		}
	}
}

// spent returns the sum of the task's parts, or nil unless that is exact.
func (t *foldedTask) spent() *tasklog.Spent {
	var sum tasklog.Spent
	hasFirstPart := false
	for _, part := range t.state.Spending {
		if part.Inexact {
			return nil
		}
		hasFirstPart = hasFirstPart || !part.Continues
		sum = sum.Plus(part.Tokens)
	}
	if !hasFirstPart || t.spendingLacksLife() || t.spendingLacksAgents() {
		return nil
	}
	return &sum
}

// spendingLacksLife reports whether the latest life has used tokens, and began after every part was recorded.
func (t *foldedTask) spendingLacksLife() bool {
	life := t.latestLife()
	mayInclude := func(part source.Spending) bool { return part.Until.IsZero() || !life.StartedAt.After(part.Until) }
	return life.Usage.Tokens != nil && !slices.ContainsFunc(t.state.Spending, mayInclude)
}

// spendingLacksAgents reports whether more of a workflow's agents have run to their end than the parts cover.
func (t *foldedTask) spendingLacksAgents() bool {
	covered := 0
	for _, part := range t.state.Spending {
		covered += part.Agents
	}
	if covered == 0 || t.view.Workflow == nil {
		return false
	}
	done := 0
	for i := range t.view.Workflow.Agents {
		if agent := &t.view.Workflow.Agents[i]; agent.State == tasklog.AgentDone && !agent.Cached {
			done++
		}
	}
	return done > covered
}

// spentByModel divides what a workflow has spent among its agents' models. It returns nil for any other task.
func (t *foldedTask) spentByModel() map[string]tasklog.Spent {
	var byModel map[string]tasklog.Spent
	for _, part := range t.state.Spending {
		if part.Agents == 0 {
			continue
		}
		if byModel == nil {
			byModel = map[string]tasklog.Spent{}
		}
		byModel[part.Model] = part.Tokens.Plus(byModel[part.Model])
	}
	return byModel
}
