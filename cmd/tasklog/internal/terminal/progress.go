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

// Set updates the figures. A total of 0 means that the total is unknown.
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
	const barWidth = 24
	done := b.done.Load()
	total := b.total.Load()
	if total == 0 {
		if done > 0 {
			p.line(b.label + gutter + p.paint(Faint, b.unit(done)))
		}
		return
	}
	filled := int(barWidth * min(done, total) / total)
	bar := p.paint(Cyan, strings.Repeat("━", filled)) + p.paint(Faint, strings.Repeat("─", barWidth-filled))
	p.line(b.label + gutter + bar + gutter + p.paint(Faint, b.unit(done)+" of "+b.unit(total)))
}
