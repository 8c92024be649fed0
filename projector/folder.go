package projector

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/audit/history"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

const forever = math.MaxUint64

// While the log is ahead, a commit is put off until one of these is reached.
const (
	maxDirtySessions = 256
	maxCommitDelay   = 500 * time.Millisecond
)

// A commit costs about as much whatever its size. So each message earns its batch a little time in
// which to wait for more: an import of over 10,000 messages a second makes few commits, and live
// frames are not held up.
const (
	lingerPerMessage = 100 * time.Microsecond
	maxLinger        = 25 * time.Millisecond
)

// roomAfterTear is how much must be free before a projector writes again after NATS has torn its batch.
const roomAfterTear = 256 << 10

// folder folds the log into one generation. After any error it must be thrown away, because what it
// holds in memory may be ahead of what is stored.
type folder struct {
	log        eventlog.Log
	store      views.Store
	checkpoint views.Checkpoint
	sessions   *sessions
	awake      awake
	// inEpoch is true once the folder has made its first commit.
	inEpoch bool

	// clock is set if the generation is serving. Only then are changes published and timed.
	clock    *clock
	progress func(seq uint64)
}

func newFolder(log eventlog.Log, store views.Store) *folder {
	return &folder{log: log, store: store, sessions: newSessions(store), awake: newAwake(), progress: func(uint64) {}}
}

// resume picks up where the store's checkpoint stands.
func (f *folder) resume(ctx context.Context) (err error) {
	if f.checkpoint, err = f.store.Checkpoint(ctx); err != nil {
		return err
	}
	torn, err := f.store.AdoptTornBatch(ctx, &f.checkpoint)
	if err != nil {
		return err
	}
	if _, err := f.inspect(ctx); err != nil {
		return err
	}
	// A server keeps a slot for each batch that it has torn, and has only 50.
	if torn && freeBytes(ctx, f.log.JS.Conn()) < roomAfterTear {
		return fmt.Errorf("%w for the views; `tasklog prune` makes room", stream.ErrNoRoom)
	}
	if err := f.awake.load(ctx, f.store); err != nil {
		return err
	}
	if unfinished := f.checkpoint.Unfinished; unfinished != nil || torn {
		for _, id := range unfinished {
			if err := f.refold(ctx, id, f.checkpoint.Seq); err != nil {
				return err
			}
		}
		if err := f.commit(ctx); err != nil {
			return err
		}
	}
	if f.clock == nil {
		return nil
	}
	for id := range f.awake.sessions {
		s, err := f.sessions.load(ctx, id)
		if err != nil {
			return err
		}
		f.clock.watch(id, s.Pending())
	}
	return nil
}

// fold reads the log from the checkpoint up to a sequence.
func (f *folder) fold(ctx context.Context, until uint64) error {
	if f.checkpoint.Reached() >= until {
		return nil
	}
	reader, err := f.log.Read(ctx, "", f.checkpoint.Seq)
	if err != nil {
		return err
	}
	defer reader.Close()
	// known is a sequence that the log is known to have reached.
	known := until
	if until == forever {
		known = 0
	}
	for inspected := time.Now(); ; {
		committed := f.checkpoint
		done, err := f.foldBatch(ctx, reader, known, until)
		if err == nil && f.clock != nil && f.checkpoint.Skipped > committed.Skipped {
			_, err = f.inspect(ctx) // the serving views must not go on past a loss that nobody has heard of
		}
		if err == nil && (f.checkpoint.Seq > committed.Seq || f.checkpoint.Reached() > committed.Reached()) {
			err = f.commit(ctx)
		}
		if err == nil && f.clock != nil && time.Since(inspected) >= stream.IdleAfter {
			known, err = f.inspect(ctx)
			inspected = time.Now()
		}
		if err != nil || done {
			return err
		}
	}
}

// foldBatch folds events until it is time to commit, and reports whether it has come to until.
func (f *folder) foldBatch(ctx context.Context, reader *eventlog.Reader, known, until uint64) (done bool, err error) {
	entry, err := reader.Next()
	if errors.Is(err, stream.ErrIdle) && f.checkpoint.Reached() < known {
		entry, err = reader.NextPastDamage(known)
	}
	if errors.Is(err, stream.ErrIdle) {
		f.skipTo(known)
		return known == until, nil
	}
	began := time.Now()
	for count := 1; err == nil; count++ {
		if entry.Seq > until { // the end of the range has been purged
			return true, nil
		}
		if err := f.apply(ctx, entry); err != nil || entry.Seq == until {
			return true, err
		}
		spent := time.Since(began)
		if len(f.sessions.dirty) >= maxDirtySessions || spent > maxCommitDelay {
			return false, nil
		}
		entry, err = reader.NextWithin(min(max(time.Duration(count)*lingerPerMessage-spent, lingerPerMessage), maxLinger))
	}
	if errors.Is(err, stream.ErrIdle) {
		return false, nil
	}
	return false, fmt.Errorf("read the log after event %d: %w", f.checkpoint.Seq, err)
}

// skipTo notes that the sequences up to seq have given no message.
func (f *folder) skipTo(seq uint64) {
	if reached := f.checkpoint.Reached(); seq > reached {
		f.checkpoint.Skipped += seq - reached
		f.checkpoint.Read = seq
	}
}

func (f *folder) apply(ctx context.Context, entry eventlog.Entry) error {
	f.skipTo(entry.Seq - 1)
	if entry.Partial {
		f.checkpoint.Read = max(f.checkpoint.Read, entry.Seq)
		return nil
	}
	if entry.Event == nil {
		f.checkpoint.Totals.Foreign++
	} else if err := f.applyEvent(ctx, entry.Event); err != nil {
		return fmt.Errorf("apply event %d: %w", entry.Seq, err)
	}
	f.checkpoint.Seq, f.checkpoint.Stored = entry.Seq, entry.Stored.UTC()
	return nil
}

func (f *folder) applyEvent(ctx context.Context, e *tasklog.Event) error {
	s, err := f.sessions.change(ctx, e.Session)
	if err != nil {
		return err
	}
	if err := history.Apply(ctx, f.log, s.Session, e); err != nil {
		return err
	}
	if s.NeedsRefold(e) {
		s.replaced = true
	}
	if e.Type.FromService() {
		f.checkpoint.Totals.Service++
		f.noteDamage(e)
	}
	if e.Type != tasklog.EventErased || s.Run(e.Run) == nil {
		return nil
	}
	return f.refold(ctx, e.Session, e.Seq)
}

// refold replaces a session's state with a fresh fold of its events up to a sequence.
func (f *folder) refold(ctx context.Context, id string, until uint64) error {
	if until == 0 { // to Fold, that would mean all of them
		return f.sessions.replace(ctx, id, fold.NewSession(id))
	}
	state, err := history.Fold(ctx, f.log, id, until)
	if err != nil {
		return err
	}
	return f.sessions.replace(ctx, id, state)
}
