package terminal

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Task writes all that is known of a task: its fields, its earlier lives and, for a workflow, its tree.
func (p *Printer) Task(task *tasklog.Task, detail Detail) {
	p.headline(task)
	p.Fields(
		Field{Name: "Task", Value: fmt.Sprintf("%s (id %s)", task.TaskID, task.ID)},
		Field{Name: "Also known as", Value: strings.Join(task.Aliases, ", ")},
		Field{Name: "Copy of", Value: task.SameAs},
		Field{Name: "Type", Value: describeType(task)},
		Field{Name: "Status", Value: describeStatus(task), Style: stateStyle(task.Status)},
		Field{Name: "Agents", Value: textfmt.FailedAgents(task), Style: Red},
		Field{Name: "Exit code", Value: formatExitCode(task.ExitCode)},
		activityField(task),
		Field{Name: "Command", Value: task.Command},
		Field{Name: "Prompt", Value: task.Prompt},
		Field{Name: "Resumed with", Value: task.ResumePrompt},
		Field{Name: "Model", Value: task.Model},
		Field{Name: "Elapsed", Value: p.elapsed(task)},
		Field{Name: "Tokens", Value: describeTokens(task)},
		Field{Name: "Spent", Value: describeSpent(task.Spent)},
		Field{Name: "Tool uses", Value: formatNumber(task.Usage.ToolUses)},
		Field{Name: "Started", Value: textfmt.Timestamp(task.StartedAt)},
		Field{Name: "Moved", Value: describeMove(task)},
		Field{Name: "Stop asked", Value: textfmt.Timestamp(task.StopRequestedAt)},
		Field{Name: "Ended", Value: textfmt.Timestamp(task.EndedAt)},
		Field{Name: "Notice", Value: describeNotice(task)},
		Field{Name: "Summary", Value: task.Summary},
		Field{Name: "Error", Value: task.Error, Style: Red},
		Field{Name: "Output file", Value: task.OutputFile},
		Field{Name: "Details", Value: textfmt.Labels(task.Details)},
		Field{Name: "Parent", Value: task.Parent},
		Field{Name: "Folder", Value: task.Folder},
		Field{Name: "Branch", Value: task.Branch},
		Field{Name: "Commit", Value: task.Commit},
		Field{Name: "Host", Value: task.Host},
		Field{Name: "User", Value: task.User},
		Field{Name: "Labels", Value: textfmt.Labels(task.Labels)},
		Field{Name: "Session", Value: task.Session},
		Field{Name: "Run", Value: task.Run},
	)
	if len(task.EarlierLives) > 0 {
		p.Blank()
		p.earlierLives(task)
	}
	if HasTree(task) {
		p.Blank()
		p.Tree(task, detail)
	}
}

// headline writes a task's icon and title, and an empty line.
func (p *Printer) headline(task *tasklog.Task) {
	title := cmp.Or(task.Title, task.Command, task.TaskID)
	p.line(stateIcon(p, task.Status) + " " + p.Styled(Bold, title))
	p.Blank()
}

func describeType(task *tasklog.Task) string {
	kind := string(task.Kind)
	if task.NativeType != "" && task.NativeType != kind {
		kind += " (" + task.NativeType + ")"
	}
	return fmt.Sprintf("%s, %s, from %s", kind, cmp.Or(hiddenReason(task), "background"), task.Source)
}

// describeStatus returns a task's outcome, and the agent's own word for it if that differs.
func describeStatus(task *tasklog.Task) string {
	status := textfmt.Outcome(task.Status, task.EndCause)
	if task.NativeStatus != "" && task.NativeStatus != string(task.Status) {
		status += fmt.Sprintf(", in its words %q", task.NativeStatus)
	}
	return status
}

// activityField says what a live task is doing. It is empty for one that has finished.
func activityField(task *tasklog.Task) Field {
	switch {
	case task.Finished:
		return Field{}
	case task.Kind == tasklog.KindWorkflow:
		return Field{Name: "Current agent", Value: currentActivity(task)}
	}
	return Field{Name: "Activity", Value: task.Activity}
}

// describeMove says when a task went to the background, or returns "" if it started there or never went.
func describeMove(task *tasklog.Task) string {
	inForeground := task.BackgroundedAt.Sub(task.StartedAt)
	if task.StartedAt.IsZero() || inForeground <= 0 {
		return ""
	}
	return "to the background after " + textfmt.Duration(inForeground)
}

// describeNotice says whether the model learned of a task's end, or returns "" if that is unknown.
func describeNotice(task *tasklog.Task) string {
	switch {
	case task.NoticeDelivered == nil:
		return ""
	case *task.NoticeDelivered:
		return "delivered to the model"
	}
	return "not delivered to the model"
}

// earlierLives writes a table of the lives that a task had before it was resumed.
func (p *Printer) earlierLives(task *tasklog.Task) {
	columns := []Column{
		{},                 // icon and number
		{},                 // status
		{Optional: true},   // cause of the end
		{Optional: true},   // start
		{AlignRight: true}, // duration
		{},                 // summary or error
	}
	rows := make([][]string, len(task.EarlierLives))
	for i, life := range task.EarlierLives {
		asTask := tasklog.Task{Finished: true, StartedAt: life.StartedAt, EndedAt: life.EndedAt, Usage: life.Usage}
		rows[i] = []string{
			fmt.Sprintf("  %s %d", stateIcon(p, life.Status), i+1),
			styledState(p, life.Status),
			p.Styled(Faint, string(life.EndCause)),
			p.Styled(Faint, p.shortTime(life.StartedAt)),
			p.elapsed(&asTask),
			textfmt.Clean(cmp.Or(life.Summary, life.Error)),
		}
	}
	p.line(p.paint(Bold, "Earlier lives") + p.paint(Faint, fmt.Sprintf("  this is life %d", task.Life)))
	p.Table(columns, rows)
}
