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

// Checkpoint says how much of the log a generation holds. It ends every batch, so it is always the
// last message of the stream.
type Checkpoint struct {
	// Seq and Stored identify the last message of the log that was folded.
	Seq    uint64    `json:"seq"`
	Stored time.Time `json:"stored,omitzero"`
	// Read is the last sequence that was looked at, if that is later: a part of a torn event, or a
	// message that cannot be read.
	Read uint64 `json:"read,omitzero"`
	// Unfinished lists the sessions whose records did not fit in the batch, and follow in the next.
	// A projector that finds any folds them again from the log.
	Unfinished []string `json:"unfinished,omitempty"`
	// Messages counts the stream's other messages, to tell if any go missing.
	Messages uint64 `json:"messages"`
	// Skipped counts the sequences of the log that gave no message when they were read, and Accounted
	// those that erasures and repairs account for. Lost counts the others, as of the generation's build.
	Skipped   uint64 `json:"skipped,omitzero"`
	Accounted uint64 `json:"erased,omitzero"`
	Lost      uint64 `json:"lost,omitzero"`
	// Damage is set from a damaged event of the whole log until a repaired one.
	Damage *Damage `json:"damage,omitempty"`
	Epochs []Epoch `json:"epochs,omitempty"`
	Totals Totals  `json:"totals"`

	// Revision is the checkpoint's own sequence in the store.
	Revision uint64 `json:"-"`
}

// Reached returns how far the log has been read.
func (c *Checkpoint) Reached() uint64 { return max(c.Seq, c.Read) }

// Damage is damage to the log that nobody has repaired.
type Damage struct {
	FoundAt time.Time `json:"found_at"`
	Cause   string    `json:"cause"`
}

// Totals counts what a generation has folded.
type Totals struct {
	// Service counts the service's events, Foreign the messages that belong to no run.
	Service uint64 `json:"service,omitzero"`
	Foreign uint64 `json:"foreign,omitzero"`
}

// IsCheckpoint reports whether a message of the store is its checkpoint.
func (s Store) IsCheckpoint(msg *stream.Message) bool { return msg.Subject == s.checkpointSubject() }

func (s Store) checkpointSubject() string { return s.prefix + "checkpoint" }

// ParseCheckpoint decodes a message for which IsCheckpoint holds.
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
	} else if err != nil {
		return Checkpoint{}, err
	}
	return ParseCheckpoint(&msg)
}

// Commit stores msgs and the checkpoint together, and updates its revision. It fails with
// [stream.ErrConflict] if anything has been written since that revision, which alone is what keeps
// a stale projector from doing harm.
func (s Store) Commit(ctx context.Context, msgs []*nats.Msg, checkpoint *Checkpoint) error {
	msgs = append(msgs, &nats.Msg{Subject: s.checkpointSubject(), Data: codec.MustMarshal(checkpoint)})
	if msgs[0].Header == nil {
		msgs[0].Header = nats.Header{}
	}
	msgs[0].Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(checkpoint.Revision, 10))
	revision, err := stream.Commit(ctx, s.JS, msgs)
	if err != nil {
		return fmt.Errorf("commit views up to event %d: %w", checkpoint.Seq, err)
	}
	checkpoint.Revision = revision
	return nil
}

// Inspect returns ErrDamaged if the stream is not as the checkpoint says, and [stream.ErrConflict]
// if another projector has moved it on.
func (s Store) Inspect(ctx context.Context, checkpoint Checkpoint) error {
	info, err := s.Info(ctx)
	if err != nil {
		return err
	}
	want := checkpoint.Messages + min(checkpoint.Revision, 1)
	if info.State.LastSeq == checkpoint.Revision && info.State.Msgs == want {
		return nil
	}
	if info.Cluster != nil && info.Cluster.Name != "" && info.Cluster.Leader == "" {
		return fmt.Errorf("%s: %w", s.Name, stream.ErrNoLeader)
	}
	now, err := s.Checkpoint(ctx)
	if err != nil {
		return err
	}
	if now.Revision > checkpoint.Revision {
		return stream.ErrConflict
	}
	return fmt.Errorf("%w: their stream holds %d messages up to %d, and should hold %d up to %d",
		ErrDamaged, info.State.Msgs, info.State.LastSeq, want, checkpoint.Revision)
}
