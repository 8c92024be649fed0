package terminal

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tasklog-dev/tasklog"
)

// Duration formats d with as much precision as matters at its size.
func Duration(d time.Duration) string {
	switch seconds := int(d.Seconds()); {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Truncate(100*time.Millisecond).Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", seconds)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", seconds/86400, seconds/3600%24)
	}
}

// Count formats a number of things, as "1 task" or "1,200 tasks".
func Count[N int | int64 | uint64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// number formats a figure that may be unknown.
func number(n *int64) string {
	if n == nil {
		return ""
	}
	return humanize.Comma(*n)
}

// Timestamp formats a time in the local zone, or returns "" for the zero time.
func Timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("2006-01-02 15:04:05 MST")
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

// Labels formats labels in order of their keys.
func Labels(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, " ")
}

// ByStatus formats counts of tasks, as "3 completed, 1 failed".
func ByStatus(counts map[tasklog.Status]int) string {
	var parts []string
	for _, status := range tasklog.Statuses() {
		if n := counts[status]; n > 0 {
			parts = append(parts, humanize.Comma(int64(n))+" "+string(status))
		}
	}
	return strings.Join(parts, ", ")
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

var causes = map[tasklog.EndCause]string{
	tasklog.EndReported:  "reported by the agent",
	tasklog.EndDropped:   "inferred: dropped from the agent's inventory without a result",
	tasklog.EndRunClosed: "inferred: the run closed without a result",
	tasklog.EndRunLost:   "inferred: the run's recorder was lost",
	tasklog.EndOrphaned:  "inferred: orphaned, and closed by a guess of the resumed agent",
}

// Outcome formats a status with how it is known.
func Outcome(status tasklog.Status, cause tasklog.EndCause) string {
	if cause == "" {
		return string(status)
	}
	return fmt.Sprintf("%s (%s)", status, causes[cause])
}
