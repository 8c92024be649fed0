// Package terminal writes views for people: aligned, coloured and fitted on a terminal, and plain
// in a pipe. Text from agents is cleaned on the way, so none of it can act as a control sequence.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/clipperhouse/displaywidth"
	"golang.org/x/term"

	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

const resetStyle, eraseLine, eraseBelow = "\x1b[m", "\x1b[2K", "\x1b[J"

// cells measures styled text in a terminal's cells.
var cells = displaywidth.Options{ControlSequences: true}

// Printer writes to one stream. It keeps the first error, so callers need check only [Printer.Err].
type Printer struct {
	out io.Writer
	// Interactive is true for a terminal that can redraw.
	Interactive bool
	// Width and Height are those of the terminal, or 0.
	Width, Height int
	// Now is the clock that elapsed times go by.
	Now func() time.Time

	color bool
	err   error
}

// New returns a printer that suits out.
func New(out io.Writer) *Printer {
	p := &Printer{out: out, Now: time.Now}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.Interactive = os.Getenv("TERM") != "dumb"
		p.color = p.Interactive && os.Getenv("NO_COLOR") == ""
		p.measure()
	}
	return p
}

func (p *Printer) measure() {
	if file, ok := p.out.(*os.File); ok {
		p.Width, p.Height, _ = term.GetSize(int(file.Fd())) // 0 if it is no terminal
	}
}

// Err returns the first error of a write.
func (p *Printer) Err() error { return p.err }

// Write writes bytes as they are.
func (p *Printer) Write(data []byte) (n int, err error) {
	if p.err == nil {
		n, p.err = p.out.Write(data)
	}
	return n, p.err
}

func (p *Printer) write(text string) { _, _ = p.Write([]byte(text)) } // see Err

// Printf writes a message and a line end. Line breaks in it are kept, and other controls are not.
func (p *Printer) Printf(format string, args ...any) {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i, line := range lines {
		lines[i] = textfmt.EscapeControls(line)
	}
	p.write(strings.Join(lines, "\n") + "\n")
}

// line writes text that is already clean, cut to the width.
func (p *Printer) line(text string) {
	if text = strings.TrimRight(text, " "); p.Width > 0 {
		text = cells.TruncateString(text, p.Width, "…")
	}
	p.write(text + "\n")
}

// Blank writes an empty line.
func (p *Printer) Blank() { p.write("\n") }

// Style is how text looks where there is colour.
type Style string

// The styles, as SGR parameters. They are among the 16 colours that follow the user's theme.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// paint styles text that is already clean.
func (p *Printer) paint(style Style, text string) string {
	if !p.color || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + resetStyle
}

// Styled cleans text and styles it.
func (p *Printer) Styled(style Style, text string) string { return p.paint(style, textfmt.Clean(text)) }
