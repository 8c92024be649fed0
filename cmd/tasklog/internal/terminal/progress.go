package terminal

import (
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"
)

// Unit formats the figures of a progress bar.
type Unit func(uint64) string

// The units.
var (
	Bytes Unit = humanize.Bytes
	Items Unit = func(n uint64) string { return humanize.Comma(int64(n)) }
)

// ProgressBar shows how far some work has come. It is safe for concurrent use.
type ProgressBar struct {
	label       string
	unit        Unit
	done, total atomic.Uint64
	// screen is nil if the printer cannot redraw.
	screen *Screen
}

// ShowProgress starts a bar, which must be closed. It draws nothing unless the printer is interactive,
// nothing before its first figures, and nothing for work that is over at once.
func (p *Printer) ShowProgress(label string, unit Unit) *ProgressBar {
	bar := &ProgressBar{label: label, unit: unit}
	if p.Interactive {
		bar.screen = p.Screen(bar.draw)
	}
	return bar
}

// Set updates the figures. A total of 0 is one that is unknown.
func (b *ProgressBar) Set(done, total uint64) {
	b.done.Store(done)
	b.total.Store(total)
}

// Close removes the bar.
func (b *ProgressBar) Close() {
	if b.screen != nil {
		b.screen.Close()
	}
}

func (b *ProgressBar) draw(p *Printer) {
	const length = 24
	done, total := b.done.Load(), b.total.Load()
	switch {
	case done == 0 && total == 0:
	case total == 0:
		p.line(b.label + gutter + p.paint(Faint, b.unit(done)))
	default:
		full := int(length * min(done, total) / total)
		bar := p.paint(Cyan, strings.Repeat("━", full)) + p.paint(Faint, strings.Repeat("─", length-full))
		p.line(b.label + gutter + bar + gutter + p.paint(Faint, b.unit(done)+" of "+b.unit(total)))
	}
}
