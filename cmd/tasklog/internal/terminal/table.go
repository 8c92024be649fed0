package terminal

import (
	"strings"

	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// Column is one column of a table.
type Column struct {
	Title string
	Right bool
	// Spare marks a column that is left out if the terminal is too narrow.
	Spare bool
}

const (
	gutter = "  "
	// maxPadding keeps one long cell from pushing every other row apart.
	maxPadding = 48
	// minLast is the room that the last column should have before spare ones are kept.
	minLast = 28
)

// Table writes rows whose cells came from [Printer.Styled] or [Clean].
// Columns that are empty throughout are left out, and so is the heading if no column has a title.
func (p *Printer) Table(columns []Column, rows [][]string) {
	for _, line := range p.align(columns, rows) {
		p.line(line)
	}
}

func (p *Printer) align(columns []Column, rows [][]string) []string {
	widths := make([]int, len(columns))
	heading := make([]string, len(columns))
	total := 0
	for i, column := range columns {
		for _, row := range rows {
			widths[i] = max(widths[i], min(cells.String(row[i]), maxPadding))
		}
		if widths[i] > 0 {
			widths[i] = max(widths[i], len(column.Title))
			heading[i] = p.paint(Faint, column.Title)
			total += widths[i] + len(gutter)
		}
	}
	last := len(columns) - 1
	total -= max(widths[last]-minLast, 0) + len(gutter)
	for i := last; i >= 0 && p.Width > 0 && total > p.Width; i-- {
		if columns[i].Spare && widths[i] > 0 {
			total -= widths[i] + len(gutter)
			widths[i] = 0
		}
	}
	if strings.Join(heading, "") != "" {
		rows = append([][]string{heading}, rows...)
	}

	lines := make([]string, len(rows))
	for n, row := range rows {
		var padded []string
		for i, cell := range row {
			if widths[i] == 0 {
				continue
			}
			if p.Width > 0 && i < last {
				cell = cells.TruncateString(cell, widths[i], "…")
			}
			padding := strings.Repeat(" ", max(widths[i]-cells.String(cell), 0))
			if columns[i].Right {
				padded = append(padded, padding+cell)
			} else {
				padded = append(padded, cell+padding)
			}
		}
		lines[n] = strings.Join(padded, gutter)
	}
	return lines
}

// Field is a named value of any length.
type Field struct {
	Name, Value string
	Style       Style
}

// Fields writes names and values side by side, and leaves out those with no value.
// Values keep their line breaks, and are wrapped to the width.
func (p *Printer) Fields(fields ...Field) {
	width := 0
	for _, field := range fields {
		if field.Value != "" {
			width = max(width, len(field.Name)+len(gutter))
		}
	}
	for _, field := range fields {
		name := field.Name
		for line := range strings.Lines(strings.TrimSpace(field.Value)) {
			for _, part := range wrapLine(textfmt.EscapeControls(strings.TrimRight(line, "\r\n")), p.Width-width) {
				p.line(p.paint(Faint, name) + strings.Repeat(" ", width-len(name)) + p.paint(field.Style, part))
				name = ""
			}
		}
	}
}

// wrapLine breaks a line into parts of a width, at spaces where it can. A width too small to use is none.
func wrapLine(line string, width int) (parts []string) {
	if width < minLast/2 {
		return []string{line}
	}
	// The part so far is line[start:end], and takes used cells. The latest space ends at space.
	var start, end, space, used int
	for g := cells.StringGraphemes(line); g.Next(); {
		if used+g.Width() > width {
			cut := end
			if space > start {
				cut = space
			}
			parts = append(parts, line[start:cut])
			start, used = cut, cells.String(line[cut:end])
		}
		end += len(g.Value())
		used += g.Width()
		if g.Value() == " " {
			space = end
		}
	}
	return append(parts, line[start:])
}
