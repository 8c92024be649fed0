package eventlog

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

type (
	// Input is a place in a run's input.
	Input = stored.Input
	// Position is what the log holds of a run.
	Position = stored.Position
)

// Link makes e the next event of a run's chain, and moves p past it. Only p.Seq is left to the caller.
func Link(p *Position, e *tasklog.Event, input Input) {
	e.Ordinal = p.Ordinal + 1
	e.InputPosition = input.Position
	e.InputDigest = input.Digest
	e.Chain = Chain(p.Chain, e)
	seq := p.Seq
	p.Advance(e)
	p.Seq = seq
}

// Guard makes a batch fail unless the run's latest message still has the sequence seq.
// It must be on the first of the run's messages in the batch.
func Guard(msg *nats.Msg, run Run, seq uint64) { stream.Expect(msg, run.ChainFilter(), seq) }

// PositionHint returns a position that a run has had, such as the one in its view, or the zero Position.
type PositionHint func(context.Context, Run) Position

// Position returns what the log holds of a run. It reads the run's events, but for those up to where
// shortcut says that the run has been. shortcut may be nil.
func (l Log) Position(ctx context.Context, run Run, shortcut PositionHint) (Position, error) {
	if known, err := l.knows(ctx, run); !known {
		return Position{}, err
	}
	if _, err := l.Last(ctx, run.ServiceSubject(tasklog.EventErased)); !errors.Is(err, stream.ErrNotFound) {
		return Position{Erased: err == nil}, err
	}
	var p Position
	if shortcut != nil {
		p = shortcut(ctx, run)
	}
	last, err := l.Last(ctx, run.ChainFilter())
	if errors.Is(err, stream.ErrNotFound) {
		// Either there is no such message, or it is damaged. Guards compare with it all the same.
		last.Seq, err = stream.GuardedSeq(ctx, l.JS, run.subject(appendToken, wholeRun), run.ChainFilter())
	}
	if err != nil || last.Seq == 0 {
		return Position{}, err
	}

	// The shortcut may date from before a restore or a loss, so its event must still be there.
	reached := last
	if p.Seq != 0 && p.Seq != last.Seq {
		reached, err = l.At(ctx, p.Seq)
		if err != nil && !errors.Is(err, stream.ErrNotFound) {
			return Position{}, err
		}
	}
	if e, _ := decode(&reached); p.Seq != reached.Seq || p.Chain != e.Chain {
		p = Position{}
	}
	if p.Seq < last.Seq {
		err = l.eachRecorded(ctx, run, p.Seq, p.Advance)
	}
	p.Seq = max(p.Seq, last.Seq)
	return p, err
}

// knows reports whether the log has any message about a run. Both ends are tried, since a server says
// "not found" of a damaged message.
func (l Log) knows(ctx context.Context, run Run) (bool, error) {
	_, err := l.Last(ctx, run.AllFilter())
	if errors.Is(err, stream.ErrNotFound) {
		_, err = l.After(ctx, run.AllFilter(), 0)
	}
	if errors.Is(err, stream.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// DigestAt returns a run's input digest at an earlier position, or "" if the log does not have it.
func (l Log) DigestAt(ctx context.Context, run Run, position uint64) (digest string, err error) {
	err = l.eachRecorded(ctx, run, 0, func(e *tasklog.Event) {
		if e.InputPosition == position && e.Type != tasklog.EventFill {
			digest = e.InputDigest
		}
	})
	return digest, err
}

func (l Log) eachRecorded(ctx context.Context, run Run, after uint64, visit func(*tasklog.Event)) error {
	for e, err := range l.Events(ctx, Range{Filter: run.ChainFilter(), After: after}) {
		if err != nil {
			return err
		}
		if e.Ordinal != 0 {
			visit(e)
		}
	}
	return nil
}
