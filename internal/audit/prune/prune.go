// Package prune erases whole runs from the log and its views, and leaves a record of each.
//
// The record, an erased event, comes first. From then on recorders refuse the run and the projector
// forgets it. Only when the views have passed the record are the run's messages purged, so a prune
// can be interrupted anywhere, and the next one finishes it.
//
// A server that is at its very limit refuses even the record. Then the purge has to come first, and a
// prune that is interrupted between the two leaves a loss for `tasklog repair` to account for.
package prune

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog"

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// runsPerRound is how many runs are erased in one commit.
	runsPerRound = 200
	// maxRequests is how many runs are looked up at once.
	maxRequests = 8
	// patience is how long the views may stand still before a prune gives up on them.
	patience = 30 * time.Second
	// purgeFirstAfter is how long a prune waits for a full store to take its records.
	purgeFirstAfter = 4 * time.Second
)

// Record says that a run was erased.
type Record struct {
	eventlog.Run
	ErasedAt time.Time `json:"erased_at"`
	stored.Erased
}

// Result is what a prune did.
type Result struct {
	// Erased lists the runs that were erased, and Changed those that were spared because they had
	// gone on since they were chosen.
	Erased, Changed []tasklog.Run
	// Finished counts the runs that an earlier prune had left half done.
	Finished int
}

// Records returns the record of each pruned run, oldest first.
func Records(ctx context.Context, log eventlog.Log) ([]Record, error) {
	records, index := []Record{}, map[eventlog.Run]int{}
	for e, err := range log.Events(ctx, eventlog.Range{Filter: eventlog.Erasures}) {
		if err != nil {
			return nil, err
		}
		r := Record{Run: eventlog.Run{Session: e.Session, ID: e.Run}, ErasedAt: e.Time}
		if e.Type != tasklog.EventErased || codec.Unmarshal(e.Data, &r.Erased) != nil {
			continue // `tasklog verify` reports it
		}
		if i, again := index[r.Run]; again {
			records[i].Messages += r.Messages
		} else {
			index[r.Run] = len(records)
			records = append(records, r)
		}
	}
	return records, nil
}

// Prune finishes any prune that was interrupted, and then erases runs, as they stood in their views.
// It tells progress how many of them it has dealt with. After an error, the result still holds.
func Prune(ctx context.Context, log eventlog.Log, runs []tasklog.Run, progress func(done int)) (result Result, err error) {
	if result.Finished, err = finishIfNeeded(ctx, log); err != nil {
		return result, err
	}
	for round := range slices.Chunk(runs, runsPerRound) {
		targets := make([]*target, len(round))
		for i, run := range round {
			targets[i] = &target{Run: eventlog.Run{Session: run.Session, ID: run.ID}, chosenAt: run.Events}
		}
		err := erase(ctx, log, targets)
		for i, t := range targets {
			if t.erasedAt > 0 {
				result.Erased = append(result.Erased, round[i])
			} else if t.changed {
				result.Changed = append(result.Changed, round[i])
			}
		}
		if err != nil {
			return result, err
		}
		progress(len(result.Erased) + len(result.Changed))
	}
	return result, nil
}

// finishIfNeeded is [Finish], unless the records account exactly for the messages that are gone.
func finishIfNeeded(ctx context.Context, log eventlog.Log) (finished int, err error) {
	accounted, err := log.AccountedAfter(ctx, 0)
	if err != nil {
		return 0, err
	}
	state, err := log.State(ctx)
	if err != nil || state.LastSeq-state.Msgs == accounted {
		return 0, err
	}
	return Finish(ctx, log)
}

// Finish purges what remains of runs that have a record, and returns how many there were.
func Finish(ctx context.Context, log eventlog.Log) (finished int, err error) {
	records, err := Records(ctx, log)
	if err != nil {
		return 0, err
	}
	targets := make([]*target, len(records))
	for i, r := range records {
		targets[i] = &target{Run: r.Run}
	}
	for round := range slices.Chunk(targets, runsPerRound) {
		if err := erase(ctx, log, round); err != nil {
			return finished, err
		}
		for _, t := range round {
			if t.purged {
				finished++
			}
		}
	}
	return finished, nil
}

// erase takes each target a step further until nothing is left of any but its record. A message
// that arrives after a run's record gets a record of its own, so the counts stay exact.
func erase(ctx context.Context, log eventlog.Log, targets []*target) error {
	var delay backoff.Delay
	for progressed := time.Now(); ; {
		var err error
		targets, err = survey(ctx, log, targets)
		if err == nil && len(targets) == 0 {
			return nil
		}
		if err == nil {
			err = eraseSurveyed(ctx, log, targets, time.Since(progressed) > purgeFirstAfter)
		}
		switch {
		case err == nil:
			progressed, delay = time.Now(), backoff.Delay{}
		case errors.Is(err, stream.ErrConflict):
		case !stream.IsTransient(err) || time.Since(progressed) > patience || delay.Wait(ctx) != nil:
			return err
		}
	}
}

