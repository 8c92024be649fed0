package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Detail is how much of a workflow's tree to write.
type Detail int

// From the least to the most.
const (
	// Unfinished leaves out the agents that are done or queued.
	Unfinished Detail = iota
	// Agents gives each agent one line.
	Agents
	// Previews adds each agent's prompt and result.
	Previews
)

// Tree writes a workflow's phases, each with its agents.
func (p *Printer) Tree(t *tasklog.Task, detail Detail) {
	w := t.Workflow
	rows := make([][]string, len(w.Agents))
	const noPhase = -1
	byPhase := map[int][]int{}
	for i := range w.Agents {
		a := &w.Agents[i]
		rows[i] = p.agentRow(a)
		phase := a.Phase
		if !slices.ContainsFunc(w.Phases, func(p tasklog.Phase) bool { return p.Index == phase }) {
			phase = noPhase
		}
		byPhase[phase] = append(byPhase[phase], i)
	}
	narrower := *p
	narrower.Width = max(p.Width-3, 0)
	lines := narrower.align([]Column{{}, {}, {Right: true}, {Right: true}, {Spare: true}, {}}, rows)

	agents := func(indexes []int) {
		if detail == Unfinished {
			indexes = slices.DeleteFunc(slices.Clone(indexes), func(i int) bool {
				return w.Agents[i].State == tasklog.AgentDone || w.Agents[i].State == tasklog.AgentQueued
			})
		}
		for n, i := range indexes {
			branch, trunk := "├─ ", "│    "
			if n == len(indexes)-1 {
				branch, trunk = "└─ ", "     "
			}
			p.line(p.paint(Faint, branch) + lines[i])
			a := &w.Agents[i]
			if detail == Previews {
				p.preview(trunk, "prompt", Faint, a.PromptPreview)
				p.preview(trunk, "result", Plain, a.ResultPreview)
			}
			p.preview(trunk, "error ", Red, a.Error)
		}
	}
	for _, phase := range w.Phases {
		done := 0
		for _, i := range byPhase[phase.Index] {
			if w.Agents[i].State == tasklog.AgentDone {
				done++
			}
		}
		heading := sign(p, phase.State) + " " + p.Styled(Bold, cmp.Or(phase.Title, fmt.Sprint("Phase ", phase.Index))) + gutter + styledState(p, phase.State)
		if n := len(byPhase[phase.Index]); n > 0 {
			heading += p.paint(Faint, fmt.Sprintf("  %d/%d", done, n))
		}
		p.line(heading)
		agents(byPhase[phase.Index])
	}
	if others := byPhase[noPhase]; others != nil {
		p.line(p.paint(Bold, "Agents"))
		agents(others)
	}
}

func (p *Printer) agentRow(a *tasklog.Agent) []string {
	var duration, tokens, attempt string
	if a.DurationMS != nil {
		duration = textfmt.Duration(time.Duration(*a.DurationMS) * time.Millisecond)
	} else if a.State == tasklog.AgentRunning && !a.StartedAt.IsZero() {
		duration = textfmt.Duration(max(p.Now().Sub(a.StartedAt), 0))
	}
	if a.Tokens != nil {
		tokens = textfmt.Count(*a.Tokens, "token")
	}
	switch {
	case a.Cached:
		attempt = p.paint(Faint, "cached")
	case a.Attempt == 1:
		attempt = p.paint(Faint, "attempt 1")
	case a.Attempt > 1:
		attempt = p.paint(Yellow, fmt.Sprint("attempt ", a.Attempt))
	}
	label := sign(p, a.State) + " " + textfmt.Clean(cmp.Or(a.Label, fmt.Sprint("agent ", a.Index)))
	return []string{label, styledState(p, a.State), duration, tokens, attempt, p.Styled(Faint, a.Model)}
}

func (p *Printer) preview(trunk, name string, style Style, text string) {
	if text != "" {
		p.line(p.paint(Faint, trunk+name+gutter) + p.Styled(style, text))
	}
}
