package index

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// This file adds up what runs cost. An agent's figure is the reading of a meter, which a resume or a fork takes over,
// and the same stretch of a meter may have been seen in a process's output and saved in a file too. So what is added
// is stretches, each once. Where the records leave a doubt, the smaller total is chosen.

// stretch is the part of a meter between two readings.
type stretch struct {
	from, to float64
	// at is when the meter was at to, or zero.
	at time.Time
}

// totalCost returns what some runs with a cost come to together, or nil if there are none. It reorders them.
func totalCost(runs []*run) *float64 {
	if len(runs) == 0 {
		return nil
	}
	slices.SortFunc(runs, func(a, b *run) int {
		return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.recorded, b.recorded), cmp.Compare(a.id, b.id))
	})

	// No two runs share what was seen in output, because a session folds each frame once.
	var total float64
	seen := map[string][]stretch{}
	savedByMeter := map[int64][]stored.CostSpan{}
	for _, run := range runs {
		for _, span := range run.cost {
			if !span.MeterStart.IsZero() {
				meter := span.MeterStart.UnixMilli()
				savedByMeter[meter] = append(savedByMeter[meter], span)
				continue
			}
			next := seenStretch(span, seen[span.Conversation])
			seen[span.Conversation] = append(seen[span.Conversation], next)
			total += next.to - next.from
		}
	}
	for _, meter := range slices.Sorted(maps.Keys(savedByMeter)) {
		total += onlySaved(savedByMeter[meter], seen)
	}
	return new(stored.RoundUSD(total))
}

// seenStretch returns the stretch of a span from a process's output, given the earlier ones of its conversation.
// If the span does not say where it began, it goes on from the one before, unless its first reading was lower.
func seenStretch(span stored.CostSpan, earlier []stretch) stretch {
	result := stretch{to: span.To, at: span.At}
	switch {
	case span.From != nil:
		result.from = *span.From
	case len(earlier) > 0 && earlier[len(earlier)-1].to <= span.First:
		result.from = earlier[len(earlier)-1].to
	}
	return result
}

// onlySaved returns the cost that the saved readings of one meter show, and that no stretch in seen has.
// It reorders the readings.
func onlySaved(readings []stored.CostSpan, seen map[string][]stretch) float64 {
	slices.SortStableFunc(readings, func(a, b stored.CostSpan) int { return cmp.Compare(a.To, b.To) })
	// A conversation's first reading includes what it took over by a fork, which may have been seen in any other.
	var seenInAny []stretch
	first := map[string]float64{}
	for _, reading := range readings {
		if _, known := first[reading.Conversation]; !known {
			first[reading.Conversation] = reading.To
			seenInAny = append(seenInAny, seen[reading.Conversation]...)
		}
	}
	// A fork that adds nothing saves the same reading as its original, and must come after that.
	slices.SortStableFunc(readings, func(a, b stored.CostSpan) int {
		return cmp.Or(cmp.Compare(a.To, b.To), cmp.Compare(first[a.Conversation], first[b.Conversation]))
	})

	var total, highest float64
	latest := map[string]float64{}
	for _, reading := range readings {
		if from, wasRead := latest[reading.Conversation]; wasRead {
			total += notCovered(stretch{from: from, to: reading.To}, reading.MeterStart, seen[reading.Conversation])
		} else { // A fork began at one of the readings below its own, and the highest gives the smallest total.
			total += notCovered(stretch{from: highest, to: reading.To}, reading.MeterStart, seenInAny)
		}
		latest[reading.Conversation] = reading.To
		highest = reading.To
	}
	return total
}

// notCovered returns how much of a stretch is in none of the others. It ignores those that ended before its meter
// started, which are of a process that crashed. It reorders the others.
func notCovered(whole stretch, meterStart time.Time, others []stretch) float64 {
	slices.SortFunc(others, func(a, b stretch) int { return cmp.Compare(a.from, b.from) })
	var sum float64
	reached := whole.from
	for _, other := range others {
		if isOfEarlierMeter := !other.at.IsZero() && other.at.Before(meterStart); !isOfEarlierMeter {
			sum += max(min(other.from, whole.to)-reached, 0)
			reached = max(reached, other.to)
		}
	}
	return sum + max(whole.to-reached, 0)
}

// costOfRuns returns the cost of the runs that a test selects.
func (t *table) costOfRuns(selects func(*run) bool) *float64 {
	var runs []*run
	for _, run := range t.runs {
		if len(run.cost) > 0 && selects(run) {
			runs = append(runs, run)
		}
	}
	return totalCost(runs)
}

// costScope collects the runs whose cost goes with the tasks that [Index.Stats] counts.
type costScope struct {
	filter *filter
	// mentioned holds those runs of the tasks that have a cost.
	mentioned map[*run]bool
	sessions  map[*session]bool
	// lastRuns spares the lookups for a row that has the same runs as the one before.
	lastRuns *runSet
}

func newCostScope(f *filter) *costScope {
	return &costScope{filter: f, mentioned: map[*run]bool{}, sessions: map[*session]bool{}}
}

func (s *costScope) add(r *row) {
	if r.runs == s.lastRuns {
		return
	}
	s.lastRuns = r.runs
	s.sessions[r.session] = true
	for _, run := range r.runs.all {
		if len(run.cost) > 0 {
			s.mentioned[run] = true
		}
	}
}

// includes reports whether a run is in a session of the tasks, and passes what the filter asks of runs.
// A run that mentioned one of the tasks may have started at any time, and anywhere.
func (s *costScope) includes(r *run) bool {
	f := s.filter
	isInRange := s.mentioned[r] || (IsWithin(r.since, f.Since, f.Until) && f.origin.matches(r.origin))
	return s.sessions[r.session] && isInRange && HasLabels(r.labels, f.Labels) && strings.HasPrefix(r.id, f.Run)
}
