package notice

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// maxWrites is how many writes a position remembers.
	maxWrites = 64
	// patience is how long a reader that does not follow rides out an outage.
	patience = 15 * time.Second
)

// position is what JetStream holds for a name.
type position struct {
	After tasklog.EndingKey `json:"after"`
	// Stored is when the log stored the message at After, if that is known. It tells whether NATS has
	// since given the sequence to another message, as it does after a restore or a lost tail.
	Stored time.Time `json:"stored,omitzero"`
	// LeasedUntil is set while a handler works on the next notice.
	LeasedUntil time.Time `json:"leased_until,omitzero"`
	// Writes holds the ids of the latest writes, so that one whose answer was lost can tell whether
	// it took effect.
	Writes []string `json:"writes"`

	revision uint64
}

// errOvertaken means that another reader with the name has written first.
var errOvertaken = errors.New("another reader of this name came first")

func (r *Reader) key() control.Key[position] {
	return control.Key[position]("notices." + eventlog.Escape(r.Name))
}

// retry rides out an outage.
func (r *Reader) retry(ctx context.Context, attempt func() error) error {
	var delay backoff.Delay
	for start := time.Now(); ; {
		err := attempt()
		final := err == nil || !protocol.IsTransient(err) || r.js.Conn().IsClosed()
		if final || !r.Follow && time.Since(start) > patience {
			return err
		}
		if err := delay.Wait(ctx); err != nil {
			return err
		}
	}
}

func (r *Reader) get(ctx context.Context) (position, error) {
	p, revision, err := r.key().Get(ctx, r.store)
	p.revision = revision
	return p, err
}

// load returns the name's position, and gives a new name its first.
func (r *Reader) load(ctx context.Context) (p position, err error) {
	err = r.retry(ctx, func() (err error) {
		p, err = r.get(ctx)
		return err
	})
	if err != nil {
		return p, err
	}
	if p.revision != 0 {
		return p, r.rewind(ctx, p)
	}
	var start uint64
	err = r.retry(ctx, func() (err error) {
		start, err = lastBefore(ctx, r.log, r.Since)
		return err
	})
	if err != nil {
		return p, err
	}
	return r.move(ctx, p, tasklog.EndingKey{Seq: start}, time.Time{})
}

// errRewound means that a position was ahead of the log, and has been moved back.
var errRewound = fmt.Errorf("the log has lost its tail: %w", errOvertaken)

// rewind checks that the log still holds what a position has passed. If not, it moves the position back
// to the last message that is left of that time, so that no new ending is skipped, and fails with errRewound.
func (r *Reader) rewind(ctx context.Context, p position) error {
	seq := p.After.Seq
	err := r.retry(ctx, func() (err error) {
		seq, err = r.lastValid(ctx, p)
		return err
	})
	if err != nil || seq >= p.After.Seq {
		return err
	}
	_, err = r.move(ctx, p, tasklog.EndingKey{Seq: seq}, p.LeasedUntil)
	return cmp.Or(err, errRewound)
}

// lastValid returns the position's sequence or, if that has been lost, the last one before the loss.
func (r *Reader) lastValid(ctx context.Context, p position) (uint64, error) {
	if p.After.Seq == 0 {
		return 0, nil
	}
	passedAt := p.Stored
	if passedAt.IsZero() {
		// Whatever a position has passed was stored before the position itself was.
		written, err := r.store.WrittenAt(ctx, p.revision)
		if errors.Is(err, stream.ErrNotFound) {
			return 0, errOvertaken
		} else if err != nil {
			return 0, err
		}
		passedAt = written
	}
	msg, err := r.log.At(ctx, p.After.Seq)
	switch {
	case err == nil && !msg.Stored.After(passedAt):
		return p.After.Seq, nil
	case err != nil && !errors.Is(err, stream.ErrNotFound):
		return 0, err
	}
	return lastBefore(ctx, r.log, passedAt.Add(time.Nanosecond))
}

// move replaces a position, or fails with errOvertaken. It takes effect at most once, and knows
// whether it did, even if the server goes away in the middle.
func (r *Reader) move(ctx context.Context, from position, after tasklog.EndingKey, leasedUntil time.Time) (position, error) {
	id := rand.Text()[:12]
	writes := append(slices.Clone(from.Writes), id)
	to := position{After: after, LeasedUntil: leasedUntil, Writes: writes[max(len(writes)-maxWrites, 0):]}
	if after.Seq == from.After.Seq {
		to.Stored = from.Stored
	} else if msg, err := r.log.At(ctx, after.Seq); err == nil { // without it, lastValid goes by the position's own time
		to.Stored = msg.Stored
	}
	err := r.retry(ctx, func() (err error) {
		if to.revision, err = r.key().Swap(ctx, r.store, to, from.revision); err == nil {
			return nil
		}
		switch now, unread := r.get(ctx); {
		case unread != nil || now.revision == from.revision:
			return err
		case !slices.Contains(now.Writes, id):
			return errOvertaken
		case now.Writes[len(now.Writes)-1] == id:
			to.revision = now.revision
		default:
			to.revision = from.revision // which is stale, as this position is by now
		}
		return nil
	})
	return to, err
}

// lastBefore returns the last sequence that the log stored before a time, or by now if that is zero.
func lastBefore(ctx context.Context, log eventlog.Log, at time.Time) (uint64, error) {
	state, err := log.State(ctx)
	if err != nil {
		return 0, err
	} else if at.IsZero() {
		return state.LastSeq, nil
	}
	seq := sort.Search(int(state.LastSeq), func(seq int) bool {
		msg, failure := log.After(ctx, ">", uint64(seq))
		if failure != nil && !errors.Is(failure, stream.ErrNotFound) {
			err = failure
		}
		return failure != nil || !msg.Stored.Before(at)
	})
	return uint64(seq), err
}
