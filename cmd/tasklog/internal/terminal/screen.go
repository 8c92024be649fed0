package terminal

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	eraseLine  = "\x1b[2K"
	eraseBelow = "\x1b[J"

	redrawInterval = 100 * time.Millisecond
	// defaultHeight is assumed for a terminal that does not report its size.
	defaultHeight = 24
)

// Screen is a live display at the cursor. It is redrawn several times a second, so that clocks tick.
type Screen struct {
	// mu is held while the layouts run, and while Update changes what they read.
	mu sync.Mutex
	// quit is closed to stop the redrawing, and done once the display has been erased.
	quit, done chan struct{}
}

// Screen starts a live display. Each layout writes the whole display, and each redraw shows the first that
// fits the terminal's height, so list them from the longest to the shortest.
//
// The printer must be interactive, and must not be used until the screen is closed.
func (p *Printer) Screen(layouts ...func(*Printer)) *Screen {
	screen := &Screen{quit: make(chan struct{}), done: make(chan struct{})}
	go screen.redrawUntilClosed(&region{printer: p}, layouts)
	return screen
}

func (s *Screen) redrawUntilClosed(area *region, layouts []func(*Printer)) {
	defer close(s.done)
	defer area.erase()
	ticker := time.NewTicker(redrawInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.quit:
			return
		case <-ticker.C:
			s.Update(func() { area.draw(layouts) })
		}
	}
}

// Update calls change between two redraws, so that it may modify what the layouts read.
func (s *Screen) Update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// Close erases the display.
func (s *Screen) Close() {
	close(s.quit)
	<-s.done
}

// region is the part of a terminal that a screen occupies.
type region struct {
	printer *Printer
	// lines is what the region shows, with line ends. The cursor is on the line below them.
	lines []string
}

// draw replaces the content of the region, unless it has not changed.
func (r *region) draw(layouts []func(*Printer)) {
	r.printer.updateSize()
	lines := r.fit(layouts)
	if slices.Equal(lines, r.lines) {
		return
	}
	// Erasing the whole region first would flicker, so each line is overwritten in turn.
	output := r.moveToTop()
	for _, line := range lines {
		output += eraseLine + line
	}
	r.printer.write(output + eraseBelow)
	r.lines = lines
}

// fit returns the lines of the first layout that fits the terminal, or else as many of the last as do.
func (r *region) fit(layouts []func(*Printer)) []string {
	maxLines := cmp.Or(r.printer.Height, defaultHeight) - 1 // the cursor takes the last line
	var lines []string
	for _, layout := range layouts {
		lines = r.render(layout)
		if len(lines) <= maxLines {
			return lines
		}
	}
	if len(lines) > maxLines && maxLines > 1 {
		kept := maxLines - 1
		more := r.printer.paint(Faint, fmt.Sprintf("… %d more lines", len(lines)-kept))
		lines = append(lines[:kept], more+"\n")
	}
	return lines
}

// render returns the lines that a layout would write to the terminal.
func (r *region) render(layout func(*Printer)) []string {
	var text bytes.Buffer
	offscreen := *r.printer
	offscreen.out = &text
	layout(&offscreen)
	return slices.Collect(strings.Lines(text.String()))
}

// moveToTop returns the sequence that moves the cursor to the start of the region.
func (r *region) moveToTop() string {
	if len(r.lines) == 0 {
		return "\r"
	}
	return fmt.Sprintf("\r\x1b[%dA", len(r.lines))
}

func (r *region) erase() {
	if len(r.lines) > 0 {
		r.printer.write(r.moveToTop() + eraseBelow)
	}
	r.lines = nil
}
