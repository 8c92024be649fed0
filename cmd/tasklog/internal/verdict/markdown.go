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

func writeMarkdown(r *check.Report, p *terminal.Printer) {
	summary := summarize(r, codeSpan)
	p.Printf("### %s\n\n%s", headline(r), strings.ToUpper(summary[:1])+summary[1:])
	if len(r.Findings) > 0 {
		p.Printf("\n| Problem | Task or run | Title | Detail |\n|---|---|---|---|")
	}
	written := 0
	for i, f := range r.Findings {
		heading := headingOf(&f)
		if f.Fails {
			heading = "**" + heading + "**"
		}
		row := fmt.Sprintf("| %s | %s | %s | %s |", heading, codeSpan(nameOf(&f)), codeSpan(titleOf(&f)), codeSpan(f.Detail))
		written += len(row)
		if written > maxMarkdownBytes {
			p.Printf("\n%s cut off; the other formats have all.", textfmt.Count(len(r.Findings)-i, "more finding"))
			break
		}
		p.Printf("%s", row)
	}
	for _, note := range notesOn(r, codeSpan) {
		p.Printf("\n%s", note)
	}
}

// codeSpan returns text as a code span for a table's cell. Escapes would not do: outside of code,
// GitHub makes links of addresses, @names and #numbers however they are spelled.
func codeSpan(text string) string {
	if text = brief(text); text == "" {
		return ""
	}
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	// A table is cut at its pipes before spans are read, and parsers differ on a backslash before
	// an escaped one. A space keeps the two apart.
	text = strings.NewReplacer(`\|`, `\ \|`, `|`, `\|`).Replace(text)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}
