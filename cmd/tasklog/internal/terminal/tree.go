package terminal

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Detail is how much of a workflow's tree to write.
type Detail int

// The levels of detail, from the least to the most.
const (
	// Unfinished leaves out the agents that are done or queued.
	Unfinished Detail = iota
	// Agents gives each agent one line.
	Agents
	// Previews adds each agent's prompt and result.
	Previews
)

const (
	// noPhase is the key of the agents whose phase is not in the workflow's list.
	noPhase = -1
	// branchWidth is the width of the branch that is drawn before an agent.
	branchWidth = 3
)

// treeNode is an agent with its line in the tree.
type treeNode struct {
	agent *tasklog.Agent
	line  string
}

// HasTree reports whether a task is a workflow with phases or agents to show.
func HasTree(task *tasklog.Task) bool {
	return task.Workflow != nil && len(task.Workflow.Phases)+len(task.Workflow.Agents) > 0
}

// Tree writes the phases of a task that [HasTree], each with its agents. Agents of no known phase come last.
func (p *Printer) Tree(task *tasklog.Task, detail Detail) {
	byPhase := p.nodesByPhase(task.Workflow)
	for _, phase := range task.Workflow.Phases {
		nodes := byPhase[phase.Index]
		p.phaseHeading(phase, nodes)
		p.branches(nodes, detail)
	}
	if nodes := byPhase[noPhase]; nodes != nil {
		p.line(p.paint(Bold, "Agents"))
		p.branches(nodes, detail)
	}
}

// nodesByPhase groups a workflow's agents by the index of their phase. It lays all of them out as one table,
// so that their columns align across phases.
func (p *Printer) nodesByPhase(workflow *tasklog.Workflow) map[int][]treeNode {
	columns := []Column{
		{},                 // icon and label
		{},                 // state
		{AlignRight: true}, // duration
		{AlignRight: true}, // tokens
		{Optional: true},   // attempt
		{},                 // model
	}
	rows := make([][]string, len(workflow.Agents))
	for i := range workflow.Agents {
		rows[i] = p.agentRow(&workflow.Agents[i])
	}
	indented := *p
	indented.Width = max(p.Width-branchWidth, 0)

	byPhase := map[int][]treeNode{}
	for i, line := range indented.layOutTable(columns, rows) {
		agent := &workflow.Agents[i]
		phase := phaseOf(workflow, agent)
		byPhase[phase] = append(byPhase[phase], treeNode{agent: agent, line: line})
	}
	return byPhase
}

// phaseOf returns the index of an agent's phase, or noPhase.
func phaseOf(workflow *tasklog.Workflow, agent *tasklog.Agent) int {
	for _, phase := range workflow.Phases {
		if phase.Index == agent.Phase {
			return phase.Index
		}
	}
	return noPhase
}

// phaseHeading writes a phase's title and state, and how many of its agents are done.
func (p *Printer) phaseHeading(phase tasklog.Phase, nodes []treeNode) {
	title := cmp.Or(phase.Title, fmt.Sprint("Phase ", phase.Index))
	heading := stateIcon(p, phase.State) + " " + p.Styled(Bold, title) + gutter + styledState(p, phase.State)
	if len(nodes) > 0 {
		done := 0
		for _, node := range nodes {
			if node.agent.State == tasklog.AgentDone {
				done++
			}
		}
		heading += p.paint(Faint, fmt.Sprintf("  %d/%d", done, len(nodes)))
	}
	p.line(heading)
}

// branches writes the agents of one phase.
func (p *Printer) branches(nodes []treeNode, detail Detail) {
	if detail == Unfinished {
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(node treeNode) bool {
			return node.agent.State == tasklog.AgentDone || node.agent.State == tasklog.AgentQueued
		})
	}
	for i, node := range nodes {
		branch := "├─ "
		indent := "│    "
		if i == len(nodes)-1 {
			branch = "└─ "
			indent = "     "
		}
		p.line(p.paint(Faint, branch) + node.line)
		if detail == Previews {
			p.preview(indent+"prompt", Faint, node.agent.PromptPreview)
			p.preview(indent+"result", Plain, node.agent.ResultPreview)
		}
		p.preview(indent+"error ", Red, node.agent.Error)
	}
}

// preview writes a label and text on one line, or nothing if there is no text.
func (p *Printer) preview(label string, style Style, text string) {
	if text != "" {
		p.line(p.paint(Faint, label+gutter) + p.Styled(style, text))
	}
}

// agentRow returns the cells of an agent, in the order of the columns in nodesByPhase.
func (p *Printer) agentRow(agent *tasklog.Agent) []string {
	var duration, tokens string
	if agent.DurationMS != nil {
		duration = formatMillis(*agent.DurationMS)
	} else if agent.State == tasklog.AgentRunning {
		duration = p.since(agent.StartedAt)
	}
	if agent.Tokens != nil {
		tokens = textfmt.Count(*agent.Tokens, "token")
	}
	label := textfmt.Clean(cmp.Or(agent.Label, fmt.Sprint("agent ", agent.Index)))
	return []string{
		stateIcon(p, agent.State) + " " + label,
		styledState(p, agent.State),
		duration,
		tokens,
		p.describeAttempt(agent),
		p.Styled(Faint, agent.Model),
	}
}

func (p *Printer) describeAttempt(agent *tasklog.Agent) string {
	switch {
	case agent.Cached:
		return p.paint(Faint, "cached")
	case agent.Attempt == 1:
		return p.paint(Faint, "attempt 1")
	case agent.Attempt > 1:
		return p.paint(Yellow, fmt.Sprint("attempt ", agent.Attempt))
	}
	return ""
}
