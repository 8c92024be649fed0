package verdict

import (
	"fmt"
	"strings"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/audit/check"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// maxMarkdownBytes keeps a report well inside the 1 MiB that GitHub takes as a step's summary.
const maxMarkdownBytes = 512 << 10

func writeMarkdown(report *check.Report, out *terminal.Printer) {
	summary := summarize(report, codeSpan)
	out.Printf("### %s\n\n%s", headline(report), strings.ToUpper(summary[:1])+summary[1:])
	if len(report.Findings) > 0 {
		writeMarkdownTable(report.Findings, out)
	}
	for _, note := range notes(report, codeSpan) {
		out.Printf("\n%s", note)
	}
}

// writeMarkdownTable writes as many findings as fit in maxMarkdownBytes, and says how many did not.
func writeMarkdownTable(findings []check.Finding, out *terminal.Printer) {
	out.Printf("\n| Problem | Task or run | Title | Detail |\n|---|---|---|---|")
	size := 0
	for i := range findings {
		row := markdownRow(&findings[i])
		size += len(row)
		if size > maxMarkdownBytes {
			out.Printf("\n%s cut off; the other formats list them all.", textfmt.Count(len(findings)-i, "more finding"))
			return
		}
		out.Printf("%s", row)
	}
}

func markdownRow(finding *check.Finding) string {
	problem := problemLabel(finding)
	if finding.Fails {
		problem = "**" + problem + "**"
	}
	return fmt.Sprintf("| %s | %s | %s | %s |",
		problem, codeSpan(subjectName(finding)), codeSpan(subjectTitle(finding)), codeSpan(finding.Detail))
}

// codeSpan returns text as a code span for a table's cell. Escapes would not do: outside of code,
// GitHub makes links of addresses, @names and #numbers however they are spelled.
func codeSpan(text string) string {
	text = shortLine(text)
	if text == "" {
		return ""
	}
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	// A table is split at its pipes before spans are read, so pipes need escaping. Parsers differ on a
	// backslash before an escaped pipe, so a space keeps the two apart.
	text = strings.NewReplacer(`\|`, `\ \|`, `|`, `\|`).Replace(text)
	if len(fence) > 1 {
		text = " " + text + " " // a backtick at either end must not join the fence
	}
	return fence + text + fence
}
