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
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// maxParallelLookups is how many runs are inspected at once.
	maxParallelLookups = 8
	// stallTimeout is how long a prune goes on without progress, its own or that of the views.
	stallTimeout = 30 * time.Second
	// fullStoreWait is how long a prune waits for a full store to take its records, or for a failing
	// projector to pass them. After that it purges regardless.
	fullStoreWait = 4 * time.Second
	// purgeTimeout replaces the client's default, which is too short for a large run.
	purgeTimeout = 5 * time.Minute
)

// erase repeats inspection, record and purge until nothing is left of any target but its records. A message
// that arrives after a run's record gets a record of its own in the next pass, so the counts stay exact.
func erase(ctx context.Context, log eventlog.Log, targets []*target) error {
	var delay backoff.Delay
	lastProgress := time.Now()
	for {
		err := inspectAll(ctx, log, targets)
		if err == nil {
			// The caller reads its own slice afterwards, so that must stay as it is.
			targets = slices.DeleteFunc(slices.Clone(targets), (*target).done)
			if len(targets) == 0 {
				return nil
			}
			mayPurgeFirst := time.Since(lastProgress) > fullStoreWait
			err = recordAndPurge(ctx, log, targets, mayPurgeFirst)
		}
		if err == nil {
			lastProgress = time.Now()
			delay.Reset()
			continue
		}
		if errors.Is(err, stream.ErrConflict) {
			continue // A run changed after its inspection.
		}
		if !stream.IsTransient(err) || time.Since(lastProgress) > stallTimeout {
			return err
		}
		if waitErr := delay.Wait(ctx); waitErr != nil {
			return err
		}
	}
}

func inspectAll(ctx context.Context, log eventlog.Log, targets []*target) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelLookups)
	for _, target := range targets {
		group.Go(func() error { return target.inspect(ctx, log) })
	}
	return group.Wait()
}

// recordAndPurge logs the pending records of inspected targets, waits for the views to pass them, and purges
// the messages that they count. With mayPurgeFirst, it reverses that order if the store is full.
func recordAndPurge(ctx context.Context, log eventlog.Log, targets []*target, mayPurgeFirst bool) error {
	err := interruptRecorders(ctx, log, targets)
	if err == nil {
		err = logRecords(ctx, log, targets)
	}
	if mayPurgeFirst && errors.Is(err, stream.ErrNoRoom) {
		return purgeThenRecord(ctx, log, targets)
	}
	if err != nil {
		return fmt.Errorf("log the erasure: %w", err)
	}
	var lastRecordSeq uint64
	for _, target := range targets {
		lastRecordSeq = max(lastRecordSeq, target.recordSeq)
	}
	if err := awaitViews(ctx, log.JS.Conn(), lastRecordSeq); err != nil {
		return err
	}
	return purge(ctx, log, targets...)
}

// interruptRecorders closes each run that is still being recorded although it has a record.
//
// A recorder learns of a record only when its guard fails, and that guard sees only the run's chain. A purge
// makes it fail, unless the recorder has appended again by then, as a busy one always has. The close has no
// guard itself, so it cannot lose that race. It makes the pending record conflict, and the next pass counts it.
func interruptRecorders(ctx context.Context, log eventlog.Log, targets []*target) error {
	var closes []*nats.Msg
	for _, target := range targets {
		if target.stillRecorded {
			closes = append(closes, target.closingMessages(log)...)
		}
	}
	return log.AppendAll(ctx, closes)
}

// purgeThenRecord makes room for the records by purging their runs first. Nothing can be appended to those
// runs meanwhile, since the server takes no writes. If a purge fails, the runs before it still get their records.
func purgeThenRecord(ctx context.Context, log eventlog.Log, targets []*target) error {
	var records []*nats.Msg
	var purgeErr error
	for _, target := range targets {
		purgeErr = purge(ctx, log, target)
		if purgeErr != nil {
			break
		}
		if target.pending == nil {
			continue
		}
		record := target.pendingMessage(log)
		// The guard keeps a retry from logging the record twice.
		stream.Expect(record, target.ServiceSubject(tasklog.EventErased), target.recordSeq)
		records = append(records, record)
		// The run is gone, so it counts as erased. Its record has no sequence yet, and this stands in for one.
		target.recordSeq = target.lastSeq
	}
	if err := logRecordsAfterPurge(ctx, log, records); err != nil {
		return err
	}
	return purgeErr
}

