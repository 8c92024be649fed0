package index

import (
	"math"
	"slices"
	"time"
	"unique"

	"github.com/tasklog-dev/tasklog"
)

// maxName is how much of a model's or a workflow's name tells it from others.
const maxName = 128

// work is who did a task's work, for totals. It never changes, so rows share one where they can.
type work struct {
	model, workflow string
	// shares divides a workflow's agents by model. They are not tasks, so they have no rows.
	shares []share
}

// share is the part of a workflow that the agents of one model did.
type share struct {
	model          string
	tokens         int64
	agents, failed uint32
}

func internName(name string) string { return unique.Make(name[:min(len(name), maxName)]).Value() }

// workOf returns nil for a task with neither a model nor a workflow.
func (t *table) workOf(v *tasklog.Task) *work {
	if v.Workflow != nil {
		return &work{internName(v.Model), internName(v.Workflow.Name), sharesOf(v.Workflow.Agents)}
	}
	return t.workBy(v.Model)
}

// workBy returns the one value for all of a model's tasks that are not workflows.
func (t *table) workBy(model string) *work {
	if model == "" {
		return nil
	}
	if model = internName(model); t.works[model] == nil {
		t.works[model] = &work{model: model}
	}
	return t.works[model]
}

// sharesOf leaves out cached agents, which were counted in the workflow that ran them.
func sharesOf(agents []tasklog.Agent) (shares []share) {
	places := map[string]int{}
	for i := range agents {
		agent := &agents[i]
		if agent.Cached {
			continue
		}
		model := agent.Model[:min(len(agent.Model), maxName)]
		if _, known := places[model]; !known {
			places[model], shares = len(shares), append(shares, share{model: internName(model)})
		}
		s := &shares[places[model]]
		if s.agents++; agent.State == tasklog.AgentFailed {
			s.failed++
		}
		if agent.Tokens != nil {
			s.tokens = addTokens(s.tokens, *agent.Tokens)
		}
	}
	return slices.Clip(shares)
}

// addTokens takes a negative figure as unknown, and does not overflow.
func addTokens(sum, tokens int64) int64 { return sum + min(max(tokens, 0), math.MaxInt64-sum) }

// lasted is the duration of a finished life in milliseconds, plus 1. It is 0 if that is unknown,
// and stops at 49 days.
type lasted uint32

func lastedOf(v *tasklog.Task) lasted {
	if d, known := v.Elapsed(time.Time{}); known && v.Finished && d >= 0 {
		return lasted(min(d.Milliseconds()+1, math.MaxUint32))
	}
	return 0
}
