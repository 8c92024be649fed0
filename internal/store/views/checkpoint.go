package views

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Checkpoint says how much of the log a generation holds. It ends every batch, so it is the last
// message of the stream unless a batch was torn.
type Checkpoint struct {
	// Seq and Stored identify the last message of the log that was folded.
	Seq    uint64    `json:"seq"`
	Stored time.Time `json:"stored,omitzero"`
	// Read is the last sequence that was read without completing an event: a part of an event, or a
	// sequence that gave no message. It matters only while it is later than Seq.
	Read uint64 `json:"read,omitzero"`
	// Unfinished lists the sessions whose records did not fit in the batch, and follow in the next.
	// A projector that finds any folds them again from the log.
	Unfinished []string `json:"unfinished,omitempty"`
	// Messages counts the stream's messages apart from the checkpoint, so that a lost one is noticed.
	Messages uint64 `json:"messages"`
	// Skipped counts the sequences of the log that gave no message when they were read.
	Skipped uint64 `json:"skipped,omitzero"`
	// Accounted counts the empty sequences that erasures and repairs account for.
	Accounted uint64 `json:"erased,omitzero"`
	// Lost counts the empty sequences that nothing accounted for when the generation was built.
	// A repair resets it.
	Lost uint64 `json:"lost,omitzero"`
	// Damage is set by a damaged event about the whole log, and cleared by a repaired event.
	Damage *Damage `json:"damage,omitempty"`
	// Epochs lists the latest epochs, the oldest first. The checkpoint belongs to the last.
	Epochs []Epoch `json:"epochs,omitempty"`
	Totals Totals  `json:"totals"`

	// Revision is the checkpoint's own sequence in the store, or 0 before the first commit.
	Revision uint64 `json:"-"`
}

// Reached returns the last sequence of the log that has been read.
func (c *Checkpoint) Reached() uint64 { return max(c.Seq, c.Read) }

// Damage is damage to the log that nobody has repaired.
type Damage struct {
	FoundAt time.Time `json:"found_at"`
	Cause   string    `json:"cause"`
}

// Totals counts what a generation has folded.
type Totals struct {
	// Service counts the service's events.
	Service uint64 `json:"service,omitzero"`
	// Erasures counts those of them that say that a run was pruned.
	Erasures uint64 `json:"erasures,omitzero"`
	// Foreign counts the messages that belong to no run.
	Foreign uint64 `json:"foreign,omitzero"`
}

// IsCheckpoint reports whether a message of the store is its checkpoint.
func (s Store) IsCheckpoint(msg *stream.Message) bool { return msg.Subject == s.checkpointSubject() }

func (s Store) checkpointSubject() string { return s.prefix + "checkpoint" }

// ParseCheckpoint decodes a message for which [Store.IsCheckpoint] is true.
func ParseCheckpoint(msg *stream.Message) (Checkpoint, error) {
	checkpoint := Checkpoint{Revision: msg.Seq}
	if err := codec.Unmarshal(msg.Data, &checkpoint); err != nil {
		return checkpoint, fmt.Errorf("%w: the checkpoint cannot be read: %w", ErrDamaged, err)
	}
	return checkpoint, nil
}

// Checkpoint returns the store's checkpoint, which is zero before the first commit.
func (s Store) Checkpoint(ctx context.Context) (Checkpoint, error) {
	msg, err := s.Last(ctx, s.checkpointSubject())
	if errors.Is(err, stream.ErrNotFound) {
		return Checkpoint{}, nil
	}
	if err != nil {
		return Checkpoint{}, err
	}
	return ParseCheckpoint(&msg)
}

// Commit stores msgs and checkpoint in one atomic batch, and updates checkpoint.Revision. It fails with
// [stream.ErrConflict] if anything has been written since that revision. This guard alone is what keeps a
// stale projector from doing harm.
func (s Store) Commit(ctx context.Context, msgs []*nats.Msg, checkpoint *Checkpoint) error {
	msgs = append(msgs, &nats.Msg{Subject: s.checkpointSubject(), Data: codec.MustMarshal(checkpoint)})
	first := msgs[0]
	if first.Header == nil {
		first.Header = nats.Header{}
	}
	first.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(checkpoint.Revision, 10))
	revision, err := stream.Commit(ctx, s.JS, msgs)
	if err != nil {
		return fmt.Errorf("commit views up to event %d: %w", checkpoint.Seq, err)
	}
	checkpoint.Revision = revision
	return nil
}
