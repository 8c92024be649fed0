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

// display measures and cuts text by the cells that it takes on a terminal, where styles take none.
var display = displaywidth.Options{ControlSequences: true}

// Printer writes to one stream. After a write has failed it writes nothing more, so callers need check only
// [Printer.Err]. It is not safe for concurrent use.
type Printer struct {
	// Interactive is true for a terminal that can redraw.
	Interactive bool
	// Width and Height are the size of the terminal, or 0 if the stream is not one.
	Width, Height int
	// Now is the clock against which elapsed times are measured.
	Now func() time.Time

	out   io.Writer
	color bool
	// err is the error of the first write that failed.
	err error
}

// New returns a printer for out. It uses colours only on a terminal, and honours TERM=dumb and NO_COLOR.
func New(out io.Writer) *Printer {
	p := &Printer{out: out, Now: time.Now}
	if IsTerminal(out) {
		p.Interactive = os.Getenv("TERM") != "dumb"
		p.color = p.Interactive && os.Getenv("NO_COLOR") == ""
		p.updateSize()
	}
	return p
}

// IsTerminal reports whether a reader or a writer is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// updateSize reads the current size of the terminal.
func (p *Printer) updateSize() {
	if file, ok := p.out.(*os.File); ok {
		p.Width, p.Height, _ = term.GetSize(int(file.Fd())) // both are 0 after an error
	}
}

// Err returns the error of the first write that failed, or nil.
func (p *Printer) Err() error { return p.err }

// Write writes bytes as they are, without escaping.
func (p *Printer) Write(data []byte) (n int, err error) {
	if p.err == nil {
		n, p.err = p.out.Write(data)
	}
	return n, p.err
}

// write writes text as it is, and leaves any error to [Printer.Err].
func (p *Printer) write(text string) { _, _ = p.Write([]byte(text)) }

// Printf writes a message and a line end. It keeps the line breaks in the message, and escapes other controls
// and the commands of CI systems.
func (p *Printer) Printf(format string, args ...any) {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i, line := range lines {
		lines[i] = textfmt.EscapeCICommands(textfmt.EscapeControls(line))
	}
	p.write(strings.Join(lines, "\n") + "\n")
}

// Note writes one faint line, cut to the width.
func (p *Printer) Note(text string) { p.line(p.Styled(Faint, text)) }

// Blank writes an empty line.
func (p *Printer) Blank() { p.write("\n") }

// line writes clean text as one line, cut to the width.
func (p *Printer) line(text string) {
	text = textfmt.EscapeCICommands(strings.TrimRight(text, " "))
	if p.Width > 0 {
		text = display.TruncateString(text, p.Width, "…")
	}
	p.write(text + "\n")
}
