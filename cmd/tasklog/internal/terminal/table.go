package terminal

import "strings"

// Column is one column of a table.
type Column struct {
	Title      string
	AlignRight bool
	// Optional marks a column that is left out if the terminal is too narrow.
	Optional bool
}

const (
	// gutter separates columns.
	gutter = "  "
	// maxColumnWidth keeps one long cell from pushing every other row apart.
	maxColumnWidth = 48
	// minLastColumnWidth is the room that optional columns give way for. Beyond it, the last column is cut.
	minLastColumnWidth = 28
)

// Table writes rows, each with one cell for each column. The cells must be clean, as those from
// [Printer.Styled] are. Columns that are empty throughout are left out, and so is the heading if no column
// has a title.
func (p *Printer) Table(columns []Column, rows [][]string) {
	for _, line := range p.layOutTable(columns, rows) {
		p.line(line)
	}
}

// layOutTable returns a line for the heading, if there is one, and a line for each row.
func (p *Printer) layOutTable(columns []Column, rows [][]string) []string {
	widths := columnWidths(columns, rows)
	heading := make([]string, len(columns))
	hasHeading := false
	for i, column := range columns {
		if widths[i] > 0 && column.Title != "" {
			heading[i] = p.paint(Faint, column.Title)
			hasHeading = true
		}
	}
	if p.Width > 0 {
		dropOptionalColumns(columns, widths, p.Width)
	}

	lines := make([]string, 0, len(rows)+1)
	if hasHeading {
		lines = append(lines, p.layOutRow(columns, widths, heading))
	}
	for _, row := range rows {
		lines = append(lines, p.layOutRow(columns, widths, row))
	}
	return lines
}

// columnWidths returns the width that each column needs, which is 0 for one whose cells are all empty.
func columnWidths(columns []Column, rows [][]string) []int {
	widths := make([]int, len(columns))
	for i, column := range columns {
		for _, row := range rows {
			widths[i] = max(widths[i], min(display.String(row[i]), maxColumnWidth))
		}
		if widths[i] > 0 {
			widths[i] = max(widths[i], len(column.Title))
		}
	}
	return widths
}

// dropOptionalColumns sets the widths of optional columns to 0, from right to left, until the table fits.
func dropOptionalColumns(columns []Column, widths []int, available int) {
	needed := -len(gutter) // no gutter follows the last column
	for _, width := range widths {
		if width > 0 {
			needed += width + len(gutter)
		}
	}
	last := len(columns) - 1
	needed -= max(widths[last]-minLastColumnWidth, 0)

	for i := last; i >= 0 && needed > available; i-- {
		if columns[i].Optional && widths[i] > 0 {
			needed -= widths[i] + len(gutter)
			widths[i] = 0
		}
	}
}

// layOutRow pads the cells of a row and joins them. On a terminal it cuts each cell but the last to its
// column. In a pipe it cuts nothing.
func (p *Printer) layOutRow(columns []Column, widths []int, row []string) string {
	var padded []string
	for i, cell := range row {
		if widths[i] == 0 {
			continue
		}
		isLast := i == len(columns)-1
		if p.Width > 0 && !isLast {
			cell = display.TruncateString(cell, widths[i], "…")
		}
		padding := strings.Repeat(" ", max(widths[i]-display.String(cell), 0))
		if columns[i].AlignRight {
			padded = append(padded, padding+cell)
		} else {
			padded = append(padded, cell+padding)
		}
	}
	return strings.Join(padded, gutter)
}
