package views

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// ErrDamaged means that the views are not as the projector left them.
var ErrDamaged = errors.New("the views are damaged")

// Inspect checks that the stream ends with checkpoint, and holds as many messages as that counts. It returns
// [stream.ErrConflict] if another projector has committed since, and [ErrDamaged] for any other difference.
func (s Store) Inspect(ctx context.Context, checkpoint Checkpoint) error {
	info, err := s.Info(ctx)
	if err != nil {
		return err
	}
	wantMessages := checkpoint.Messages
	if checkpoint.Revision > 0 {
		wantMessages++ // The checkpoint does not count itself.
	}
	if info.State.LastSeq == checkpoint.Revision && info.State.Msgs == wantMessages {
		return nil
	}
	// Without a leader, the numbers may be those of a follower that is behind.
	if err := stream.CheckLeader(info); err != nil {
		return err
	}
	latest, err := s.Checkpoint(ctx)
	if err != nil {
		return err
	}
	if latest.Revision > checkpoint.Revision {
		return stream.ErrConflict
	}
	return fmt.Errorf("%w: their stream holds %d messages up to %d, and should hold %d up to %d",
		ErrDamaged, info.State.Msgs, info.State.LastSeq, wantMessages, checkpoint.Revision)
}

// AdoptTornBatch reports whether the stream ends in the start of a batch that NATS tore at a storage limit.
// If so, it updates checkpoint to count those messages and to list their sessions as unfinished, so that the
// projector folds them again. That needs far less space than a rebuild, just when there is none to spare.
func (s Store) AdoptTornBatch(ctx context.Context, checkpoint *Checkpoint) (bool, error) {
	last, err := s.Last(ctx, s.allSubjects())
	if errors.Is(err, stream.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if last.Seq <= checkpoint.Revision || s.IsCheckpoint(&last) {
		return false, nil
	}

	adopted := *checkpoint
	for adopted.Revision < last.Seq {
		msg, err := s.After(ctx, s.allSubjects(), adopted.Revision)
		if errors.Is(err, stream.ErrNotFound) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		address, isRecord := s.Address(msg.Subject)
		inBatch := msg.Header.Get(jetstreamext.BatchIDHeader) != ""
		if !isRecord || !inBatch {
			return false, nil // This is not part of a torn batch, so it is left for Inspect to report.
		}
		// The empty session holds the projector's own record, which is not folded from the log.
		if address.Session != "" && !slices.Contains(adopted.Unfinished, address.Session) {
			adopted.Unfinished = append(adopted.Unfinished, address.Session)
		}
		if msg.Header.Get(headerNew) != "" {
			adopted.Messages++
		}
		adopted.Revision = msg.Seq
	}
	*checkpoint = adopted
	return true, nil
}

// CheckAbsent confirms that a record which a get did not find does not exist. It returns [ErrDamaged] if the
// server holds the record but cannot read it. NATS 2.15.3 hangs when such a message is overwritten, so a
// writer must not take the record for a new one.
func (s Store) CheckAbsent(ctx context.Context, session, key string) error {
	subject := s.subject(Address{Session: session, Key: key})
	seq, err := stream.GuardedSeq(ctx, s.JS, subject, subject)
	if err != nil {
		return err
	}
	if seq != 0 {
		return fmt.Errorf("%w: %s cannot be read", ErrDamaged, subject)
	}
	return nil
}
