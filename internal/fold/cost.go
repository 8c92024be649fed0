package fold

import (
	"math"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// This file keeps what a run has seen of the agent's meters of cost. docs/cost.md describes those.

// costTolerance is far above the rounding error of an agent's sums, and far below the price of a token.
const costTolerance = 1e-9

// mergeCost takes a reading, which has the time of its frame or none.
func (r *foldedRun) mergeCost(reading *source.Cost, at time.Time) {
	span := stored.CostSpan{Conversation: reading.Conversation, MeterStart: reading.MeterStart, First: reading.USD, To: reading.USD}
	if reading.MeterStart.IsZero() {
		span.At = at
	}
	if reading.Added != nil {
		span.From = new(max(reading.USD-*reading.Added, 0))
	} else if reading.USD == 0 {
		span.From = new(0.0)
	}

	if last := len(r.cost) - 1; last >= 0 && extends(&r.cost[last], &span) {
		r.cost[last].To = span.To
		r.cost[last].At = span.At
	} else {
		r.cost = append(r.cost, span)
	}
	r.view.CostUSD = new(sumOfMeters(r.cost))
}

// extends reports whether a process's next reading goes on from where a span ends. Readings from a file are kept
// apart, because a fork may have begun at any of them.
func extends(span, next *stored.CostSpan) bool {
	if !next.MeterStart.IsZero() || !isSameMeter(span, next) {
		return false
	}
	return next.From == nil || math.Abs(*next.From-span.To) < costTolerance
}

// isSameMeter reports whether two consecutive spans of a run are on one meter, which has not been reset in between.
func isSameMeter(span, next *stored.CostSpan) bool {
	restarts := next.To < span.To || (next.From != nil && *next.From < costTolerance && span.To > 0)
	return next.Conversation == span.Conversation && next.MeterStart.Equal(span.MeterStart) && !restarts
}

// sumOfMeters adds up the last reading of each meter. A run has several if /clear or a crash reset the first.
func sumOfMeters(spans []stored.CostSpan) float64 {
	var sum float64
	for i := range spans {
		if isLast := i == len(spans)-1 || !isSameMeter(&spans[i], &spans[i+1]); isLast {
			sum += spans[i].To
		}
	}
	return stored.RoundUSD(sum)
}
