package main

import (
	"fmt"
	"slices"
	"time"
)

// samples holds the measured times of one side of a comparison.
type samples []time.Duration

// measure runs work, and adds the time that it took.
func (s *samples) measure(work func()) {
	start := time.Now()
	work()
	*s = append(*s, time.Since(start))
}

func (s samples) quantile(q float64) time.Duration {
	sorted := slices.Sorted(slices.Values(s))
	return sorted[int(q*float64(len(s)))]
}

func (s samples) median() time.Duration { return s.quantile(0.5) }

// row is one line of the table of results.
type row struct {
	what, ours, baseline, ratio string
	// target is the figure that the result should reach, or "" if it has none. met says whether it did.
	target string
	met    bool
}

func (r row) print() {
	target := r.target
	if target != "" && !r.met {
		target += "  MISSED"
	}
	fmt.Printf("%-44s %12s %12s %7s  %s\n", r.what, r.ours, r.baseline, r.ratio, target)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func formatDuration(d time.Duration) string { return fmt.Sprintf("%.1f ms", milliseconds(d)) }

func formatRatio(ratio float64) string { return fmt.Sprintf("%.2f", ratio) }

// noMark takes the place of a limit for a result that is only reported.
const noMark = 0

// reportTime prints tasklog's time beside the baseline's. Their ratio should be at most maxRatio.
func reportTime(what string, ours, baseline samples, maxRatio float64) {
	ratio := ours.median().Seconds() / baseline.median().Seconds()
	r := row{what: what, ours: formatDuration(ours.median()), baseline: formatDuration(baseline.median()), ratio: formatRatio(ratio)}
	if maxRatio != noMark {
		r.target = "at most " + formatRatio(maxRatio)
		r.met = ratio <= maxRatio
	}
	r.print()
}

// reportRate prints how many of count items each side handled in a second. Their ratio should be at least minRatio.
func reportRate(what string, count int, ours, baseline samples, minRatio float64) {
	rate := func(s samples) string { return fmt.Sprintf("%.0f/s", float64(count)/s.median().Seconds()) }
	ratio := baseline.median().Seconds() / ours.median().Seconds()
	row{
		what: what, ours: rate(ours), baseline: rate(baseline), ratio: formatRatio(ratio),
		target: "at least " + formatRatio(minRatio), met: ratio >= minRatio,
	}.print()
}

// reportValue prints a figure that has no baseline. It should be under limit.
func reportValue(what string, value, limit float64, unit string) {
	r := row{what: what, ours: fmt.Sprintf("%.1f %s", value, unit)}
	if limit != noMark {
		r.target = fmt.Sprintf("under %g %s", limit, unit)
		r.met = value < limit
	}
	r.print()
}
