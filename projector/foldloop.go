package projector

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// forever is a sequence that the log never reaches.
const forever = math.MaxUint64

// While the log has more to read, a commit is put off until one of these limits is reached.
const (
	maxDirtySessions = 256
	maxCommitDelay   = 500 * time.Millisecond
)

// Events wait in their sessions' queues until these limits are reached, and are then folded all at once.
const (
	maxQueuedEvents = 4096
	maxQueuedBytes  = 8 << 20
)

// A commit costs about the same whatever its size, so each message lets its batch wait a little longer for
// the next. An import of over 10,000 messages a second then makes few commits, and live frames are not held up.
const (
	lingerPerMessage = 100 * time.Microsecond
	maxLinger        = 25 * time.Millisecond
)

// minFreeAfterTornBatch is how many bytes must be free before a projector writes again after NATS has
// torn its batch.
const minFreeAfterTornBatch = 256 << 10

// foldLoop folds the log into one generation. After any error it must be discarded, because what it
// holds in memory may be ahead of what is stored.
type foldLoop struct {
	log   eventlog.Log
	store views.Store
	// checkpoint covers every event that has been queued, whether or not it has been folded and committed.
	checkpoint views.Checkpoint
	sessions   *sessionCache
	pending    pendingSessions
	// queuedEvents and queuedBytes measure what waits in the sessions' queues.
	queuedEvents, queuedBytes int
	// epochBegun is true from the loop's first commit on.
	epochBegun bool

	// clock is nil unless the generation is the serving one.
	clock *clock
	// onCommit is called after each commit with the sequence of the last message that was folded.
	onCommit func(seq uint64)
}

// newFoldLoop returns a loop at the start of the log. If the store is not empty, call resume next.
func newFoldLoop(log eventlog.Log, store views.Store) *foldLoop {
	return &foldLoop{
		log:      log,
		store:    store,
		sessions: newSessionCache(),
		pending:  newPendingSessions(),
		onCommit: func(uint64) {},
	}
}

// isServing reports whether the loop follows the log for readers. Only then does it publish changes,
// run timers and keep checking for damage.
func (f *foldLoop) isServing() bool { return f.clock != nil }

// resume loads the store's checkpoint, checks it against both streams, and completes the last commit if
// that was interrupted.
func (f *foldLoop) resume(ctx context.Context) error {
	var err error
	f.checkpoint, err = f.store.Checkpoint(ctx)
	if err != nil {
		return err
	}
	torn, err := f.store.AdoptTornBatch(ctx, &f.checkpoint)
	if err != nil {
		return err
	}
	if _, err := f.checkStreams(ctx); err != nil {
		return err
	}
	// Each torn batch occupies one of the server's 50 slots for batches, so another must not be risked.
	if torn && freeBytes(ctx, f.log.JS.Conn()) < minFreeAfterTornBatch {
		return fmt.Errorf("%w for the views; `tasklog prune` makes room", stream.ErrNoRoom)
	}
	if err := f.pending.load(ctx, f.store); err != nil {
		return err
	}
	if torn || f.checkpoint.Unfinished != nil {
		if err := f.finishCommit(ctx); err != nil {
			return err
		}
	}
	if f.isServing() {
		return f.startTimers(ctx)
	}
	return nil
}

// finishCommit folds again, from the log, the sessions that an interrupted commit left unfinished.
func (f *foldLoop) finishCommit(ctx context.Context) error {
	for _, id := range f.checkpoint.Unfinished {
		s := f.sessions.getForUpdate(id)
		// The stored records are not decoded, because the interrupted commit may have left them inconsistent.
		layout, err := f.store.Layout(ctx, id)
		if err != nil {
			return err
		}
		s.layout = layout
		if err := s.refold(ctx, f.log, f.checkpoint.Seq); err != nil {
			return err
		}
	}
	return f.commit(ctx)
}

// startTimers tells the clock what the stored sessions are waiting for.
func (f *foldLoop) startTimers(ctx context.Context) error {
	for id := range f.pending.ids {
		s := f.sessions.get(id)
		if err := s.load(ctx, f.store); err != nil {
			return err
		}
		f.clock.setPending(id, s.Pending())
	}
	return nil
}

