package check

import (
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog/internal/fold"
)

// The tasks of some wrapped processes are not in their own run, but in the runs of their session's files. Those
// files also hold what earlier processes of the session did, which is no part of this one's verdict.

// isInFiles reports whether the run is that of such a process.
func (e *Evidence) isInFiles() bool { return e.inFiles }

// startedAt returns when the run's process started, or zero.
func (e *Evidence) startedAt() time.Time { return e.state.Run(e.runID).StartedAt }

// LatestInFiles returns the id of the session's latest run of a process whose tasks are in its files, or "".
func (s *Session) LatestInFiles() string {
	var latest *Evidence
	for _, evidence := range s.byRun {
		if !evidence.inFiles {
			continue
		}
		if latest == nil || evidence.startedAt().After(latest.startedAt()) {
			latest = evidence
		}
	}
	if latest == nil {
		return ""
	}
	return latest.runID
}

// chooseFiles adds to the chosen runs of a session those of its files, if a chosen process has its tasks there.
func chooseFiles(all []*Evidence, chosen map[string]bool) {
	first := slices.IndexFunc(all, func(e *Evidence) bool { return e.inFiles && chosen[e.runID] })
	if first < 0 {
		return
	}
	for _, evidence := range all {
		if evidence.partial && !chosen[evidence.runID] {
			chosen[evidence.runID] = true
			evidence.since = all[first].startedAt()
		}
	}
}

// withoutEarlierLives takes the lives that began before e.since out of the shares.
func (e *Evidence) withoutEarlierLives(shares []fold.TaskShare) []fold.TaskShare {
	if e.since.IsZero() {
		return shares
	}
	for i := range shares {
		lives := e.state.Lives(fold.KeyOf(&shares[i].Task))
		shares[i].Lives = slices.DeleteFunc(shares[i].Lives, func(number int) bool {
			start := lives[number-1].StartedAt
			return !start.IsZero() && start.Before(e.since)
		})
	}
	return slices.DeleteFunc(shares, func(share fold.TaskShare) bool { return len(share.Lives) == 0 })
}
