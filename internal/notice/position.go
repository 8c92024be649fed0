package notice

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

const (
	// maxWriteIDs is how many of its latest writes a position remembers.
	maxWriteIDs   = 64
	writeIDLength = 12
)

// position is the value that JetStream holds for a name.
type position struct {
	// After is the key up to which the name has been given every ending.
	After tasklog.EndingKey `json:"after"`
	// Stored is when the log stored the message at After, if that is known. It shows whether NATS has
	// since given the sequence to another message, as it does after a restore or a lost tail.
	Stored time.Time `json:"stored,omitzero"`
	// LeasedUntil is set while a handler works on the next notice.
	LeasedUntil time.Time `json:"leased_until,omitzero"`
	// WriteIDs holds the ids of the latest writes, from the oldest. A writer whose acknowledgement was lost
	// looks here to learn whether its write took effect.
	WriteIDs []string `json:"writes"`

	// revision is the one that the next write expects. It is 0 if the name has no position yet.
	revision uint64
}

func (p position) isLeased() bool { return time.Now().Before(p.LeasedUntil) }

// noLease is the LeasedUntil of a position that no handler holds.
var noLease time.Time

// errStalePosition means that the stored position has changed since it was read. The reader must load it again.
var errStalePosition = errors.New("another reader of this name came first")

func (r *Reader) positionKey() control.Key[position] {
	return control.Key[position]("notices." + eventlog.Escape(r.Name))
}

// readPosition returns the stored position, without retrying and without checking it against the log.
func (r *Reader) readPosition(ctx context.Context) (position, error) {
	stored, revision, err := r.positionKey().Get(ctx, r.store)
	stored.revision = revision
	return stored, err
}

// loadPosition returns the name's position, and creates one for a new name. It fails with errRewound if it
// had to move the position back.
func (r *Reader) loadPosition(ctx context.Context) (position, error) {
	var current position
	err := r.retry(ctx, func() (err error) {
		current, err = r.readPosition(ctx)
		return err
	})
	if err != nil {
		return current, err
	}
	if current.revision == 0 {
		return r.createPosition(ctx)
	}
	return current, r.rewindIfLost(ctx, current)
}

// createPosition stores the first position of a name, at [Config.Since].
func (r *Reader) createPosition(ctx context.Context) (position, error) {
	var start uint64
	err := r.retry(ctx, func() (err error) {
		start, err = lastSeqBefore(ctx, r.log, r.Since)
		return err
	})
	if err != nil {
		return position{}, err
	}
	return r.writePosition(ctx, position{}, tasklog.EndingKey{Seq: start}, noLease)
}

// writePosition replaces the position from with a new one, and returns that. It fails with errStalePosition if
// another reader has written first. The write takes effect at most once, and if its acknowledgement is lost,
// as when the server restarts, writePosition finds out whether it did.
func (r *Reader) writePosition(ctx context.Context, from position, after tasklog.EndingKey, leasedUntil time.Time) (position, error) {
	writeID := rand.Text()[:writeIDLength]
	writeIDs := append(slices.Clone(from.WriteIDs), writeID)
	to := position{
		After:       after,
		LeasedUntil: leasedUntil,
		WriteIDs:    writeIDs[max(len(writeIDs)-maxWriteIDs, 0):],
	}
	// If the message cannot be read, Stored stays zero, and lastValidSeq uses the time of this write instead.
	if after.Seq == from.After.Seq {
		to.Stored = from.Stored
	} else if msg, err := r.log.At(ctx, after.Seq); err == nil {
		to.Stored = msg.Stored
	}
	err := r.retry(ctx, func() (err error) {
		to.revision, err = r.trySwap(ctx, to, from.revision, writeID)
		return err
	})
	return to, err
}

// trySwap makes one attempt to store a position in place of the expected revision, and returns the revision
// that the next write must expect. After an error it reads the position back, because this attempt or an
// earlier one with the same writeID may have taken effect all the same.
func (r *Reader) trySwap(ctx context.Context, to position, expected uint64, writeID string) (uint64, error) {
	revision, swapErr := r.positionKey().Swap(ctx, r.store, to, expected)
	if swapErr == nil {
		return revision, nil
	}
	current, readErr := r.readPosition(ctx)
	if readErr != nil || current.revision == expected {
		return 0, swapErr
	}
	if !slices.Contains(current.WriteIDs, writeID) {
		return 0, errStalePosition
	}
	isLatestWrite := current.WriteIDs[len(current.WriteIDs)-1] == writeID
	if isLatestWrite {
		return current.revision, nil
	}
	// The write took effect, and another reader has written since. The old revision makes this reader's next
	// write fail as stale, as it must.
	return expected, nil
}
