package prune

import (
	"fmt"
	"time"

	"github.com/tasklog-dev/tasklog"
)

// Policy says which of the runs that a user chose may be erased.
type Policy struct {
	// EndedBefore, unless it is zero, spares the runs that ended at that time or later. A run filter cannot
	// do so, because it goes by the start. An open run has no end, and is not spared on this account.
	EndedBefore time.Time
	// IncludeOpen erases open runs too.
	IncludeOpen bool
	// Named is true if the user named each run. Then it is an error to spare one for being open.
	Named bool
}

// Choose returns the runs to erase, and how many were spared because they are open.
func (p Policy) Choose(runs []tasklog.Run) (chosen []tasklog.Run, open int, err error) {
	for _, run := range runs {
		switch {
		case !p.EndedBefore.IsZero() && !run.EndedAt.Before(p.EndedBefore):
		case run.Status != tasklog.RunOpen || p.IncludeOpen:
			chosen = append(chosen, run)
		case p.Named:
			return nil, 0, fmt.Errorf("run %s is still open, so nothing was erased; --include-open erases it all the same", run.ID)
		default:
			open++
		}
	}
	return chosen, open, nil
}

// MayUseStaleViews reports whether runs may be chosen from views that are behind the log. That is so only
// if the store is full, because then the views cannot catch up until a prune has made room.
func MayUseStaleViews(health *tasklog.Health) bool {
	return health.Unwritable != "" || health.Projector != nil && health.Projector.Trouble != ""
}
