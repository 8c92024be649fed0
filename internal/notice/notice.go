package notice

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/exec"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// These limits keep the text of a notice short.
const (
	maxTitle        = 100
	maxError        = 200
	maxSummary      = 400
	maxSummaryLines = 5
	maxFailedAgents = 3
	maxAgentLabel   = 40
	maxAgentError   = 100
)

// Notice is the view of a task as one of its lives ended.
type Notice struct {
	tasklog.Task
	Notice Details `json:"notice"`

	// key is the position of a name that has been given this notice.
	key tasklog.EndingKey
}

// Details is what a notice adds to the view.
type Details struct {
	// ID is the same whenever this notice is delivered, and differs for a correction.
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// At is when it happened by the agent's time, if that is known.
	At time.Time `json:"at,omitzero"`
	// Corrects is the status that an earlier notice gave for this life.
	Corrects tasklog.Status `json:"corrects,omitempty"`
	// FailedAgents counts the agents of a workflow that failed, which they may have done although it completed.
	FailedAgents int `json:"failed_agents,omitzero"`
	// Text is a few lines for a person or a model to read. The first is a headline that stands on its own.
	Text string `json:"text"`
}

func newNotice(ending *tasklog.TaskEnding) *Notice {
	n := &Notice{
		Task: viewAt(ending),
		key:  tasklog.EndingKey{Seq: ending.Seq, Task: ending.Task.ID, Life: ending.Life},
	}
	n.Notice.ID = fmt.Sprintf("%s-%d-%d", n.ID, ending.Life, ending.Seq)
	n.Notice.Kind = Ended
	n.Notice.Corrects = ending.Corrects
	n.Notice.FailedAgents = n.Workflow.FailedAgents()
	n.Notice.Text = n.formatText()
	return n
}

// viewAt returns the task's view as of an ending. The task may have been resumed or corrected since then.
func viewAt(ending *tasklog.TaskEnding) tasklog.Task {
	view := ending.Task.AtLife(ending.Life)
	wasCorrected := view.Status != ending.Status
	if wasCorrected {
		view.Status = ending.Status
		view.EndCause = ending.Cause
		// These details belong to the later outcome.
		view.NativeStatus = ""
		view.Summary = ""
		view.Error = ""
		view.ExitCode = nil
		view.EndedAt = time.Time{}
	}
	view.Finished = true
	view.Settled = true
	view.CanStop = false
	return view
}

// formatText returns a headline, the error, the first failed agents, part of the summary, and a command that
// shows more. Whatever the task wrote on lines of its own is quoted, so that it cannot be mistaken for
// another notice.
func (n *Notice) formatText() string {
	name := textfmt.Names([]tasklog.Task{n.Task})[0]
	lines := []string{n.headline(name)}
	if n.Error != "" {
		lines = append(lines, "> "+textfmt.Head(textfmt.Clean(n.Error), maxError))
	}
	lines = append(lines, n.failedAgentLines()...)
	excerpt := n.summaryExcerpt()
	for line := range strings.Lines(excerpt) {
		lines = append(lines, "> "+textfmt.Clean(line))
	}

	if !registry.IsBuiltIn(n.Source) {
		name = textfmt.Short(n.ID) // other sessions may have a task of the same name
	}
	hasShellOutput := n.Kind == tasklog.KindShell && n.OutputFile != ""
	isTruncated := strings.HasSuffix(excerpt, "…") || n.Notice.FailedAgents > maxFailedAgents
	switch {
	case hasShellOutput && !n.summaryIsAnswer():
		lines = append(lines, "Output: tasklog logs "+name)
	case isTruncated:
		lines = append(lines, "The rest: tasklog show "+name)
	}
	return strings.Join(lines, "\n")
}

// failedAgentLines returns a quoted line for each of the first few agents of a workflow that failed.
func (n *Notice) failedAgentLines() []string {
	if n.Workflow == nil {
		return nil
	}
	var lines []string
	for _, agent := range n.Workflow.Agents {
		if agent.State != tasklog.AgentFailed || len(lines) == maxFailedAgents {
			continue
		}
		label := cmp.Or(textfmt.Clean(agent.Label), fmt.Sprintf("#%d", agent.Index))
		line := "> Agent " + textfmt.Head(label, maxAgentLabel) + " failed"
		if agent.Error != "" {
			line += ": " + textfmt.Head(textfmt.Clean(agent.Error), maxAgentError)
		}
		lines = append(lines, line)
	}
	return lines
}

// summaryIsAnswer reports whether `tasklog exec` ran an agent, so that the summary is the agent's final answer
// and not the last of the command's output.
func (n *Notice) summaryIsAnswer() bool { return n.Details[exec.SummaryDetail] != "" }

// summaryExcerpt returns the part of the summary that says most: the last lines of a command's output, or the
// start of an agent's report on one line.
func (n *Notice) summaryExcerpt() string {
	summary := textfmt.Plain(n.Summary)
	isCommandOutput := n.Source == tasklog.SourceExec && !n.summaryIsAnswer()
	if isCommandOutput {
		return textfmt.Tail(summary, maxSummaryLines, maxSummary)
	}
	oneLine := strings.Join(strings.Fields(summary), " ")
	return textfmt.Head(oneLine, maxSummary)
}

// headline returns a line such as "Task b1 failed with exit code 2 after 41s: make test".
func (n *Notice) headline(name string) string {
	line := "Task " + name
	if n.Notice.Corrects != "" {
		line = fmt.Sprintf("Correction: task %s, given earlier as %s,", name, n.Notice.Corrects)
	}
	if n.Life > 1 {
		line += fmt.Sprintf(" (life %d)", n.Life)
	}
	line += " " + string(n.Status)
	if n.ExitCode != nil && n.Status == tasklog.StatusFailed {
		line += fmt.Sprintf(" with exit code %d", *n.ExitCode)
	}
	if n.EndCause != tasklog.EndReported {
		// The outcome starts with the status, which the line has already.
		line += strings.TrimPrefix(textfmt.Outcome(n.Status, n.EndCause), string(n.Status))
	} else if elapsed, known := n.Elapsed(n.EndedAt); known {
		line += " after " + textfmt.Duration(elapsed)
	}
	if failed := textfmt.FailedAgents(&n.Task); failed != "" {
		line += ", and " + failed
	}
	if title := cmp.Or(n.Title, n.Command); title != "" {
		line += ": " + textfmt.Head(textfmt.Clean(title), maxTitle)
	}
	return line
}
