package terminal

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
)

// region is a part of a terminal that is drawn again and again.
type region struct {
	p     *Printer
	lines []string
}

// draw replaces the region with the first of the drawings that fits the terminal, or else with as
// much of the last as does.
func (r *region) draw(drawings ...func(*Printer)) {
	r.p.measure()
	room := cmp.Or(r.p.Height, 24) - 1
	var lines []string
	for _, draw := range drawings {
		var text bytes.Buffer
		sketch := *r.p
		sketch.out = &text
		draw(&sketch)
		if lines = slices.Collect(strings.Lines(text.String())); len(lines) <= room {
			break
		}
	}
	if len(lines) > room && room > 1 {
		lines = append(lines[:room-1], r.p.paint(Faint, fmt.Sprintf("… %d more lines", len(lines)-room+1))+"\n")
	}
	if slices.Equal(lines, r.lines) {
		return
	}
	// Lines are overwritten rather than cleared first, which would flicker.
	frame := r.top()
	for _, line := range lines {
		frame += eraseLine + line
	}
	r.p.write(frame + eraseBelow)
	r.lines = lines
}

func (r *region) top() string {
	if len(r.lines) == 0 {
		return "\r"
	}
	return fmt.Sprintf("\r\x1b[%dA", len(r.lines))
}

func (r *region) clear() {
	if len(r.lines) > 0 {
		r.p.write(r.top() + eraseBelow)
	}
	r.lines = nil
}

// Screen is a live display at the cursor, redrawn several times a second so that clocks tick.
type Screen struct {
	mu         sync.Mutex
	quit, done chan struct{}
}

// Screen starts to show the first of the drawings that fits. The printer must be interactive, and
// is not to be used until the screen is closed.
func (p *Printer) Screen(drawings ...func(*Printer)) *Screen {
	s := &Screen{quit: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(s.done)
		r := &region{p: p}
		defer r.clear()
		for tick := time.Tick(100 * time.Millisecond); ; {
			select {
			case <-s.quit:
				return
			case <-tick:
				s.Update(func() { r.draw(drawings...) })
			}
		}
	}()
	return s
}

// Update runs a change to what the drawings read.
func (s *Screen) Update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// Close removes the display.
func (s *Screen) Close() {
	close(s.quit)
	<-s.done
}

// Note writes one faint line, cut to the width.
func (p *Printer) Note(text string) { p.line(p.Styled(Faint, text)) }

// Progress is how far some work has come.
type Progress struct {
	Label       string
	Done, Total uint64
	// Bytes is true if the figures are sizes.
	Bytes bool
}

// ShowProgress draws a bar from what poll returns, until stop is called. It draws nothing unless
// the printer is interactive, and nothing for work that is over at once.
func (p *Printer) ShowProgress(poll func() Progress) (stop func()) {
	if !p.Interactive {
		return func() {}
	}
	return p.Screen(func(p *Printer) { p.bar(poll()) }).Close
}

func (p *Printer) bar(progress Progress) {
	const length = 24
	format := func(n uint64) string { return humanize.Comma(int64(n)) }
	if progress.Bytes {
		format = humanize.Bytes
	}
	if progress.Total == 0 {
		p.line(progress.Label + gutter + p.paint(Faint, format(progress.Done)))
		return
	}
	full := int(length * min(progress.Done, progress.Total) / progress.Total)
	p.line(progress.Label + gutter + p.paint(Cyan, strings.Repeat("━", full)) + p.paint(Faint, strings.Repeat("─", length-full)) +
		gutter + p.paint(Faint, format(progress.Done)+" of "+format(progress.Total)))
}
