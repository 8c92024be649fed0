// Package verdict writes the report of a check: for a terminal, or as JSON, Markdown or JUnit XML.
package verdict

import (
	"cmp"
	"fmt"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/audit/check"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Format is a way to write a report.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	Markdown Format = "markdown"
	JUnit    Format = "junit"
)

// Formats returns every format.
func Formats() []Format { return []Format{Text, JSON, Markdown, JUnit} }

// Write writes the report. In every format, what an agent said stays text.
func Write(r *check.Report, p *terminal.Printer, format Format) error {
	switch format {
	case JSON:
		return terminal.JSON(p, r)
	case JUnit:
		return writeJUnit(r, p)
	case Markdown:
		writeMarkdown(r, p)
	default:
		writeText(r, p)
	}
	return p.Err()
}

func headline(r *check.Report) string {
	if r.Passed {
		return "Check passed"
	}
	return "Check failed"
}

// summarize is as "1 problem in run 3f2a9c01de, with 3 tasks: 2 completed, 1 failed."
// Text that is not tasklog's own goes through quote.
func summarize(r *check.Report, quote func(string) string) string {
	failing := 0
	for _, f := range r.Findings {
		if f.Fails {
			failing++
		}
	}
	text, where := "no problems", textfmt.Count(len(r.Runs), "run")
	if failing > 0 {
		text = textfmt.Count(failing, "problem")
	} else if len(r.Findings) > 0 {
		text = "no problems that count"
	}
	if len(r.Runs) == 1 {
		where = "run " + quote(textfmt.Short(r.Runs[0].ID))
		if r.Runs[0].Input != "" {
			where += " (" + quote(r.Runs[0].Input) + ")"
		}
	}
	if len(r.Tasks) == 0 {
		return fmt.Sprintf("%s in %s, with no background tasks.", text, where)
	}
	counts := map[tasklog.Status]int{}
	for _, t := range r.Tasks {
		counts[t.Status]++
	}
	return fmt.Sprintf("%s in %s, with %s: %s.", text, where, textfmt.Count(len(r.Tasks), "task"), textfmt.ByStatus(counts))
}

// notesOn says what the verdict does not cover.
func notesOn(r *check.Report, quote func(string) string) (notes []string) {
	open := 0
	for _, run := range r.Runs {
		switch name := quote(textfmt.Short(run.ID)); {
		case run.Status == tasklog.RunOpen:
			open++
		case run.Signal != "":
			notes = append(notes, fmt.Sprintf("The process of run %s was ended by %s.", name, quote(run.Signal)))
		case run.ExitCode != nil && *run.ExitCode != 0:
			notes = append(notes, fmt.Sprintf("The process of run %s exited with %d.", name, *run.ExitCode))
		}
	}
	if open > 0 {
		notes = append(notes, "The verdict may change, with "+textfmt.Count(open, "run")+" still open; --wait waits for the end.")
	}
	if r.Hidden > 0 {
		notes = append(notes, "Not judged without --all: "+textfmt.Count(r.Hidden, "foreground or ambient task")+".")
	}
	for _, text := range r.UnusedAllowances() {
		notes = append(notes, "No task fits the allowance "+quote(text)+".")
	}
	return notes
}

// nameOf is what `tasklog show` or `tasklog replay` takes for the finding's subject.
func nameOf(f *check.Finding) string {
	if f.Task == nil {
		return textfmt.Short(f.Run)
	}
	return textfmt.Names([]tasklog.Task{{ID: f.Task.ID, TaskID: f.Task.TaskID}})[0]
}

func titleOf(f *check.Finding) string {
	switch {
	case f.Task == nil:
		return ""
	case f.Agent != "":
		return fmt.Sprintf("%s: agent %s", cmp.Or(f.Task.Title, "workflow"), f.Agent)
	}
	return f.Task.Title
}

// headingOf is the problem, and why it does not fail the check if it does not.
func headingOf(f *check.Finding) string {
	switch {
	case f.Fails:
		return string(f.Problem)
	case f.AllowedBy != "":
		return string(f.Problem) + " (allowed)"
	}
	return string(f.Problem) + " (not counted)"
}

// brief returns text as one clean line, of a length that suits a table.
func brief(text string) string {
	const most = 300
	text = textfmt.Clean(text)
	if cut := fmt.Sprintf("%.*s", most, text); cut != text {
		return cut + "…"
	}
	return text
}

func writeText(r *check.Report, p *terminal.Printer) {
	rows := make([][]string, len(r.Findings))
	for i, f := range r.Findings {
		sign, style := "✗ ", terminal.Red
		if !f.Fails {
			sign, style = "– ", terminal.Faint
		}
		rows[i] = []string{p.Styled(style, sign+headingOf(&f)), nameOf(&f), brief(titleOf(&f)), p.Styled(terminal.Faint, brief(f.Detail))}
	}
	if len(rows) > 0 {
		p.Table(make([]terminal.Column, len(rows[0])), rows)
		p.Blank()
	}
	style := terminal.Red
	if r.Passed {
		style = terminal.Green
	}
	fmt.Fprintf(p, "%s: %s\n", p.Styled(style, headline(r)), summarize(r, brief))
	for _, note := range notesOn(r, brief) {
		p.Printf("%s", note)
	}
}
