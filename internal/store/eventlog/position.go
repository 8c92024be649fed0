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

// Link makes e the next event of a run's chain, and moves p past it. It leaves p.Seq unchanged, because
// the event's sequence is known only once it is stored.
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

// Position returns what the log holds of a run. It reads the run's events from the position that hint gives,
// or from the start if hint is nil or its position is not in the log.
func (l Log) Position(ctx context.Context, run Run, hint PositionHint) (Position, error) {
	exists, err := l.hasAny(ctx, run.AllFilter())
	if err != nil || !exists {
		return Position{}, err
	}
	erased, err := l.has(ctx, run.ServiceSubject(tasklog.EventErased))
	if err != nil || erased {
		return Position{Erased: erased}, err
	}

	var position Position
	if hint != nil {
		position = hint(ctx, run)
	}
	last, err := l.Last(ctx, run.ChainFilter())
	if errors.Is(err, stream.ErrNotFound) {
		// Either there is no such message, or it is damaged. A guard is compared with a damaged one too.
		last.Seq, err = stream.GuardedSeq(ctx, l.JS, run.subject(appendToken, emptyToken), run.ChainFilter())
	}
	if err != nil || last.Seq == 0 {
		return Position{}, err
	}

	hintIsValid, err := l.hasEventAt(ctx, position, last)
	if err != nil {
		return Position{}, err
	}
	if !hintIsValid {
		position = Position{}
	}
	if position.Seq < last.Seq {
		err = l.eachInChain(ctx, run, position.Seq, position.Advance)
	}
	position.Seq = max(position.Seq, last.Seq)
	return position, err
}

// FindRuns returns those of a session's run ids that the log has, and whether any of those was pruned.
func (l Log) FindRuns(ctx context.Context, session string, ids []string) (found []string, anyErased bool, err error) {
	for _, id := range ids {
		run := Run{Session: session, ID: id}
		exists, err := l.has(ctx, run.AllFilter())
		if err != nil {
			return nil, false, err
		}
		if !exists {
			continue
		}
		erased, err := l.has(ctx, run.ServiceSubject(tasklog.EventErased))
		if err != nil {
			return nil, false, err
		}
		found = append(found, id)
		anyErased = anyErased || erased
	}
	return found, anyErased, nil
}

// has reports whether the log has a readable last message for a filter.
func (l Log) has(ctx context.Context, filter string) (bool, error) {
	_, err := l.Last(ctx, filter)
	if errors.Is(err, stream.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// hasEventAt reports whether the log still has the event at which a position stands. It may not, if the
// position dates from before a restore or a loss. last is the run's last message, which often saves a request.
func (l Log) hasEventAt(ctx context.Context, position Position, last stream.Message) (bool, error) {
	if position.Seq == 0 {
		return false, nil
	}
	msg := last
	if position.Seq != last.Seq {
		var err error
		msg, err = l.At(ctx, position.Seq)
		if errors.Is(err, stream.ErrNotFound) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
	}
	e, _ := decode(&msg) // A message that is not an event has no chain.
	return e.Chain == position.Chain, nil
}

// HasSession reports whether the log has any message about a session.
func (l Log) HasSession(ctx context.Context, session string) (bool, error) {
	return l.hasAny(ctx, SessionFilter(session))
}

// hasAny reports whether the log has any message for a filter. It looks for both the last and the first,
// because a server answers "not found" for a damaged message.
func (l Log) hasAny(ctx context.Context, filter string) (bool, error) {
	_, err := l.Last(ctx, filter)
	if errors.Is(err, stream.ErrNotFound) {
		_, err = l.After(ctx, filter, 0)
	}
	if errors.Is(err, stream.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// DigestAt returns a run's input digest at an earlier position, or "" if the log does not have it.
func (l Log) DigestAt(ctx context.Context, run Run, position uint64) (digest string, err error) {
	err = l.eachInChain(ctx, run, 0, func(e *tasklog.Event) {
		if e.InputPosition == position && e.Type != tasklog.EventFill {
			digest = e.InputDigest
		}
	})
	return digest, err
}

// eachInChain calls visit with each event of a run's chain after a sequence, except those that are unreadable.
func (l Log) eachInChain(ctx context.Context, run Run, after uint64, visit func(*tasklog.Event)) error {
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
