package terminal

import (
	"time"

	"github.com/dustin/go-humanize"
)

// number formats a figure that may be unknown.
func number(n *int64) string {
	if n == nil {
		return ""
	}
	return humanize.Comma(*n)
}

// shortTime is a time as short as it can be and still be clear.
func (p *Printer) shortTime(t time.Time) string {
	t, now := t.Local(), p.Now().Local()
	switch {
	case t.IsZero():
		return ""
	case !p.Interactive:
		return t.Format("2006-01-02T15:04:05")
	case t.Year() != now.Year():
		return t.Format("2006-01-02")
	case t.YearDay() != now.YearDay():
		return t.Format("Jan 02 15:04")
	}
	return t.Format("15:04:05")
}

// look is the sign and colour of a status, or of the state of a phase, an agent or a run.
type look struct {
	sign  string
	style Style
}

var looks = map[string]look{
	"pending": {"○", Faint}, "queued": {"○", Faint}, "skipped": {"–", Faint}, "closed": {"", Faint},
	"running": {"●", Cyan}, "open": {"", Cyan}, "waiting": {"◆", Yellow}, "paused": {"‖", Yellow},
	"completed": {"✓", Green}, "done": {"✓", Green}, "failed": {"✗", Red}, "lost": {"", Red},
	"stopped": {"■", Yellow}, "ended": {"?", Yellow},
}

// styledState returns a status or a state in its colour.
func styledState[S ~string](p *Printer, state S) string {
	return p.Styled(looks[string(state)].style, string(state))
}

func sign[S ~string](p *Printer, state S) string {
	l := looks[string(state)]
	return p.paint(l.style, l.sign)
}
