package check

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/record"
)

// LocalFold is a [record.Sink] that folds the steps it passes on, so that a verdict needs no log.
// It is not safe for concurrent use.
type LocalFold struct {
	// Runs is in order of their first steps.
	Runs []*Evidence

	next     record.Sink
	sessions map[string]*fold.Session
	byRun    map[string]*witnessed
}

type witnessed struct {
	*Evidence
	ordinal uint64
}

// NewWitness returns a witness that passes steps on to next.
func NewWitness(next record.Sink) *LocalFold {
	return &LocalFold{next: next, sessions: map[string]*fold.Session{}, byRun: map[string]*witnessed{}}
}

// Put folds a step and passes it on.
func (w *LocalFold) Put(step record.Step) error {
	of := step.Recording
	if w.sessions[of.Session] == nil {
		w.sessions[of.Session] = fold.NewSession(of.Session)
	}
	run := w.byRun[of.ID]
	if run == nil {
		run = &witnessed{Evidence: newEvidence(of.ID, w.sessions[of.Session])}
		w.byRun[of.ID] = run
		w.Runs = append(w.Runs, run.Evidence)
		run.apply(of.Opening)
	}
	for _, e := range step.Events {
		run.apply(e)
	}
	return w.next.Put(step)
}

func (r *witnessed) apply(e tasklog.Event) {
	r.ordinal++
	e.Ordinal = r.ordinal
	r.state.Apply(&e)
	r.note(&e)
}
