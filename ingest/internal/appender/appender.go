package appender

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// maxLookups is the most runs whose positions are asked for in one request.
const maxLookups = 800

// Appender stores steps exactly once. It is not safe for concurrent use.
//
// Each batch passes through buildBatch, startCommit and awaitCommit. Building moves the cached positions
// before the batch is stored, so forgetPositions must be called after an error from any of them.
type Appender struct {
	js jetstream.JetStream
	// positions caches where each run will stand once every batch that was built is stored.
	// Only their Seq lags behind, because it is not known before the commit.
	positions map[eventlog.Run]*eventlog.Position
	quota     Quota
}

// New returns an appender that knows no positions yet.
func New(js jetstream.JetStream) *Appender { return &Appender{js: js} }

// Append commits one batch with as many of the steps as fit, from the first on, and returns how many that
// was. It retries a conflict with another writer until ctx ends. After any other error the batch may or may
// not be in the log, and it is safe to append the same steps again.
func (a *Appender) Append(ctx context.Context, steps []Step) (done int, err error) {
	var delay backoff.Delay
	for {
		done, err = a.appendOnce(ctx, steps)
		if err == nil {
			return done, nil
		}
		a.forgetPositions()
		if !errors.Is(err, stream.ErrConflict) {
			return 0, err
		}
		if delay.Wait(ctx) != nil {
			return 0, err
		}
	}
}

func (a *Appender) appendOnce(ctx context.Context, steps []Step) (done int, err error) {
	b, err := a.buildBatch(ctx, steps, nil)
	if err != nil {
		return 0, err
	}
	a.startCommit(ctx, b)
	if err := a.awaitCommit(b); err != nil {
		return 0, err
	}
	return b.stepCount, nil
}

// forgetPositions makes the next batch start from what the log really holds.
func (a *Appender) forgetPositions() { a.positions = nil }

// buildBatch returns a batch with as many of the steps as fit, and charges it to the quota.
// inFlight is the batch whose commit has been started and not yet awaited, or nil.
func (a *Appender) buildBatch(ctx context.Context, steps []Step, inFlight *batch) (*batch, error) {
	steps, err := a.loadPositions(ctx, steps)
	if err != nil {
		return nil, err
	}
	bytesInFlight := 0
	if inFlight != nil {
		bytesInFlight = inFlight.storedSize()
	}
	limits := stream.LimitsOf(a.js.Conn())
	room := a.quota.refresh(ctx, a.js.Conn(), bytesInFlight)
	next := newBatch(limits, room, inFlight)

	for i := range steps {
		step := &steps[i]
		if !next.fits(step) {
			break
		}
		position := a.positions[step.Recording.Run]
		if step.endsBefore(position) {
			if err := a.checkShortInput(ctx, next, step); err != nil {
				return nil, err
			}
		}
		next.add(step, position)
		if inFlight != nil {
			// The run is in use again, so its position must outlast the batch in flight.
			delete(inFlight.endedRuns, step.Recording.Run)
		}
	}

	if len(next.msgs) > limits.Messages {
		return nil, fmt.Errorf("%w: one frame needs a batch of %d messages, and its `limits.batch.max_msgs` is %d",
			stream.ErrUnsupportedServer, len(next.msgs), limits.Messages)
	}
	if err := a.quota.spend(next.storedSize()); err != nil {
		return nil, err
	}
	return next, nil
}

// startCommit guards a batch and commits it in the background. The guards name the last sequence of each
// run, so the previous batch must have been awaited.
func (a *Appender) startCommit(ctx context.Context, b *batch) {
	for position, span := range b.spans {
		eventlog.Guard(b.msgs[span.first], span.run, position.Seq)
	}
	b.commit.Go(func() (err error) {
		if len(b.msgs) > 0 {
			b.lastSeq, err = stream.Commit(ctx, a.js, b.msgs)
		}
		return err
	})
}

// awaitCommit waits for a batch's commit. If that succeeded, it updates the positions and the recordings.
func (a *Appender) awaitCommit(b *batch) error {
	if err := b.commit.Wait(); err != nil {
		a.quota.noteFailure(err)
		return fmt.Errorf("append to the log: %w", err)
	}
	for position, span := range b.spans {
		position.Seq = b.seqOf(span.last)
	}
	for recording, state := range b.states {
		recording.setState(*state)
	}
	for run := range b.endedRuns {
		delete(a.positions, run)
	}
	return nil
}

// loadPositions asks the projector, in at most one request, for the positions that the steps need and the
// cache lacks. It returns the steps up to the first whose run did not fit into that request.
func (a *Appender) loadPositions(ctx context.Context, steps []Step) ([]Step, error) {
	if a.positions == nil {
		a.positions = map[eventlog.Run]*eventlog.Position{}
	}
	var unknown []*Recording
	var requests []protocol.PositionRequest
	formerIDs := 0
	for i := range steps {
		recording := steps[i].Recording
		if a.positions[recording.Run] != nil {
			continue
		}
		formerIDs += len(recording.Formerly)
		isFull := len(unknown) == maxLookups || (len(unknown) > 0 && formerIDs > protocol.MaxFormerIDs)
		if isFull {
			steps = steps[:i]
			break
		}
		unknown = append(unknown, recording)
		requests = append(requests, protocol.PositionRequest{Run: recording.Run, Formerly: recording.Formerly})
		a.positions[recording.Run] = &eventlog.Position{} // This placeholder keeps the run from being listed twice.
	}
	if len(unknown) == 0 {
		return steps, nil
	}

	found, err := protocol.Positions.CallHedged(ctx, a.js.Conn(), requests)
	if err == nil && len(found) != len(unknown) {
		err = fmt.Errorf("got %d positions for %d runs", len(found), len(unknown))
	}
	if err != nil {
		return nil, fmt.Errorf("ask where the log stands: %w", err)
	}
	for i, recording := range unknown {
		a.positions[recording.Run] = &found[i].Position
		recording.supersedes = found[i].Supersedes
	}
	return steps, nil
}

// checkShortInput takes the last step of an input that ends before its run does. Such an input is either an
// earlier copy, which is harmless, or was shortened and changed, which fails its recording. A position has
// only the run's latest digest, so the projector is asked to compare the earlier one.
func (a *Appender) checkShortInput(ctx context.Context, b *batch, last *Step) error {
	request := protocol.MatchRequest{Run: last.Recording.Run, Input: last.Input}
	matches, err := protocol.Matches.CallHedged(ctx, a.js.Conn(), request)
	if err != nil {
		return err
	}
	if !matches {
		b.stateOf(last.Recording).Err = ErrRewritten
	}
	return nil
}