// foldUntil folds and commits the log from the checkpoint up to and including the sequence until.
func (f *foldLoop) foldUntil(ctx context.Context, until uint64) error {
	if f.checkpoint.Reached() >= until {
		return nil
	}
	reader, err := f.log.Read(ctx, "", f.checkpoint.Seq)
	if err != nil {
		return err
	}
	defer reader.Close()

	// knownEnd is a sequence that the log is known to have reached.
	knownEnd := until
	if until == forever {
		knownEnd = 0
	}
	checkedAt := time.Now()
	for {
		before := f.checkpoint
		done, err := f.foldBatch(ctx, reader, knownEnd, until)
		if err != nil {
			return err
		}

		// The serving views must not move past a loss that has not been logged.
		skippedMessages := f.checkpoint.Skipped > before.Skipped
		if f.isServing() && skippedMessages {
			if _, err := f.checkStreams(ctx); err != nil {
				return err
			}
		}
		advanced := f.checkpoint.Seq > before.Seq || f.checkpoint.Reached() > before.Reached()
		if advanced {
			if err := f.commit(ctx); err != nil {
				return err
			}
		}
		if f.isServing() && time.Since(checkedAt) >= stream.IdleAfter {
			knownEnd, err = f.checkStreams(ctx)
			if err != nil {
				return err
			}
			checkedAt = time.Now()
		}
		if done {
			return nil
		}
	}
}

// foldBatch takes events until it is time to commit, and reports whether it has reached until.
// If the reader is idle before knownEnd, the messages in between are taken to be purged or damaged.
func (f *foldLoop) foldBatch(ctx context.Context, reader *eventlog.Reader, knownEnd, until uint64) (done bool, err error) {
	entry, err := reader.Next()
	if errors.Is(err, stream.ErrIdle) && f.checkpoint.Reached() < knownEnd {
		entry, err = reader.NextPastDamage(knownEnd)
	}
	if errors.Is(err, stream.ErrIdle) {
		f.skipTo(knownEnd)
		return knownEnd == until, nil
	}

	began := time.Now()
	for count := 1; err == nil; count++ {
		if entry.Seq > until {
			return true, nil // The message at until has been purged.
		}
		f.takeEntry(entry)
		if f.queuedEvents >= maxQueuedEvents || f.queuedBytes >= maxQueuedBytes {
			if err := f.foldQueues(ctx); err != nil {
				return false, err
			}
		}
		if entry.Seq == until {
			return true, nil
		}
		elapsed := time.Since(began)
		commitIsDue := len(f.sessions.dirty) >= maxDirtySessions || elapsed > maxCommitDelay
		if commitIsDue {
			return false, nil
		}
		entry, err = reader.NextWithin(linger(count, elapsed))
	}
	if errors.Is(err, stream.ErrIdle) {
		return false, nil
	}
	return false, fmt.Errorf("read the log after event %d: %w", f.checkpoint.Seq, err)
}

// linger returns how long a batch waits for another message, given how many it has and how old it is.
func linger(messages int, elapsed time.Duration) time.Duration {
	remaining := time.Duration(messages)*lingerPerMessage - elapsed
	return min(max(remaining, lingerPerMessage), maxLinger)
}

// skipTo records that the unread sequences up to and including seq gave no message.
func (f *foldLoop) skipTo(seq uint64) {
	if reached := f.checkpoint.Reached(); seq > reached {
		f.checkpoint.Skipped += seq - reached
		f.checkpoint.Read = seq
	}
}

// takeEntry queues the event that a message completes, if any, and moves the checkpoint past the message.
func (f *foldLoop) takeEntry(entry eventlog.Entry) {
	f.skipTo(entry.Seq - 1)
	if entry.Partial {
		// Seq stays where it is, because a reader cannot resume in the middle of an event.
		f.checkpoint.Read = max(f.checkpoint.Read, entry.Seq)
		return
	}
	if entry.Event == nil {
		f.checkpoint.Totals.Foreign++
	} else {
		f.enqueue(entry.Event)
	}
	f.checkpoint.Seq = entry.Seq
	f.checkpoint.Stored = entry.Stored.UTC()
}

// enqueue adds an event to the queue of its session, which becomes part of the next commit.
func (f *foldLoop) enqueue(e *tasklog.Event) {
	s := f.sessions.getForUpdate(e.Session)
	s.queue = append(s.queue, e)
	f.queuedEvents++
	f.queuedBytes += len(e.Data)
	if e.Type.FromService() {
		f.checkpoint.Totals.Service++
		f.trackDamage(e)
	}
	if e.Type == tasklog.EventErased {
		f.checkpoint.Totals.Erasures++
	}
}

// foldQueues folds every queued event.
func (f *foldLoop) foldQueues(ctx context.Context) error {
	f.queuedEvents = 0
	f.queuedBytes = 0
	return inParallel(ctx, len(f.sessions.dirty), func(ctx context.Context, i int) error {
		return f.sessions.dirty[i].foldQueue(ctx, f.log, f.store)
	})
}
