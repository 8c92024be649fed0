// Package verdict writes the report of a check: as text for a terminal, or as JSON, Markdown or JUnit XML.
//
// Titles and details come from agents and are untrusted. Every format escapes them, so that they cannot act
// as control sequences, markup or links. The wording that the formats share is in wording.go.
package verdict

import (
	"fmt"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/audit/check"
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

// Write writes the report in a format. The empty format means [Text].
func Write(report *check.Report, out *terminal.Printer, format Format) error {
	switch format {
	case JSON:
		return terminal.JSON(out, report)
	case JUnit:
		return writeJUnit(report, out)
	case Markdown:
		writeMarkdown(report, out)
	default:
		writeText(report, out)
	}
	return out.Err()
}

// writeText writes a table of the findings, and then the summary and the notes.
func writeText(report *check.Report, out *terminal.Printer) {
	rows := make([][]string, len(report.Findings))
	for i := range report.Findings {
		rows[i] = textRow(&report.Findings[i], out)
	}
	if len(rows) > 0 {
		untitled := make([]terminal.Column, len(rows[0]))
		out.Table(untitled, rows)
		out.Blank()
	}
	style := terminal.Red
	if report.Passed {
		style = terminal.Green
	}
	// The printer's own Printf would escape the colour.
	fmt.Fprintf(out, "%s: %s\n", out.Styled(style, headline(report)), summarize(report, shortLine))
	for _, note := range notes(report, shortLine) {
		out.Printf("%s", note)
	}
}

func textRow(finding *check.Finding, out *terminal.Printer) []string {
	problem := out.Styled(terminal.Faint, "– "+problemLabel(finding))
	if finding.Fails {
		problem = out.Styled(terminal.Red, "✗ "+problemLabel(finding))
	} else if finding.Problem == check.NotUnderstood {
		problem = out.Styled(terminal.Yellow, "! "+problemLabel(finding))
	}
	return []string{
		problem,
		subjectName(finding),
		shortLine(subjectTitle(finding)),
		out.Styled(terminal.Faint, shortLine(finding.Detail)),
	}
}
