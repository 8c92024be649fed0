package notice

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// errRewound means that a position was ahead of the log, and has been moved back. It wraps errStalePosition,
// because the reader must load the position again.
var errRewound = fmt.Errorf("the log has lost its tail: %w", errStalePosition)

// rewindIfLost checks that the log still holds what a position has passed. If it does not, rewindIfLost moves
// the position back to the last message before the loss, so that no new ending is skipped, and fails with
// errRewound.
func (r *Reader) rewindIfLost(ctx context.Context, current position) error {
	var validSeq uint64
	err := r.retry(ctx, func() (err error) {
		validSeq, err = r.lastValidSeq(ctx, current)
		return err
	})
	if err != nil {
		return err
	}
	if validSeq >= current.After.Seq {
		return nil
	}
	if _, err := r.writePosition(ctx, current, tasklog.EndingKey{Seq: validSeq}, current.LeasedUntil); err != nil {
		return err
	}
	return errRewound
}

// lastValidSeq returns the position's sequence or, if that message has been lost, the last one before the loss.
func (r *Reader) lastValidSeq(ctx context.Context, current position) (uint64, error) {
	if current.After.Seq == 0 {
		return 0, nil
	}
	storedBy, err := r.latestStoreTime(ctx, current)
	if err != nil {
		return 0, err
	}
	msg, err := r.log.At(ctx, current.After.Seq)
	if err != nil && !errors.Is(err, stream.ErrNotFound) {
		return 0, err
	}
	// A message that was stored later than that is a new one, which has reused the sequence.
	isSameMessage := err == nil && !msg.Stored.After(storedBy)
	if isSameMessage {
		return current.After.Seq, nil
	}
	return lastSeqBefore(ctx, r.log, storedBy.Add(time.Nanosecond))
}

// latestStoreTime returns a time by which the log had stored every message that a position has passed.
func (r *Reader) latestStoreTime(ctx context.Context, current position) (time.Time, error) {
	if !current.Stored.IsZero() {
		return current.Stored, nil
	}
	// Whatever a position has passed was stored before the position itself was.
	writtenAt, err := r.store.WrittenAt(ctx, current.revision)
	if errors.Is(err, stream.ErrNotFound) {
		return time.Time{}, errStalePosition // a later write has replaced that revision
	}
	return writtenAt, err
}

// lastSeqBefore returns the last sequence that the log stored before a time. For the zero time, it returns the
// log's last sequence.
func lastSeqBefore(ctx context.Context, log eventlog.Log, at time.Time) (uint64, error) {
	state, err := log.State(ctx)
	if err != nil {
		return 0, err
	}
	if at.IsZero() {
		return state.LastSeq, nil
	}
	// The search finds the first sequence whose next message was not stored before the time. It asks for the
	// next message, and not for the one at a sequence, because pruning leaves gaps.
	var searchErr error
	found := sort.Search(int(state.LastSeq), func(seq int) bool {
		next, err := log.After(ctx, ">", uint64(seq))
		if err != nil {
			if !errors.Is(err, stream.ErrNotFound) {
				searchErr = err
			}
			return true
		}
		return !next.Stored.Before(at)
	})
	return uint64(found), searchErr
}
