package projector

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/codec"
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/history"
	"github.com/tasklog-dev/tasklog/internal/stored"
	"github.com/tasklog-dev/tasklog/internal/stream"
	"github.com/tasklog-dev/tasklog/internal/views"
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

var errLogChanged = errors.New("the log no longer matches the views")

// folder folds the log into one generation. After any error it must be thrown away, because what it
// holds in memory may be ahead of what is stored.
type folder struct {
	log        eventlog.Log
	store      views.Store
	checkpoint views.Checkpoint
	sessions   *sessions
	awake      awake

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
	if err := f.inspect(ctx); err != nil {
		return err
	}
	if err := f.awake.load(ctx, f.store); err != nil {
		return err
	}
	if unfinished := f.checkpoint.Unfinished; unfinished != nil {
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

// inspect checks that neither stream has changed behind the projector's back. NATS cuts a damaged
// block and issues its sequences again without telling its clients.
func (f *folder) inspect(ctx context.Context) error {
	if err := f.store.Inspect(ctx, f.checkpoint); err != nil {
		return err
	}
	if seq := f.checkpoint.Seq; seq > 0 {
		msg, err := f.log.At(ctx, seq)
		switch {
		case errors.Is(err, stream.ErrNotFound):
			return fmt.Errorf("%w: event %d, the last one folded, is gone", errLogChanged, seq)
		case err != nil:
			return err
		case !msg.Stored.Equal(f.checkpoint.Stored):
			return fmt.Errorf("%w: event %d is not the one that was folded", errLogChanged, seq)
		}
	}
	lost, err := f.losses(ctx)
	if err == nil && lost > f.checkpoint.Lost {
		return fmt.Errorf("%w: %d of its messages are gone, and were not pruned", errLogChanged, lost-f.checkpoint.Lost)
	}
	return err
}

// losses counts the holes in the log that no erasure accounts for.
func (f *folder) losses(ctx context.Context) (uint64, error) {
	info, err := f.log.Info(ctx)
	if err != nil {
		return 0, err
	}
	holes := info.State.LastSeq - info.State.Msgs
	return holes - min(holes, f.checkpoint.Erased), nil
}

// acceptLosses ends a rebuild: what the log lacks by now is not news to this generation.
func (f *folder) acceptLosses(ctx context.Context) (err error) {
	if f.checkpoint.Lost, err = f.losses(ctx); err != nil {
		return err
	}
	return f.commit(ctx)
}

// fold reads the log from the checkpoint up to a sequence.
func (f *folder) fold(ctx context.Context, until uint64) error {
	if f.checkpoint.Seq >= until {
		return nil
	}
	reader, err := f.log.Read(ctx, "", f.checkpoint.Seq)
	if err != nil {
		return err
	}
	defer reader.Close()
	for inspected := time.Now(); ; {
		committed := f.checkpoint.Seq
		done, err := f.foldBatch(ctx, reader, until)
		if err == nil && f.checkpoint.Seq > committed {
			err = f.commit(ctx)
		}
		if err == nil && f.clock != nil && time.Since(inspected) >= stream.IdleAfter {
			err, inspected = f.inspect(ctx), time.Now()
		}
		if err != nil || done {
			return err
		}
	}
}

// foldBatch folds events until it is time to commit, and reports whether it has come to until.
func (f *folder) foldBatch(ctx context.Context, reader *stream.Reader[eventlog.Entry], until uint64) (done bool, err error) {
	var began time.Time
	for count, wait := 0, stream.IdleAfter; ; {
		entry, err := reader.NextWithin(wait)
		switch {
		case errors.Is(err, stream.ErrIdle) && (count > 0 || until == forever):
			return false, nil
		case errors.Is(err, stream.ErrIdle):
			// If the end of the range has been purged, the reader runs dry or passes it.
			return true, f.confirmDry(ctx, until)
		case err != nil:
			return false, fmt.Errorf("read the log after event %d: %w", f.checkpoint.Seq, err)
		case entry.Seq > until:
			return true, nil
		case count == 0:
			began = time.Now()
		}
		if err := f.apply(ctx, entry); err != nil || entry.Seq == until {
			return true, err
		}
		spent := time.Since(began)
		if len(f.sessions.dirty) >= maxDirtySessions || spent > maxCommitDelay {
			return false, nil
		}
		count++
		wait = min(max(time.Duration(count)*lingerPerMessage-spent, lingerPerMessage), maxLinger)
	}
}

// confirmDry tells a range with nothing left in it from a reader that has stalled.
func (f *folder) confirmDry(ctx context.Context, until uint64) error {
	next, err := f.log.After(ctx, eventlog.All, f.checkpoint.Seq)
	switch {
	case errors.Is(err, stream.ErrNotFound):
		return nil
	case err == nil && next.Seq <= until:
		return fmt.Errorf("the log has message %d, and did not deliver it", next.Seq)
	}
	return err
}

func (f *folder) apply(ctx context.Context, entry eventlog.Entry) error {
	if entry.Partial {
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
	s.Apply(e)
	if e.Type.FromService() {
		f.checkpoint.Totals.Service++
	}
	if e.Type != tasklog.EventErased {
		return nil
	}
	var erased stored.Erased
	if codec.Unmarshal(e.Data, &erased) == nil {
		f.checkpoint.Erased += erased.Messages
	}
	if s.Run(e.Run) == nil {
		return nil
	}
	return f.refold(ctx, e.Session, e.Seq)
}

// refold replaces a session's state with a fresh fold of its events up to a sequence.
func (f *folder) refold(ctx context.Context, id string, until uint64) error {
	state, err := history.Fold(ctx, f.log, id, until)
	if err != nil {
		return err
	}
	return f.sessions.replace(ctx, id, state)
}
