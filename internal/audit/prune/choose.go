package prune

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Policy says which of the runs that a user selected may be erased.
type Policy struct {
	// EndedBefore, unless it is zero, keeps the runs that ended at that time or later. A run filter cannot
	// do that, because it goes by the start. An open run has no end, so this does not keep it.
	EndedBefore time.Time
	// IncludeOpen erases open runs too.
	IncludeOpen bool
	// Named is true if the user named each run. Then an open run is an error, unless IncludeOpen is set.
	Named bool
}

// Choose returns the runs to erase, in their order, and how many were kept because they are open. A run
// and one that supersedes it hold the same frames, so they are erased together or not at all.
func (p Policy) Choose(runs []tasklog.Run) (chosen []tasklog.Run, open int, err error) {
	for _, run := range runs {
		endedTooLate := !p.EndedBefore.IsZero() && !run.EndedAt.Before(p.EndedBefore)
		if endedTooLate {
			continue
		}
		switch {
		case run.Status != tasklog.RunOpen || p.IncludeOpen:
			chosen = append(chosen, run)
		case p.Named:
			return nil, 0, fmt.Errorf("run %s is still open, so nothing was erased; --include-open erases it all the same", run.ID)
		default:
			open++
		}
	}
	return withoutLinkedToSpared(chosen, runs), open, nil
}

// withoutLinkedToSpared removes from chosen each run that is linked to one of all the runs which was not chosen.
func withoutLinkedToSpared(chosen, all []tasklog.Run) []tasklog.Run {
	spared := map[string]bool{}
	for i := range all {
		spared[all[i].ID] = true
	}
	for i := range chosen {
		delete(spared, chosen[i].ID)
	}
	return slices.DeleteFunc(chosen, func(run tasklog.Run) bool {
		return slices.ContainsFunc(linked(&run), func(id string) bool { return spared[id] })
	})
}

// WithLinked adds to some runs those that hold the same input, in the recording of another release. It looks them
// up with find.
func WithLinked(runs []tasklog.Run, find func(id string) (tasklog.Run, error)) ([]tasklog.Run, error) {
	isListed := map[string]bool{}
	for i := range runs {
		isListed[runs[i].ID] = true
	}
	for i := 0; i < len(runs); i++ { // The runs that are added may have links too.
		for _, id := range linked(&runs[i]) {
			if isListed[id] {
				continue
			}
			isListed[id] = true
			run, err := find(id)
			if err == nil {
				runs = append(runs, run)
			} else if !errors.Is(err, protocol.ErrNotFound) {
				return nil, err
			}
		}
	}
	return runs, nil
}

// linked returns the ids of the runs that a run supersedes, or is superseded by.
func linked(run *tasklog.Run) []string {
	if run.SupersededBy == "" {
		return run.Supersedes
	}
	return append(slices.Clone(run.Supersedes), run.SupersededBy)
}

// MayUseStaleViews reports whether runs may be chosen from views that are behind the log. They may if the
// store takes no writes or the projector is failing, as on a full disk, because then the views cannot catch
// up until a prune has made room.
func MayUseStaleViews(health *tasklog.Health) bool {
	return health.Unwritable != "" || projectorIsFailing(health)
}

func projectorIsFailing(health *tasklog.Health) bool {
	return health.Projector != nil && health.Projector.Trouble != ""
}
