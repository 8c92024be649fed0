package views

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Runs returns the views of all runs, except those that cannot be read. Nobody may be writing to the store.
func (s Store) Runs(ctx context.Context) (map[eventlog.Run]tasklog.Run, error) {
	filter := s.prefix + "*." + stored.KindRun + ".*"
	runs := map[eventlog.Run]tasklog.Run{}
	last, err := s.Last(ctx, filter)
	if errors.Is(err, stream.ErrNotFound) {
		return runs, nil
	}
	if err != nil {
		return nil, err
	}
	reader, err := stream.Read(ctx, s.JS, s.Name, filter, 1)
	if err != nil {
		return nil, err
	}
	defer reader.Close()

	var reached uint64
	for reached < last.Seq {
		msg, err := reader.Next()
		if errors.Is(err, stream.ErrIdle) {
			break // The rest of the stream is damaged.
		}
		if err != nil {
			return nil, fmt.Errorf("read the runs of %s: %w", s.Name, err)
		}
		reached = msg.Seq
		value, err := s.Value(ctx, &msg)
		if err != nil {
			continue
		}
		var record stored.Run
		if err := codec.Unmarshal(value, &record); err != nil {
			continue
		}
		runs[eventlog.Run{Session: record.View.Session, ID: record.View.ID}] = record.View
	}
	return runs, nil
}

// Position returns where a run stood when its view was written, or the zero Position if that is unknown.
// It is an [eventlog.PositionHint].
func (s Store) Position(ctx context.Context, run eventlog.Run) eventlog.Position {
	value, _, err := s.Get(ctx, run.Session, stored.KindRun+"."+eventlog.Escape(run.ID))
	if err != nil {
		return eventlog.Position{}
	}
	var record stored.Run
	if err := codec.Unmarshal(value, &record); err != nil {
		return eventlog.Position{}
	}
	return record.Position
}

// PositionHint returns [Store.Position] of the serving generation, or nil if that cannot be found.
func PositionHint(ctx context.Context, js jetstream.JetStream) eventlog.PositionHint {
	generation, _, err := Serving.Get(ctx, control.Open(js))
	if err != nil || generation.Name == "" {
		return nil
	}
	return Open(js, generation.Name).Position
}
