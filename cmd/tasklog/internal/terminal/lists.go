package terminal

import (
	"cmp"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Tasks writes a table of tasks.
func (p *Printer) Tasks(tasks []tasklog.Task) {
	tokens := Column{Title: "TOKENS", AlignRight: true, Optional: true}
	p.tasksWithTokens(tasks, tokens, func(task *tasklog.Task) *int64 { return task.Usage.Tokens })
}

// TasksBySpent is like Tasks, but shows what each task has spent in place of its latest tokens.
func (p *Printer) TasksBySpent(tasks []tasklog.Task) {
	spent := Column{Title: "SPENT", AlignRight: true}
	p.tasksWithTokens(tasks, spent, func(task *tasklog.Task) *int64 { return totalOf(task.Spent) })
}

func (p *Printer) tasksWithTokens(tasks []tasklog.Task, tokens Column, tokensOf func(*tasklog.Task) *int64) {
	columns := []Column{
		{Title: "TASK"},
		{Title: "KIND"},
		{Title: "STATUS"},
		{Title: "PROJECT", Optional: true},
		{Title: "STARTED", Optional: true},
		{Title: "ELAPSED", AlignRight: true},
		tokens,
		{Title: "HIDDEN", Optional: true},
		{Title: "TITLE"},
	}
	rows := make([][]string, len(tasks))
	for i, name := range textfmt.Names(tasks) {
		task := &tasks[i]
		rows[i] = []string{
			name,
			textfmt.Clean(string(task.Kind)),
			p.statusWithCause(task),
			textfmt.Project(task.Folder),
			p.Styled(Faint, p.shortTime(task.StartedAt)),
			p.elapsed(task),
			formatNumber(tokensOf(task)),
			p.Styled(Faint, hiddenReason(task)),
			p.titleWithActivity(task),
		}
	}
	p.Table(columns, rows)
}

// statusWithCause returns a task's status, and the cause of its end if that was inferred. For a workflow
// it also says how many agents failed.
func (p *Printer) statusWithCause(task *tasklog.Task) string {
	status := styledState(p, task.Status)
	endInferred := task.Finished && task.EndCause != tasklog.EndReported
	if endInferred {
		status += " " + p.Styled(Faint, "("+string(task.EndCause)+")")
	}
	return status + p.failedAgents(task)
}

// failedAgents returns what follows the status of a workflow in which agents failed, or "".
func (p *Printer) failedAgents(task *tasklog.Task) string {
	failed := textfmt.FailedAgents(task)
	if failed == "" {
		return ""
	}
	return ", " + p.paint(Red, failed)
}

// titleWithActivity returns a task's title, and what it is doing if it is live.
func (p *Printer) titleWithActivity(task *tasklog.Task) string {
	title := cleanTitle(task)
	activityAddsToTitle := task.Activity != "" && task.Activity != task.Title
	if !task.Finished && activityAddsToTitle {
		title += p.paint(Faint, " · "+textfmt.Clean(task.Activity))
	}
	return title
}

// Stalled writes a table of running tasks, with how long each has been silent and what it did last.
func (p *Printer) Stalled(tasks []tasklog.Task) {
	columns := []Column{
		{Title: "TASK"},
		{Title: "KIND"},
		{Title: "SILENT", AlignRight: true},
		{Title: "ELAPSED", AlignRight: true},
		{Title: "PROJECT", Optional: true},
		{Title: "LAST TOOL", Optional: true},
		{Title: "TITLE"},
		{Title: "LAST ACTIVITY"},
	}
	rows := make([][]string, len(tasks))
	for i, name := range textfmt.Names(tasks) {
		task := &tasks[i]
		rows[i] = []string{
			name,
			textfmt.Clean(string(task.Kind)),
			p.paint(Yellow, p.since(task.LastEventAt)),
			p.elapsed(task),
			textfmt.Project(task.Folder),
			textfmt.Clean(task.LastTool),
			cleanTitle(task),
			p.Styled(Faint, currentActivity(task)),
		}
	}
	p.Table(columns, rows)
}

// Runs writes a table of runs.
func (p *Printer) Runs(runs []tasklog.Run) {
	columns := []Column{
		{Title: "RUN"},
		{Title: "SOURCE", Optional: true},
		{Title: "SESSION", Optional: true},
		{Title: "PROJECT", Optional: true},
		{Title: "STATUS"},
		{Title: "EXIT"},
		{Title: "STARTED"},
		{Title: "TASKS"},
		{Title: "COST", AlignRight: true, Optional: true},
		{Title: "FLAWS"},
		{Title: "NOT UNDERSTOOD"},
		{Title: "USER", Optional: true},
		{Title: "COMMIT", Optional: true},
		{Title: "INPUT"},
	}
	rows := make([][]string, len(runs))
	for i := range runs {
		run := &runs[i]
		rows[i] = []string{
			textfmt.Short(run.ID),
			textfmt.Clean(string(run.Source)),
			textfmt.Short(run.Session),
			textfmt.Project(run.Folder),
			styledState(p, run.Status),
			textfmt.Clean(cmp.Or(run.Signal, formatExitCode(run.ExitCode))),
			p.Styled(Faint, p.shortTime(cmp.Or(run.StartedAt, run.RecordedAt))),
			textfmt.ByStatus(run.Tasks),
			textfmt.USD(run.CostUSD),
			p.Styled(Red, textfmt.Flaws(run)),
			p.Styled(Yellow, textfmt.NotUnderstood(run)),
			textfmt.Clean(run.User),
			textfmt.Short(run.Commit),
			textfmt.Clean(run.Input + " " + textfmt.Labels(run.Labels)),
		}
	}
	p.Table(columns, rows)
}

// Outcomes writes how each task ended, with its whole summary, which may be a subagent's report.
func (p *Printer) Outcomes(tasks []tasklog.Task) {
	for i, name := range textfmt.Names(tasks) {
		task := &tasks[i]
		outcome := p.Styled(stateStyle(task.Status), textfmt.Outcome(task.Status, task.EndCause)) + p.failedAgents(task)
		p.line(strings.Join([]string{name, outcome, cleanTitle(task)}, gutter))
		p.Fields(Field{Value: task.Summary}, Field{Value: task.Error, Style: Red})
	}
}
