package eventlog

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/stream"
)

// Input is how far a recorder has read: a count of task-bearing frames, and their digest.
type Input struct {
	Position uint64 `json:"position,omitzero"`
	Digest   string `json:"digest,omitempty"`
}

// Position is where a run's chain ends: all that a recorder needs to go on, and none of its frames.
// It is zero for a run that the log does not hold.
type Position struct {
	Seq     uint64 `json:"seq,omitzero"`
	Ordinal uint64 `json:"ordinal,omitzero"`
	Chain   string `json:"chain,omitempty"`
	Input   Input  `json:"input,omitzero"`
	Closed  bool   `json:"closed,omitzero"`
	// Erased is true if the run was pruned, and must not be recorded again.
	Erased bool `json:"erased,omitzero"`
}

// Link makes e the next event of the chain, and moves p past it. Only p.Seq is left to the caller.
func (p *Position) Link(e *tasklog.Event, input Input) {
	e.Ordinal, e.InputPosition, e.InputDigest = p.Ordinal+1, input.Position, input.Digest
	e.Chain = Chain(p.Chain, e)
	p.Ordinal, p.Chain, p.Input, p.Closed = e.Ordinal, e.Chain, input, e.Type == tasklog.EventRunClosed
}

// Guard makes a batch fail unless the run's latest message still has the sequence seq.
// It must be on the first of the run's messages in the batch.
func Guard(msg *nats.Msg, run Run, seq uint64) { stream.Expect(msg, run.Recorded(), seq) }

// Position returns where a run's chain ends.
func (l Log) Position(ctx context.Context, run Run) (Position, error) {
	if _, err := l.Last(ctx, run.Service(tasklog.EventErased)); !errors.Is(err, stream.ErrNotFound) {
		return Position{Erased: err == nil}, err
	}
	msg, err := l.Last(ctx, run.Recorded())
	if errors.Is(err, stream.ErrNotFound) {
		return Position{}, nil
	} else if err != nil {
		return Position{}, err
	}
	e, err := decode(&msg)
	if err == nil && e.Ordinal == 0 {
		// Something that is not an event came last. The chain goes on from the last one that is.
		err = l.eachRecorded(ctx, run, func(earlier *tasklog.Event) { e = *earlier })
	}
	return Position{
		Seq: msg.Seq, Ordinal: e.Ordinal, Chain: e.Chain,
		Input: Input{e.InputPosition, e.InputDigest}, Closed: e.Type == tasklog.EventRunClosed,
	}, err
}

// DigestAt returns a run's input digest at an earlier position, or "" if the log does not have it.
func (l Log) DigestAt(ctx context.Context, run Run, position uint64) (digest string, err error) {
	err = l.eachRecorded(ctx, run, func(e *tasklog.Event) {
		if e.InputPosition == position {
			digest = e.InputDigest
		}
	})
	return digest, err
}

func (l Log) eachRecorded(ctx context.Context, run Run, visit func(*tasklog.Event)) error {
	for e, err := range l.Events(ctx, Range{Filter: run.Recorded()}) {
		if err != nil {
			return err
		}
		if e.Ordinal != 0 {
			visit(e)
		}
	}
	return nil
}