// logRecordsAfterPurge commits records one at a time, because a full store could tear a batch.
func logRecordsAfterPurge(ctx context.Context, log eventlog.Log, records []*nats.Msg) error {
	var delay backoff.Delay
	deadline := time.Now().Add(stallTimeout)
	for len(records) > 0 {
		_, err := stream.Commit(ctx, log.JS, records[:1])
		if err == nil || errors.Is(err, stream.ErrConflict) { // After a conflict, the record is there already.
			records = records[1:]
			continue
		}
		if time.Now().Before(deadline) {
			if waitErr := delay.Wait(ctx); waitErr == nil {
				continue
			}
		}
		// The cause is not wrapped, so that erase does not retry. The record of a purged run cannot be
		// worked out again.
		return fmt.Errorf("%d runs were purged, and there is still no room for their records (%s); "+
			"prune more, and then run `tasklog repair`", len(records), err.Error())
	}
	return nil
}

// logRecords commits the pending records. It fails with [stream.ErrConflict] if one of their runs has had
// a message since its inspection.
func logRecords(ctx context.Context, log eventlog.Log, targets []*target) error {
	unrecorded := slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return t.pending == nil })
	for batch := range slices.Chunk(unrecorded, stream.LimitsOf(log.JS.Conn()).Messages) {
		msgs := make([]*nats.Msg, len(batch))
		for i, target := range batch {
			msgs[i] = target.pendingMessage(log)
			stream.Expect(msgs[i], target.AllFilter(), target.lastSeq)
		}
		lastSeq, err := stream.Commit(ctx, log.JS, msgs)
		if err != nil {
			return err
		}
		firstSeq := lastSeq - uint64(len(batch)-1) // The sequences of a batch are consecutive.
		for i, target := range batch {
			target.recordSeq = firstSeq + uint64(i)
			target.pending = nil
		}
	}
	return nil
}

// awaitViews returns once the views have passed a sequence. Until then the projector's checkpoint may be at
// a message that is to be purged, and a projector of the first release would take its loss for damage.
// It waits only briefly for a failing projector, which may need the room that the purge makes.
func awaitViews(ctx context.Context, nc *nats.Conn, seq uint64) error {
	var delay backoff.Delay
	var lastFolded uint64
	lastProgress := time.Now()
	for {
		health, err := protocol.Status.CallRetrying(ctx, nc, protocol.StatusRequest{Wait: true})
		if err != nil {
			return err
		}
		folded := health.LastSeq - health.Lag
		stalledFor := time.Since(lastProgress)
		switch {
		case folded >= seq:
			return nil
		case projectorIsFailing(&health) && stalledFor > fullStoreWait:
			return nil
		case folded > lastFolded || protocol.IsRebuilding(&health):
			lastFolded = folded
			lastProgress = time.Now()
		case stalledFor > stallTimeout:
			return errors.New("the views are not catching up with the log; see `tasklog status`")
		}
		if err := delay.Wait(ctx); err != nil {
			return err
		}
	}
}

// purge removes from the log the messages that the targets' records count.
func purge(ctx context.Context, log eventlog.Log, targets ...*target) error {
	logStream, err := log.JS.Stream(ctx, log.Name)
	if err != nil {
		return err
	}
	for _, target := range targets {
		for _, filter := range target.filters {
			purgeCtx, cancel := context.WithTimeout(ctx, purgeTimeout)
			err := logStream.Purge(purgeCtx, jetstream.WithPurgeSubject(filter), jetstream.WithPurgeSequence(target.purgeThrough+1))
			cancel()
			if err != nil {
				return fmt.Errorf("purge run %s: %w", target.ID, err)
			}
		}
		target.purged = true
	}
	return nil
}
