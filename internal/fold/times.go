package fold

import (
	"time"

	"github.com/tasklog-dev/tasklog/internal/source"
)

// A frame's time cannot be right if it is from before there were any agents, or long after the frame was
// received. The margin is wide, so that a wrong clock on the recorder's machine discards nothing.
var earliestTime = time.Date(2015, 1, 1, 0, 0, 0, 0, time.UTC)

const maxYearsAhead = 10

// dropImpossibleTimes clears the times in facts that cannot be right, and then marks the facts as not
// understood. The time of receipt may be zero.
func dropImpossibleTimes(facts *source.Facts, received time.Time) {
	check := func(at *time.Time) {
		if at.IsZero() {
			return
		}
		tooLate := !received.IsZero() && at.After(received) && at.Year() > received.Year()+maxYearsAhead
		if at.Before(earliestTime) || tooLate {
			*at = time.Time{}
			facts.NotUnderstood = true
		}
	}
	check(&facts.At)
	for i := range facts.Updates {
		update := &facts.Updates[i]
		check(&update.StartedAt)
		check(&update.EndedAt)
		if update.Tree == nil {
			continue
		}
		for j := range update.Tree.Agents {
			check(&update.Tree.Agents[j].QueuedAt)
			check(&update.Tree.Agents[j].StartedAt)
		}
	}
}
