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
	// settleTimeout bounds the wait for endings to settle. It is several times their grace period.
	settleTimeout = 10 * time.Second
	// maxParallelReads is how many sessions are read at once.
	maxParallelReads = 8
)

// Gather reads the evidence of runs from the log. A superseded run gives that of the run that superseded it.
// It waits up to wait for the runs to close, and then briefly for their endings to settle. It is not an
// error if either wait runs out.
func Gather(ctx context.Context, log eventlog.Log, runs []tasklog.Run, wait time.Duration) ([]*Evidence, error) {
	sessionIDs, runIDs := groupBySession(runs)
	deadline := time.Now().Add(wait)
	found := make([][]*Evidence, len(sessionIDs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelReads)
	for i, id := range sessionIDs {
		group.Go(func() error {
			session, err := Read(ctx, log, id, runIDs[id])
			if err != nil {
				return err
			}
			if slices.ContainsFunc(runIDs[id], func(run string) bool { return session.byRun[run] == nil }) {
				return fmt.Errorf("a run of session %q is no longer in the log", id)
			}
			if err := session.foldWhile(ctx, time.Until(deadline), (*Evidence).Open); err != nil {
				return err
			}
			// Such a process may have begun more files during the wait.
			if wait > 0 && slices.ContainsFunc(session.Runs, (*Evidence).isInFiles) {
				session, err = Read(ctx, log, id, runIDs[id])
				if err != nil {
					return err
				}
			}
			found[i] = session.Runs
			return session.foldWhile(ctx, settleTimeout, (*Evidence).unsettled)
		})
	}
	err := group.Wait()
	return slices.Concat(found...), err
}

// groupBySession returns the sessions of runs in order of first appearance, and the runs of each session.
func groupBySession(runs []tasklog.Run) (sessionIDs []string, runIDs map[string][]string) {
	runIDs = map[string][]string{}
	for _, run := range runs {
		if runIDs[run.Session] == nil {
			sessionIDs = append(sessionIDs, run.Session)
		}
		runIDs[run.Session] = append(runIDs[run.Session], run.ID)
	}
	return sessionIDs, runIDs
}

// Session is the evidence of some runs of one session, read from the log.
type Session struct {
	// Runs is in order of recording. A run that was pruned before it could be read is missing.
	Runs []*Evidence

	log   eventlog.Log
	id    string
	state *fold.Session
	// lastSeq is the sequence of the last event that was applied to state.
	lastSeq uint64
	// byRun holds the evidence of every run that the session had when it was read, by id.
	byRun map[string]*Evidence
}

// Read folds a session to the present end of the log, and keeps the evidence of the runs with these ids,
// or of those that superseded them.
func Read(ctx context.Context, log eventlog.Log, session string, runs []string) (*Session, error) {
	s := &Session{log: log, id: session, byRun: map[string]*Evidence{}}
	for step, err := range history.Steps(ctx, log, session, eventlog.Range{}) {
		if err != nil {
			return nil, err
		}
		s.state = step.State
		runID := step.Event.Run
		justBegan := s.byRun[runID] == nil && s.state.Run(runID) != nil
		if justBegan {
			evidence := newEvidence(runID, s.state)
			s.byRun[runID] = evidence
			s.Runs = append(s.Runs, evidence)
		}
		s.observe(step.Event)
	}
	s.Runs = choose(s.Runs, runs)
	return s, nil
}

// choose returns, among all the evidence of a session, that of the latest reading of each run with these ids.
func choose(all []*Evidence, ids []string) []*Evidence {
	if len(all) == 0 {
		return nil
	}
	chosen := map[string]bool{}
	for _, id := range ids {
		chosen[latestReading(all[0].state, id)] = true
	}
	chooseFiles(all, chosen)
	return slices.DeleteFunc(all, func(e *Evidence) bool { return !chosen[e.runID] })
}

// observe takes an event that has just been applied to the state.
func (s *Session) observe(event *tasklog.Event) {
	s.lastSeq = event.Seq
	if evidence := s.byRun[event.Run]; evidence != nil {
		evidence.observe(event)
	}
}

// foldWhile folds the session's events as they arrive, for as long as condition is true of any of its
// runs. It returns nil when the timeout passes.
func (s *Session) foldWhile(ctx context.Context, timeout time.Duration, condition func(*Evidence) bool) error {
	if timeout <= 0 || !slices.ContainsFunc(s.Runs, condition) {
		return nil
	}
	waitCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	live := eventlog.Range{Filter: eventlog.SessionFilter(s.id), After: s.lastSeq, Follow: true}
	for event, err := range s.log.Events(waitCtx, live) {
		if err != nil {
			if waitCtx.Err() != nil {
				return ctx.Err() // This is nil if only the timeout has passed.
			}
			return err
		}
		// The timeout must not interrupt Apply, because that would leave the state unusable.
		if err := history.Apply(ctx, s.log, s.state, event); err != nil {
			return err
		}
		s.observe(event)
		if !slices.ContainsFunc(s.Runs, condition) {
			break
		}
	}
	return nil
}
