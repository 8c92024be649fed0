package textfmt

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

// Duration formats d with as much precision as matters at its size, as in "4.2s", "3m05s" or "2d03h".
func Duration(d time.Duration) string {
	seconds := int(d.Seconds())
	switch {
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

// Timestamp formats a time in the local zone, or returns "" for the zero time.
func Timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("2006-01-02 15:04:05 MST")
}

// Labels formats labels as key=value pairs, in the order of their keys.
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

// Point formats a point in the log's history, or returns "" for the present.
func Point(p tasklog.Point) string {
	switch {
	case p.Seq != 0:
		return fmt.Sprintf("event %d", p.Seq)
	case p.Time.IsZero():
		return ""
	}
	return p.Time.Local().Format("2006-01-02 15:04:05.999 MST")
}

// USD returns an amount of dollars, such as "$12.50", or "" for nil. One below a dollar has four decimals.
func USD(amount *float64) string {
	switch {
	case amount == nil:
		return ""
	case *amount < 1:
		return fmt.Sprintf("$%.4f", *amount)
	}
	return fmt.Sprintf("$%.2f", *amount)
}
