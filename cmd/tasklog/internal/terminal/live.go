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
