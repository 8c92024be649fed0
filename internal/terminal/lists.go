package terminal

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tasklog-dev/tasklog"
)

// shortID is how much of an id is shown. Commands take any prefix that fits only one.
const shortID = 10

// Short returns the start of an id.
func Short(id string) string { return Clean(fmt.Sprintf("%.*s", shortID, id)) }

// Names returns what to call each task in a list: the agent's id where that is short and tells it
// from the others, and otherwise the start of its own.
func Names(tasks []tasklog.Task) []string {
	uses := map[string]int{}
	for i := range tasks {
		uses[tasks[i].TaskID]++
	}
	names := make([]string, len(tasks))
	for i := range tasks {
		t := &tasks[i]
		unique := uses[t.TaskID] == 1 && t.SameAs == ""
		easyToType := len(t.TaskID) <= 20 && !strings.ContainsFunc(t.TaskID, needsQuotes)
		if unique && easyToType {
			names[i] = t.TaskID
		} else {
			names[i] = Short(t.ID)
		}
	}
	return names
}

func needsQuotes(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
}

// Tasks writes a table of tasks.
func (p *Printer) Tasks(tasks []tasklog.Task) {
	rows := make([][]string, len(tasks))
	for i, name := range Names(tasks) {
		t := &tasks[i]
		status := styledState(p, t.Status)
		if t.Finished && t.EndCause != tasklog.EndReported {
			status += " " + p.Styled(Faint, "("+string(t.EndCause)+")")
		}
		title := Clean(cmp.Or(t.Title, t.Command))
		if !t.Finished && t.Activity != "" && t.Activity != t.Title {
			title += p.paint(Faint, " · "+Clean(t.Activity))
		}
		rows[i] = []string{
			name, Clean(string(t.Kind)), status, p.Styled(Faint, p.shortTime(t.StartedAt)),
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
	for i, name := range Names(tasks) {
		t := &tasks[i]
		var silent string
		if !t.LastEventAt.IsZero() {
			silent = Duration(max(p.Now().Sub(t.LastEventAt), 0))
		}
		rows[i] = []string{
			name, Clean(string(t.Kind)), p.paint(Yellow, silent), p.elapsed(t), Clean(t.LastTool),
			Clean(cmp.Or(t.Title, t.Command)), p.Styled(Faint, currentAgents(t)),
		}
	}
	p.Table([]Column{
		{Title: "TASK"}, {Title: "KIND"}, {Title: "SILENT", Right: true}, {Title: "ELAPSED", Right: true},
		{Title: "LAST TOOL", Spare: true}, {Title: "TITLE"}, {Title: "LAST ACTIVITY"},
	}, rows)
}

func (p *Printer) elapsed(t *tasklog.Task) string {
	if d, known := t.Elapsed(p.Now()); known {
		return Duration(d)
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
			Short(r.ID), Clean(string(r.Source)), Short(r.Session), styledState(p, r.Status), Clean(exit),
			p.Styled(Faint, p.shortTime(cmp.Or(r.StartedAt, r.RecordedAt))), ByStatus(r.Tasks), p.Styled(Red, Flaws(r)),
			Clean(r.Input + " " + Labels(r.Labels)),
		}
	}
	p.Table([]Column{
		{Title: "RUN"}, {Title: "SOURCE", Spare: true}, {Title: "SESSION", Spare: true}, {Title: "STATUS"}, {Title: "EXIT"},
		{Title: "STARTED"}, {Title: "TASKS"}, {Title: "FLAWS"}, {Title: "INPUT"},
	}, rows)
}

// Flaws says what is missing from a run's record, or returns "".
func Flaws(r *tasklog.Run) string {
	var flaws []string
	add := func(n int, noun string) {
		if n > 0 {
			flaws = append(flaws, Count(n, noun))
		}
	}
	add(r.Gaps, "gap")
	add(r.Refused, "refused frame")
	add(r.Unreadable, "unreadable frame")
	return strings.Join(flaws, ", ")
}

// Event writes one line for an event. Its columns are fixed, so that it can be part of a feed.
func (p *Printer) Event(e *tasklog.Event, at time.Time) {
	what, style := eventName(e), Cyan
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
		p.paint(style, fmt.Sprintf("%-24s", Clean(what))), Clean(e.Task), p.paint(Faint, escapeControls(data))))
}

const clockLayout = "15:04:05.000"

// Outcomes writes how each task ended, with its whole summary, which may be a subagent's report.
func (p *Printer) Outcomes(tasks []tasklog.Task) {
	for i, name := range Names(tasks) {
		t := &tasks[i]
		status := p.Styled(looks[string(t.Status)].style, Outcome(t.Status, t.EndCause))
		p.line(strings.Join([]string{name, status, Clean(cmp.Or(t.Title, t.Command))}, gutter))
		p.Fields(Field{Value: t.Summary}, Field{Value: t.Error, Style: Red})
	}
}
