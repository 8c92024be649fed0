package notice

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sort"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/control"
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/rpc"
	"github.com/tasklog-dev/tasklog/internal/stream"
)

const (
	// maxWrites is how many writes a position remembers.
	maxWrites = 64
	// patience is how long a reader that does not follow rides out an outage.
	patience = 15 * time.Second
)

// position is what JetStream holds for a name.
type position struct {
	After query.EndingKey `json:"after"`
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
	var backoff stream.Backoff
	for start := time.Now(); ; {
		err := attempt()
		final := err == nil || errors.Is(err, errOvertaken) || errors.Is(err, rpc.ErrInvalid) || r.js.Conn().IsClosed()
		if final || !r.Follow && time.Since(start) > patience {
			return err
		}
		if err := backoff.Wait(ctx); err != nil {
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
	if err != nil || p.revision != 0 {
		return p, err
	}
	var start uint64
	err = r.retry(ctx, func() (err error) {
		start, err = lastBefore(ctx, r.js, r.Since)
		return err
	})
	if err != nil {
		return p, err
	}
	return r.move(ctx, p, query.EndingKey{Seq: start}, time.Time{})
}

// move replaces a position, or fails with errOvertaken. It takes effect at most once, and knows
// whether it did, even if the server goes away in the middle.
func (r *Reader) move(ctx context.Context, from position, after query.EndingKey, leasedUntil time.Time) (position, error) {
	id := rand.Text()[:12]
	writes := append(slices.Clone(from.Writes), id)
	to := position{After: after, LeasedUntil: leasedUntil, Writes: writes[max(len(writes)-maxWrites, 0):]}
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
func lastBefore(ctx context.Context, js jetstream.JetStream, at time.Time) (uint64, error) {
	log := eventlog.Open(js)
	info, err := log.Info(ctx)
	if err != nil {
		return 0, err
	} else if at.IsZero() {
		return info.State.LastSeq, nil
	}
	seq := sort.Search(int(info.State.LastSeq), func(seq int) bool {
		msg, failure := log.After(ctx, ">", uint64(seq))
		if failure != nil && !errors.Is(failure, stream.ErrNotFound) {
			err = failure
		}
		return failure != nil || !msg.Stored.Before(at)
	})
	return uint64(seq), err
}