// survey returns the targets of which something is left to erase or, with an error, all of them.
func survey(ctx context.Context, log eventlog.Log, targets []*target) ([]*target, error) {
	group, surveying := errgroup.WithContext(ctx)
	group.SetLimit(maxRequests)
	for _, t := range targets {
		group.Go(func() error { return t.survey(surveying, log) })
	}
	if err := group.Wait(); err != nil {
		return targets, err
	}
	return slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return t.changed || len(t.filters) == 0 }), nil
}

func eraseSurveyed(ctx context.Context, log eventlog.Log, targets []*target, mayPurgeFirst bool) error {
	err := logRecords(ctx, log, targets)
	if errors.Is(err, stream.ErrNoRoom) && mayPurgeFirst {
		return purgeFirst(ctx, log, targets)
	} else if err != nil {
		return fmt.Errorf("log the erasure: %w", err)
	}
	var latest uint64
	for _, t := range targets {
		latest = max(latest, t.erasedAt)
	}
	if err := awaitViews(ctx, log.JS.Conn(), latest); err != nil {
		return err
	}
	return purge(ctx, log, targets)
}

// purgeFirst makes room for the records by purging their runs. Nothing can be appended to those meanwhile,
// since the server takes no writes. Once a run is purged its record cannot be worked out again, so no
// error of this function is one to retry.
func purgeFirst(ctx context.Context, log eventlog.Log, targets []*target) error {
	var records []*nats.Msg
	var err error
	for _, t := range targets {
		if err = purge(ctx, log, []*target{t}); err != nil {
			break
		}
		if t.due != nil {
			record := t.record(log)
			stream.Expect(record, t.ServiceSubject(tasklog.EventErased), t.erasedAt) // so that a retry logs no second one
			records = append(records, record)
			t.erasedAt = t.last
		}
	}
	// The records go one at a time, because a batch could be torn.
	var delay backoff.Delay
	for began := time.Now(); len(records) > 0; {
		_, failure := stream.Commit(ctx, log.JS, records[:1])
		switch {
		case failure == nil, errors.Is(failure, stream.ErrConflict):
			records = records[1:]
		case time.Since(began) > patience || delay.Wait(ctx) != nil:
			return fmt.Errorf("%d runs were purged, and there is still no room for their records (%s); "+
				"prune more, and then run `tasklog repair`", len(records), failure.Error())
		}
	}
	return err
}

// logRecords commits the records that are due, provided that their runs are as they were surveyed.
func logRecords(ctx context.Context, log eventlog.Log, targets []*target) error {
	due := slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return t.due == nil })
	for batch := range slices.Chunk(due, stream.LimitsOf(log.JS.Conn()).Messages) {
		msgs := make([]*nats.Msg, len(batch))
		for i, t := range batch {
			msgs[i] = t.record(log)
			stream.Expect(msgs[i], t.AllFilter(), t.last)
		}
		last, err := stream.Commit(ctx, log.JS, msgs)
		if err != nil {
			return err
		}
		for i, t := range batch {
			t.erasedAt = last - uint64(len(batch)-1-i)
			t.due = nil
		}
	}
	return nil
}

// awaitViews returns once the views have passed a sequence. Until then the projector may stand on
// a message that is to be purged, and one of the first release would take its loss for damage.
// It does not wait for a projector that is in trouble, which may need the room that the purge makes.
func awaitViews(ctx context.Context, nc *nats.Conn, seq uint64) error {
	var delay backoff.Delay
	for reached, progressed := uint64(0), time.Now(); ; {
		health, err := protocol.Status.CallRetrying(ctx, nc, protocol.StatusRequest{Wait: true})
		if err != nil {
			return err
		}
		rebuilding := protocol.IsRebuilding(&health)
		switch folded := health.LastSeq - health.Lag; {
		case folded >= seq, health.Projector != nil && health.Projector.Trouble != "" && time.Since(progressed) > purgeFirstAfter:
			return nil
		case folded > reached || rebuilding:
			reached, progressed = folded, time.Now()
		case time.Since(progressed) > patience:
			return errors.New("the views are not catching up with the log; see `tasklog status`")
		}
		if err := delay.Wait(ctx); err != nil {
			return err
		}
	}
}

func purge(ctx context.Context, log eventlog.Log, targets []*target) error {
	s, err := log.JS.Stream(ctx, log.Name)
	if err != nil {
		return err
	}
	for _, t := range targets {
		for _, filter := range t.filters {
			// A large run can take longer than the client's default wait.
			purging, cancel := context.WithTimeout(ctx, 5*time.Minute)
			err := s.Purge(purging, jetstream.WithPurgeSubject(filter), jetstream.WithPurgeSequence(t.through+1))
			cancel()
			if err != nil {
				return fmt.Errorf("purge run %s: %w", t.ID, err)
			}
		}
		t.purged = true
	}
	return nil
}
