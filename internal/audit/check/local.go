package check

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
)

// LocalFold folds a recorder's events as they are made, so that a verdict needs no log.
// The zero LocalFold is ready to use. It is not safe for concurrent use.
type LocalFold struct {
	// Runs is in order of their first events.
	Runs []*Evidence

	sessions map[string]*fold.Session
	byRun    map[string]*Evidence
}

// Apply folds the next event.
func (f *LocalFold) Apply(e tasklog.Event) {
	if f.sessions == nil {
		f.sessions = map[string]*fold.Session{}
		f.byRun = map[string]*Evidence{}
	}
	if f.sessions[e.Session] == nil {
		f.sessions[e.Session] = fold.NewSession(e.Session)
	}
	run := f.byRun[e.Run]
	if run == nil {
		run = newEvidence(e.Run, f.sessions[e.Session])
		f.byRun[e.Run] = run
		f.Runs = append(f.Runs, run)
	}
	run.state.Apply(&e)
	run.note(&e)
}
