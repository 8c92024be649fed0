package index

import (
	"cmp"
	"math"
	"slices"
	"unique"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// maxNameBytes is how much of a model's or a workflow's name is kept. Names that agree that far are one group.
const maxNameBytes = 128

// attribution says under which model and workflow [Index.Stats] counts a task. It is immutable, so rows
// can share one.
type attribution struct {
	model, workflow string
	// shares divides a workflow's agents by model. Those agents are not tasks, so they have no rows.
	shares []modelShare
	// spent is nil unless the task has that figure. It is here to keep the rows of other tasks small.
	spent *tasklog.Spent
	// spentByModel divides spent among a workflow's models, if that is known.
	spentByModel map[string]tasklog.Spent
}

// withSpent returns an attribution, which may be nil, with what the task of a record has spent.
func (a *attribution) withSpent(record *stored.Task) *attribution {
	if record.View.Spent == nil {
		return a
	}
	own := *cmp.Or(a, &attribution{})
	own.spent = new(*record.View.Spent)
	own.spentByModel = record.Meta.SpentByModel
	return &own
}

// spent returns nil unless the task has that figure.
func (r *row) spent() *tasklog.Spent {
	if r.attribution == nil {
		return nil
	}
	return r.attribution.spent
}

// modelShare totals those agents of a workflow that used one model.
type modelShare struct {
	model                string
	tokens               int64
	agents, failedAgents uint32
}

// internName returns a copy of the name that shares its memory with other copies.
func internName(name string) string { return unique.Make(truncate(name, maxNameBytes)).Value() }

// attributionOf returns nil for a task with neither a model nor a workflow.
func (t *table) attributionOf(view *tasklog.Task) *attribution {
	if view.Workflow == nil {
		return t.modelAttribution(view.Model)
	}
	return &attribution{
		model:    internName(view.Model),
		workflow: internName(view.Workflow.Name),
		shares:   modelSharesOf(view.Workflow.Agents),
	}
}

// modelAttribution returns the attribution that a model's tasks share unless they are workflows.
// It returns nil for an empty name.
func (t *table) modelAttribution(model string) *attribution {
	if model == "" {
		return nil
	}
	model = internName(model)
	shared := t.modelAttributions[model]
	if shared == nil {
		shared = &attribution{model: model}
		t.modelAttributions[model] = shared
	}
	return shared
}

// modelSharesOf totals a workflow's agents by model. It leaves out cached agents, which were counted in
// the workflow that ran them.
func modelSharesOf(agents []tasklog.Agent) []modelShare {
	var shares []modelShare
	indexOfModel := map[string]int{}
	for i := range agents {
		agent := &agents[i]
		if agent.Cached {
			continue
		}
		model := truncate(agent.Model, maxNameBytes)
		if _, known := indexOfModel[model]; !known {
			indexOfModel[model] = len(shares)
			shares = append(shares, modelShare{model: internName(model)})
		}
		shares[indexOfModel[model]].add(agent)
	}
	return slices.Clip(shares)
}

func (s *modelShare) add(agent *tasklog.Agent) {
	s.agents++
	if agent.State == tasklog.AgentFailed {
		s.failedAgents++
	}
	if agent.Tokens != nil {
		s.tokens = addTokens(s.tokens, *agent.Tokens)
	}
}

// addTokens returns sum plus tokens. It ignores negative tokens, which mean unknown, and it saturates
// where it would overflow.
func addTokens(sum, tokens int64) int64 { return sum + min(max(tokens, 0), math.MaxInt64-sum) }
