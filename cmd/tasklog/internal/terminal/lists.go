package terminal

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Tasks writes a table of tasks.
func (p *Printer) Tasks(tasks []tasklog.Task) {
	rows := make([][]string, len(tasks))
	for i, name := range textfmt.Names(tasks) {
		t := &tasks[i]
		status := styledState(p, t.Status)
		if t.Finished && t.EndCause != tasklog.EndReported {
			status += " " + p.Styled(Faint, "("+string(t.EndCause)+")")
		}
		title := textfmt.Clean(cmp.Or(t.Title, t.Command))
		if !t.Finished && t.Activity != "" && t.Activity != t.Title {
			title += p.paint(Faint, " · "+textfmt.Clean(t.Activity))
		}
		rows[i] = []string{
			name, textfmt.Clean(string(t.Kind)), status, p.Styled(Faint, p.shortTime(t.StartedAt)),
			p.elapsed(t), number(t.Usage.Tokens), p.Styled(Faint, hiddenAs(t)), title,
		}
	}
	p.Table([]Column{
		{Title: "TASK"}, {Title: "KIND"}, {Title: "STATUS"}, {Title: "STARTED", Spare: true},
		{Title: "ELAPSED", Right: true}, {Title: "TOKENS", Right: true, Spare: true}, {Title: "HIDDEN", Spare: true}, {Title: "TITLE"},
	}, rows)
}

// Stalled writes a table of running tasks, with how long each has been silent and what it did last.
func (p *Printer) Stalled(tasks []tasklog.Task) {
	rows := make([][]string, len(tasks))
	for i, name := range textfmt.Names(tasks) {
		t := &tasks[i]
		var silent string
		if !t.LastEventAt.IsZero() {
			silent = textfmt.Duration(max(p.Now().Sub(t.LastEventAt), 0))
		}
		rows[i] = []string{
			name, textfmt.Clean(string(t.Kind)), p.paint(Yellow, silent), p.elapsed(t), textfmt.Clean(t.LastTool),
			textfmt.Clean(cmp.Or(t.Title, t.Command)), p.Styled(Faint, currentAgents(t)),
		}
	}
	p.Table([]Column{
		{Title: "TASK"}, {Title: "KIND"}, {Title: "SILENT", Right: true}, {Title: "ELAPSED", Right: true},
		{Title: "LAST TOOL", Spare: true}, {Title: "TITLE"}, {Title: "LAST ACTIVITY"},
	}, rows)
}

func (p *Printer) elapsed(t *tasklog.Task) string {
	if d, known := t.Elapsed(p.Now()); known {
		return textfmt.Duration(d)
	}
	return ""
}

// hiddenAs says why a task is not listed by default.
func hiddenAs(t *tasklog.Task) string {
	switch {
	case t.SameAs != "":
		return "copy"
	case t.Ambient:
		return "ambient"
	case !t.Background:
		return "foreground"
	}
	return ""
}

// Runs writes a table of runs.
func (p *Printer) Runs(runs []tasklog.Run) {
	rows := make([][]string, len(runs))
	for i := range runs {
		r := &runs[i]
		exit := r.Signal
		if exit == "" && r.ExitCode != nil {
			exit = strconv.Itoa(*r.ExitCode)
		}
		rows[i] = []string{
			textfmt.Short(r.ID), textfmt.Clean(string(r.Source)), textfmt.Short(r.Session), styledState(p, r.Status), textfmt.Clean(exit),
			p.Styled(Faint, p.shortTime(cmp.Or(r.StartedAt, r.RecordedAt))), textfmt.ByStatus(r.Tasks), p.Styled(Red, textfmt.Flaws(r)),
			textfmt.Clean(r.Input + " " + textfmt.Labels(r.Labels)),
		}
	}
	p.Table([]Column{
		{Title: "RUN"}, {Title: "SOURCE", Spare: true}, {Title: "SESSION", Spare: true}, {Title: "STATUS"}, {Title: "EXIT"},
		{Title: "STARTED"}, {Title: "TASKS"}, {Title: "FLAWS"}, {Title: "INPUT"},
	}, rows)
}

// Event writes one line for an event. Its columns are fixed, so that it can be part of a feed.
func (p *Printer) Event(e *tasklog.Event, at time.Time) {
	what, style := registry.EventName(e), Cyan
	if e.Type == tasklog.EventFrame {
		style = Plain
	}
	clock := strings.Repeat(" ", len(clockLayout))
	if !at.IsZero() {
		clock = at.Local().Format(clockLayout)
	}
	data := string(e.Data)
	if p.Width > 0 {
		data = data[:min(len(data), 4*p.Width)]
	}
	p.line(fmt.Sprintf("%s  %s  %s  %-17s  %s", p.paint(Faint, fmt.Sprintf("%6d", e.Seq)), p.paint(Faint, clock),
		p.paint(style, fmt.Sprintf("%-24s", textfmt.Clean(what))), textfmt.Clean(e.Task), p.paint(Faint, textfmt.EscapeControls(data))))
}

const clockLayout = "15:04:05.000"

// Outcomes writes how each task ended, with its whole summary, which may be a subagent's report.
func (p *Printer) Outcomes(tasks []tasklog.Task) {
	for i, name := range textfmt.Names(tasks) {
		t := &tasks[i]
		status := p.Styled(looks[string(t.Status)].style, textfmt.Outcome(t.Status, t.EndCause))
		p.line(strings.Join([]string{name, status, textfmt.Clean(cmp.Or(t.Title, t.Command))}, gutter))
		p.Fields(Field{Value: t.Summary}, Field{Value: t.Error, Style: Red})
	}
}
