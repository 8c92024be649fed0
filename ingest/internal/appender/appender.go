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

// maxLookups is how many runs' positions are asked for at once.
const maxLookups = 800

// Appender stores steps exactly once. Each batch is guarded by the positions of its runs. After any
// error it must forget those and ask again, and then skips whatever the log turns out to have.
type Appender struct {
	js jetstream.JetStream
	// positions says where runs will stand once every sealed batch is stored.
	positions map[eventlog.Run]*eventlog.Position
	allowance Quota
}

// New returns an appender that knows no positions yet.
func New(js jetstream.JetStream) *Appender { return &Appender{js: js} }

func (a *Appender) forget() { a.positions = nil }

// Append stores some of the steps, from the first on, and returns how many.
func (a *Appender) Append(ctx context.Context, steps []Step) (done int, err error) {
	for delay := (backoff.Delay{}); ; {
		b, err := a.seal(ctx, steps, nil)
		if err == nil {
			a.send(ctx, b)
			err = a.await(b)
		}
		if err == nil {
			return b.steps, nil
		}
		if a.forget(); !errors.Is(err, stream.ErrConflict) || delay.Wait(ctx) != nil {
			return 0, err
		}
	}
}

// seal makes a batch of as many steps as fit. It follows the batch inFlight, unless that is nil.
func (a *Appender) seal(ctx context.Context, steps []Step, inFlight *batch) (*batch, error) {
	steps, err := a.locate(ctx, steps)
	if err != nil {
		return nil, err
	}
	sizeInFlight := 0
	if inFlight != nil {
		sizeInFlight = inFlight.storedSize()
	}
	b := newBatch(stream.LimitsOf(a.js.Conn()), a.allowance.refresh(ctx, a.js.Conn(), sizeInFlight), inFlight)
	for i := 0; i < len(steps) && b.fits(&steps[i]); i++ {
		step := &steps[i]
		position := a.positions[step.Recording.Run]
		if step.Last && step.Input.Position > 0 && step.Input.Position < position.Input.Position {
			if err := a.checkShort(ctx, b, step); err != nil {
				return nil, err
			}
		}
		b.add(step, position)
		if inFlight != nil {
			delete(inFlight.ended, step.Recording.Run)
		}
	}
	if len(b.msgs) > b.limits.Messages {
		return nil, fmt.Errorf("%w: one frame needs a batch of %d messages, and its `limits.batch.max_msgs` is %d",
			stream.ErrUnfit, len(b.msgs), b.limits.Messages)
	}
	return b, a.allowance.spend(b.storedSize())
}

// send starts to commit a batch. Its guards name sequences, so the one before must have been awaited.
func (a *Appender) send(ctx context.Context, b *batch) {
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

// await waits for a batch that was sent, and tells its recordings what became of them.
func (a *Appender) await(b *batch) error {
	if err := b.commit.Wait(); err != nil {
		a.allowance.noteFailure(err)
		return fmt.Errorf("append to the log: %w", err)
	}
	for position, span := range b.spans {
		position.Seq = b.lastSeq - uint64(len(b.msgs)-1-span.last)
	}
	for recording, o := range b.outcomes {
		recording.Result = o.Result
		recording.announced = o.announced
		recording.filling = o.filling
	}
	for run := range b.ended {
		delete(a.positions, run)
	}
	return nil
}

// locate learns the positions of the runs of as many steps as it can at once, and returns those steps.
func (a *Appender) locate(ctx context.Context, steps []Step) ([]Step, error) {
	if a.positions == nil {
		a.positions = map[eventlog.Run]*eventlog.Position{}
	}
	var unknown []eventlog.Run
	for i, step := range steps {
		if a.positions[step.Recording.Run] != nil {
			continue
		}
		if len(unknown) == maxLookups {
			steps = steps[:i]
			break
		}
		unknown, a.positions[step.Recording.Run] = append(unknown, step.Recording.Run), &eventlog.Position{}
	}
	if unknown != nil {
		found, err := protocol.Positions.CallHedged(ctx, a.js.Conn(), unknown)
		if err == nil && len(found) != len(unknown) {
			err = fmt.Errorf("got %d positions for %d runs", len(found), len(unknown))
		}
		if err != nil {
			return nil, fmt.Errorf("ask where the log stands: %w", err)
		}
		for i, run := range unknown {
			a.positions[run] = &found[i]
		}
	}
	return steps, nil
}

// checkShort tells an earlier copy of a recorded input from one that was shortened and changed.
func (a *Appender) checkShort(ctx context.Context, b *batch, step *Step) error {
	matches, err := protocol.Matches.CallHedged(ctx, a.js.Conn(), protocol.MatchRequest{Run: step.Recording.Run, Input: step.Input})
	if err == nil && !matches {
		b.outcomeOf(step.Recording).Err = ErrRewritten
	}
	return err
}
