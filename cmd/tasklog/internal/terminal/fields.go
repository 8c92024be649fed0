package terminal

import (
	"strings"

	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// minWrapWidth is the narrowest column into which values are wrapped.
const minWrapWidth = 14

// Field is a named value of any length. The name must be tasklog's own ASCII text.
type Field struct {
	Name, Value string
	Style       Style
}

// Fields writes names and values side by side, and leaves out those with no value.
// Values keep their line breaks, and are wrapped to the width.
func (p *Printer) Fields(fields ...Field) {
	indent := 0
	for _, field := range fields {
		if field.Value != "" {
			indent = max(indent, len(field.Name)+len(gutter))
		}
	}
	for _, field := range fields {
		p.field(field, indent)
	}
}

// field writes the lines of a value at an indent, with the name before the first.
func (p *Printer) field(field Field, indent int) {
	name := field.Name
	for line := range strings.Lines(strings.TrimSpace(field.Value)) {
		clean := textfmt.EscapeControls(strings.TrimRight(line, "\r\n"))
		for _, part := range wrapLine(clean, p.Width-indent) {
			padding := strings.Repeat(" ", indent-len(name))
			p.line(p.paint(Faint, name) + padding + p.paint(field.Style, part))
			name = ""
		}
	}
}

// wrapLine breaks a line into parts that fit a width, after a space where it can. The parts add up to the
// line. If the width is below minWrapWidth, as it is in a pipe, the line stays whole.
func wrapLine(line string, width int) []string {
	if width < minWrapWidth {
		return []string{line}
	}
	var (
		parts      []string
		start, end int // the current part is line[start:end]
		used       int // the width of the current part
		afterSpace int // the offset just after the latest space
	)
	graphemes := display.StringGraphemes(line)
	for graphemes.Next() {
		if used+graphemes.Width() > width {
			cut := end
			if afterSpace > start {
				cut = afterSpace
			}
			parts = append(parts, line[start:cut])
			start = cut
			used = display.String(line[start:end])
		}
		end += len(graphemes.Value())
		used += graphemes.Width()
		if graphemes.Value() == " " {
			afterSpace = end
		}
	}
	return append(parts, line[start:])
}
