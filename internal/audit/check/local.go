package check

import (
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
)

// LocalFold folds a recorder's events as they are made, so that a verdict needs no log.
// The zero LocalFold is ready to use. It is not safe for concurrent use.
type LocalFold struct {
	// Runs holds the evidence of each run, in the order of their first events.
	Runs []*Evidence

	sessions map[string]*fold.Session
	byRun    map[string]*Evidence
	// since holds the start of the process, for each session whose tasks are in files. Its run comes first.
	since map[string]time.Time
}

// Apply folds the next event.
func (f *LocalFold) Apply(event tasklog.Event) {
	if f.sessions == nil {
		f.sessions = map[string]*fold.Session{}
		f.byRun = map[string]*Evidence{}
		f.since = map[string]time.Time{}
	}
	if f.sessions[event.Session] == nil {
		f.sessions[event.Session] = fold.NewSession(event.Session)
	}
	evidence := f.byRun[event.Run]
	if evidence == nil {
		evidence = newEvidence(event.Run, f.sessions[event.Session])
		evidence.since = f.since[event.Session]
		f.byRun[event.Run] = evidence
		f.Runs = append(f.Runs, evidence)
	}
	f.sessions[event.Session].Apply(&event)
	evidence.observe(&event)
	if evidence.inFiles {
		f.since[event.Session] = evidence.startedAt()
	}
}
