package views

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// AdoptTornBatch takes in the start of a batch that NATS tore at a storage limit, if the stream ends in
// one. It makes the checkpoint count those messages, and lists their sessions as unfinished, so that
// they are folded again. That needs far less room than a rebuild, just when there is none to spare.
// It reports whether there was such a batch.
func (s Store) AdoptTornBatch(ctx context.Context, checkpoint *Checkpoint) (bool, error) {
	last, err := s.Last(ctx, s.prefix+">")
	if errors.Is(err, stream.ErrNotFound) {
		return false, nil
	}
	if err != nil || last.Seq <= checkpoint.Revision || s.IsCheckpoint(&last) {
		return false, err
	}
	adopted := *checkpoint
	for adopted.Revision < last.Seq {
		msg, err := s.After(ctx, s.prefix+">", adopted.Revision)
		if errors.Is(err, stream.ErrNotFound) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		at, isRecord := s.Address(msg.Subject)
		if !isRecord || msg.Header.Get(jetstreamext.BatchIDHeader) == "" {
			return false, nil // no projector tore this, and Inspect says what it is
		}
		if at.Session != "" && !slices.Contains(adopted.Unfinished, at.Session) {
			adopted.Unfinished = append(adopted.Unfinished, at.Session)
		}
		if msg.Header.Get(headerNew) != "" {
			adopted.Messages++
		}
		adopted.Revision = msg.Seq
	}
	*checkpoint = adopted
	return true, nil
}

// Runs returns the views of all runs in a store that nobody is writing. Those that are damaged are left out.
func (s Store) Runs(ctx context.Context) (map[eventlog.Run]tasklog.Run, error) {
	filter := s.prefix + "*." + stored.KindRun + ".*"
	runs := map[eventlog.Run]tasklog.Run{}
	last, err := s.Last(ctx, filter)
	if errors.Is(err, stream.ErrNotFound) {
		return runs, nil
	} else if err != nil {
		return nil, err
	}
	reader, err := stream.Read(ctx, s.JS, s.Name, filter, 1)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for seq := uint64(0); seq < last.Seq; {
		msg, err := reader.Next()
		if errors.Is(err, stream.ErrIdle) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("read the runs of %s: %w", s.Name, err)
		}
		seq = msg.Seq
		var record stored.Run
		if value, err := s.Value(ctx, &msg); err == nil && codec.Unmarshal(value, &record) == nil {
			runs[eventlog.Run{Session: record.View.Session, ID: record.View.ID}] = record.View
		}
	}
	return runs, nil
}

// Position returns where a run stood when its view was written, or the zero Position if that is unknown.
// It is an [eventlog.Shortcut].
func (s Store) Position(ctx context.Context, run eventlog.Run) eventlog.Position {
	var record stored.Run
	value, _, err := s.Get(ctx, run.Session, stored.KindRun+"."+eventlog.Escape(run.ID))
	if err != nil || codec.Unmarshal(value, &record) != nil {
		return eventlog.Position{}
	}
	return record.Position
}

// PositionHint returns the positions in the serving generation, or nil if none can be found.
func PositionHint(ctx context.Context, js jetstream.JetStream) eventlog.PositionHint {
	generation, _, err := Serving.Get(ctx, control.Open(js))
	if err != nil || generation.Name == "" {
		return nil
	}
	return Open(js, generation.Name).Position
}

// CheckAbsent returns [ErrDamaged] if the server holds a record that a get did not find. NATS 2.15.3 hangs
// when a message that it cannot read is overwritten, so the writer must not take such a record for a new one.
func (s Store) CheckAbsent(ctx context.Context, session, key string) error {
	subject := s.subject(Address{session, key, 0})
	seq, err := stream.GuardedSeq(ctx, s.JS, subject, subject)
	if seq != 0 {
		return fmt.Errorf("%w: %s cannot be read", ErrDamaged, subject)
	}
	return err
}
