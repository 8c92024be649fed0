package mcpserver

import (
	"cmp"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// These are the sizes at which texts are cut, in bytes.
const (
	maxName    = 64
	maxTitle   = 120
	maxText    = 600
	maxSummary = 6000
)

// maxFailedAgents is how many of a workflow's failed agents are named.
const maxFailedAgents = 5

// briefTask is a task in a list.
type briefTask struct {
	ID string `json:"id"`
	// TaskID is what the agent's own tools call the task.
	TaskID       string         `json:"task_id"`
	Kind         tasklog.Kind   `json:"kind"`
	Status       tasklog.Status `json:"status"`
	ExitCode     *int           `json:"exit_code,omitempty"`
	FailedAgents int            `json:"failed_agents,omitzero"`
	Title        string         `json:"title,omitempty"`
	// Project is set only in a list that is not of the current project.
	Project   string    `json:"project,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	Elapsed   string    `json:"elapsed,omitempty"`
}

func brief(task *tasklog.Task) briefTask {
	view := briefTask{
		ID:           task.ID,
		TaskID:       line(task.TaskID, maxName),
		Kind:         task.Kind,
		Status:       task.Status,
		ExitCode:     task.ExitCode,
		FailedAgents: task.Workflow.FailedAgents(),
		Title:        line(cmp.Or(task.Title, task.Command), maxTitle),
		StartedAt:    task.StartedAt.Truncate(time.Second),
	}
	if elapsed, known := task.Elapsed(time.Now()); known {
		view.Elapsed = textfmt.Duration(elapsed)
	}
	return view
}

// fullTask is a task that was asked for by name.
type fullTask struct {
	briefTask
	Settled bool `json:"settled"`
	// End says how the end is known.
	End       string        `json:"end,omitempty"`
	Activity  string        `json:"activity,omitempty"`
	Command   string        `json:"command,omitempty"`
	Prompt    string        `json:"prompt,omitempty"`
	Summary   string        `json:"summary,omitempty"`
	Error     string        `json:"error,omitempty"`
	Workflow  *workflowView `json:"workflow,omitempty"`
	HasOutput bool          `json:"has_output"`

	Source  string `json:"source"`
	Session string `json:"session"`
	Parent  string `json:"parent,omitempty"`
	Folder  string `json:"folder,omitempty"`
	Branch  string `json:"branch,omitempty"`
	Host    string `json:"host,omitempty"`
}

// workflowView stands for a tree that may have thousands of agents.
type workflowView struct {
	Agents map[tasklog.AgentState]int `json:"agents"`
	// FirstFailures holds the label and the error of each.
	FirstFailures []string `json:"first_failures,omitempty"`
}

func full(task *tasklog.Task) fullTask {
	view := fullTask{
		briefTask: brief(task),
		Settled:   task.Settled,
		End:       textfmt.Cause(task.EndCause),
		Command:   block(task.Command, maxText),
		Prompt:    block(cmp.Or(task.ResumePrompt, task.Prompt), maxText),
		Summary:   block(task.Summary, maxSummary),
		Error:     block(task.Error, maxText),
		Workflow:  summarizeWorkflow(task.Workflow),
		HasOutput: task.OutputFile != "",
		Source:    line(string(task.Source), maxName),
		Session:   line(task.Session, maxName),
		Parent:    line(task.Parent, maxName),
		Folder:    line(task.Folder, maxText),
		Branch:    line(task.Branch, maxName),
		Host:      line(task.Host, maxName),
	}
	if !task.Finished {
		view.Activity = line(task.Activity, maxTitle)
	}
	return view
}

func summarizeWorkflow(workflow *tasklog.Workflow) *workflowView {
	if workflow == nil {
		return nil
	}
	view := &workflowView{Agents: map[tasklog.AgentState]int{}}
	for i := range workflow.Agents {
		agent := &workflow.Agents[i]
		view.Agents[agent.State]++
		if agent.State == tasklog.AgentFailed && len(view.FirstFailures) < maxFailedAgents {
			view.FirstFailures = append(view.FirstFailures, line(agent.Label, maxName)+": "+line(agent.Error, maxTitle))
		}
	}
	return view
}
