package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/audit/history"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

const (
	// settlePatience bounds the wait for endings to settle. It is several times their grace.
	settlePatience = 10 * time.Second
	// readAtOnce is how many sessions are read in parallel.
	readAtOnce = 8
)

// Gather reads distinct runs from the log. It waits up to wait for them to close, and then for
// their endings to settle.
func Gather(ctx context.Context, log eventlog.Log, runs []tasklog.Run, wait time.Duration) ([]*Evidence, error) {
	var order []string
	bySession := map[string][]string{}
	for _, run := range runs {
		if bySession[run.Session] == nil {
			order = append(order, run.Session)
		}
		bySession[run.Session] = append(bySession[run.Session], run.ID)
	}
	deadline, found := time.Now().Add(wait), make([][]*Evidence, len(order))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readAtOnce)
	for i, id := range order {
		group.Go(func() error {
			session, err := Read(ctx, log, id, bySession[id])
			if err != nil {
				return err
			}
			found[i] = session.Runs
			if len(session.Runs) < len(bySession[id]) {
				return fmt.Errorf("a run of session %q is no longer in the log", id)
			}
			if err := session.foldWhile(ctx, time.Until(deadline), (*Evidence).Open); err != nil {
				return err
			}
			return session.foldWhile(ctx, settlePatience, (*Evidence).unsettled)
		})
	}
	err := group.Wait()
	return slices.Concat(found...), err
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
		s.state = step.State
		if s.byRun[e.Run] == nil && s.state.Run(e.Run) != nil && slices.Contains(runs, e.Run) {
			s.byRun[e.Run] = newEvidence(e.Run, s.state)
			s.Runs = append(s.Runs, s.byRun[e.Run])
		}
		s.note(e)
	}
	return s, nil
}

func (s *Session) note(e *tasklog.Event) {
	s.seq = e.Seq
	if s.byRun[e.Run] != nil {
		s.byRun[e.Run].note(e)
	}
}

// foldWhile folds the session's live events for as long as a condition holds for any of its runs, but
// no longer than patience.
func (s *Session) foldWhile(ctx context.Context, patience time.Duration, holds func(*Evidence) bool) error {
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
		if err := history.Apply(ctx, s.log, s.state, e); err != nil {
			return err
		}
		s.note(e)
		if !slices.ContainsFunc(s.Runs, holds) {
			break
		}
	}
	return nil
}
