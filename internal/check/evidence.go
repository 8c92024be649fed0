package check

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/history"
	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/projector/fold"
)

// Evidence is what is known of one run.
type Evidence struct {
	run    string
	state  *fold.Session
	frames int
	// named holds the tasks that the run's frames are about.
	named map[string]bool
}

func newEvidence(run string, state *fold.Session) *Evidence {
	return &Evidence{run: run, state: state, named: map[string]bool{}}
}

func (e *Evidence) note(event *tasklog.Event) {
	if event.Type == tasklog.EventFrame {
		e.frames++
		e.named[event.Task] = true
	}
}

// parts adds to the fold's parts the tasks whose frames another recording of the process brought
// first. The fold takes a frame once, but it is evidence of every run that holds it.
func (e *Evidence) parts() []fold.Part {
	parts, rest := e.state.Parts(e.run), maps.Clone(e.named)
	for i := range parts {
		delete(rest, parts[i].Task.TaskID)
	}
	for _, id := range slices.Sorted(maps.Keys(rest)) {
		if t := e.state.Task(id); t != nil {
			parts = append(parts, fold.Part{Task: *t, Lives: []int{t.Life}})
		}
	}
	return parts
}

// Open reports whether more of the run is expected.
func (e *Evidence) Open() bool { return e.state.Run(e.run).Status == tasklog.RunOpen }

// Unsettled reports whether the run has ended a task whose outcome may yet change.
func (e *Evidence) Unsettled() bool {
	return slices.ContainsFunc(e.state.Pending(), func(p fold.Pending) bool { return p.Run == e.run && p.Unsettled != nil })
}

// Session is the evidence of some runs of one session, read from the log.
type Session struct {
	// Runs is in order of recording. A run that was pruned meanwhile is missing.
	Runs []*Evidence

	log   eventlog.Log
	id    string
	state *fold.Session
	seq   uint64
	byRun map[string]*Evidence
}

// Read folds a session as it is now, and keeps the evidence of the runs with these ids.
func Read(ctx context.Context, log eventlog.Log, session string, runs []string) (*Session, error) {
	s := &Session{log: log, id: session, byRun: map[string]*Evidence{}}
	for step, err := range history.Steps(ctx, log, session, eventlog.Range{}) {
		if err != nil {
			return nil, err
		}
		e := step.Event
		if s.state = step.State; s.byRun[e.Run] == nil && !e.Type.FromService() && slices.Contains(runs, e.Run) {
			s.byRun[e.Run] = newEvidence(e.Run, s.state)
			s.Runs = append(s.Runs, s.byRun[e.Run])
		}
		s.note(e)
	}
	return s, nil
}

func (s *Session) note(e *tasklog.Event) {
	if s.seq = e.Seq; s.byRun[e.Run] != nil {
		s.byRun[e.Run].note(e)
	}
}

// While folds the session's live events for as long as a condition holds for any of its runs, but
// no longer than patience.
func (s *Session) While(ctx context.Context, patience time.Duration, holds func(*Evidence) bool) error {
	if patience <= 0 || !slices.ContainsFunc(s.Runs, holds) {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for e, err := range s.log.Events(waiting, eventlog.Range{Filter: eventlog.SessionFilter(s.id), After: s.seq, Follow: true}) {
		if err != nil && waiting.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return err
		}
		s.state.Apply(e)
		if s.note(e); !slices.ContainsFunc(s.Runs, holds) {
			break
		}
	}
	return nil
}

// Witness is a [record.Sink] that folds the steps it passes on, so that a verdict needs no log.
// It is not safe for concurrent use.
type Witness struct {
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
func NewWitness(next record.Sink) *Witness {
	return &Witness{next: next, sessions: map[string]*fold.Session{}, byRun: map[string]*witnessed{}}
}

// Put folds a step and passes it on.
func (w *Witness) Put(step record.Step) error {
	of := step.Of
	if w.sessions[of.Session] == nil {
		w.sessions[of.Session] = fold.NewSession(of.Session)
	}
	run := w.byRun[of.ID]
	if run == nil {
		run = &witnessed{Evidence: newEvidence(of.ID, w.sessions[of.Session])}
		w.byRun[of.ID], w.Runs = run, append(w.Runs, run.Evidence)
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
