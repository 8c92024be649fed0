package record

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/codec"
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/stored"
	"github.com/tasklog-dev/tasklog/internal/stream"
)

// maxLookups is how many runs' positions are asked for at once.
const maxLookups = 400

// appender stores steps exactly once. Each batch is guarded by the positions of its runs. After any
// error it forgets those and asks again, and then skips whatever the log turns out to have.
type appender struct {
	js        jetstream.JetStream
	positions map[eventlog.Run]*eventlog.Position
}

// append stores some of the steps, from the first on, and returns how many.
func (a *appender) append(ctx context.Context, steps []Step) (done int, err error) {
	var backoff stream.Backoff
	for {
		if done, err = a.appendOnce(ctx, steps); err == nil {
			return done, nil
		}
		a.positions = nil
		if !errors.Is(err, stream.ErrConflict) || backoff.Wait(ctx) != nil {
			return 0, err
		}
	}
}

func (a *appender) appendOnce(ctx context.Context, steps []Step) (int, error) {
	steps, err := a.locate(ctx, steps)
	if err != nil {
		return 0, err
	}
	b := batch{room: stream.Room(a.js.Conn()), lastOf: map[*eventlog.Position]int{}, results: map[*Recording]*outcome{}}
	done := 0
	for ; done < len(steps) && (done == 0 || b.fits(&steps[done])); done++ {
		step := &steps[done]
		position := a.positions[step.Of.Run]
		if step.Last && step.Input.Position > 0 && step.Input.Position < position.Input.Position {
			if err := a.checkShort(ctx, &b, step); err != nil {
				return 0, err
			}
		}
		b.add(step, position)
	}
	if len(b.msgs) > 0 {
		last, err := stream.Commit(ctx, a.js, b.msgs)
		if err != nil {
			return 0, fmt.Errorf("append to the log: %w", err)
		}
		for position, i := range b.lastOf {
			position.Seq = last - uint64(len(b.msgs)-1-i)
		}
	}
	for recording, o := range b.results {
		recording.Result, recording.announced = o.Result, o.announced
	}
	for _, step := range steps[:done] {
		if step.Last {
			delete(a.positions, step.Of.Run)
		}
	}
	return done, nil
}

// locate learns the positions of the runs of as many steps as it can at once, and returns those steps.
func (a *appender) locate(ctx context.Context, steps []Step) ([]Step, error) {
	if a.positions == nil {
		a.positions = map[eventlog.Run]*eventlog.Position{}
	}
	var unknown []eventlog.Run
	for i, step := range steps {
		if a.positions[step.Of.Run] != nil {
			continue
		}
		if len(unknown) == maxLookups {
			steps = steps[:i]
			break
		}
		unknown, a.positions[step.Of.Run] = append(unknown, step.Of.Run), &eventlog.Position{}
	}
	if unknown != nil {
		found, err := query.Positions.Try(ctx, a.js.Conn(), unknown)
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
func (a *appender) checkShort(ctx context.Context, b *batch, step *Step) error {
	matches, err := query.Matches.Try(ctx, a.js.Conn(), query.MatchRequest{Run: step.Of.Run, Input: step.Input})
	if err == nil && !matches {
		b.outcomeOf(step.Of).Err = ErrRewritten
	}
	return err
}

// batch is the messages of one commit.
type batch struct {
	msgs []*nats.Msg
	size int
	room int
	// lastOf holds the index of each run's last message.
	lastOf map[*eventlog.Position]int
	// results holds what each recording will have come to, should the commit succeed.
	results map[*Recording]*outcome
}

type outcome struct {
	Result
	announced bool
}

func (b *batch) outcomeOf(r *Recording) *outcome {
	if b.results[r] == nil {
		b.results[r] = &outcome{r.Result, r.announced}
	}
	return b.results[r]
}

func (b *batch) fits(step *Step) bool {
	const extras = 2 // an opening and a gap
	size := step.size()
	return b.size+size <= stream.BatchBytes && len(b.msgs)+len(step.Events)+size/b.room+extras <= stream.MaxBatch
}

// add puts in the batch whatever of a step the log lacks, given where its run stands.
func (b *batch) add(step *Step, position *eventlog.Position) {
	r, o := step.Of, b.outcomeOf(step.Of)
	if !r.looked {
		r.base, r.looked = position.Input.Position, true
	}
	if step.Snapshot {
		step = step.placedAfter(position.Input)
	}
	bearing := !step.Last && len(step.Events) > 0
	at, logged := step.Input.Position, position.Input.Position
	switch {
	case position.Erased:
		o.Err = ErrErased
	case at == logged && step.Input.Digest != position.Input.Digest:
		o.Err = ErrRewritten
	}
	if o.Err != nil {
		return
	}
	if bearing && step.Events[0].Type == tasklog.EventFrame {
		if at <= r.base {
			o.Known += len(step.Events)
		} else {
			o.Stored += len(step.Events)
		}
	}
	closes := step.Last && len(step.Events) > 0 && at == logged && !position.Closed
	if at <= logged && !closes && position.Ordinal > 0 {
		return
	}

	if position.Ordinal == 0 {
		b.link(r.Opening, position, position.Input)
	} else if r.Announce && !step.Last && (!o.announced || position.Closed) {
		again := eventlog.NewEvent(r.Run, tasklog.EventRunOpened, r.Opening.Data)
		b.link(again, position, position.Input)
	}
	o.announced = true
	// Steps are missing if a spool overflowed, or if the log has lost its tail.
	missing, reached := at-min(at, logged), step.Input
	if bearing {
		missing, reached = missing-1, position.Input
	}
	if missing > 0 {
		b.link(eventlog.NewEvent(r.Run, tasklog.EventGap, codec.MustMarshal(stored.Gap{Frames: missing})), position, reached)
	}
	for _, e := range step.Events {
		b.link(e, position, step.Input)
	}
}

func (b *batch) link(e tasklog.Event, position *eventlog.Position, input eventlog.Input) {
	position.Link(&e, input)
	msgs := eventlog.Encode(&e, b.room)
	if _, guarded := b.lastOf[position]; !guarded {
		eventlog.Guard(msgs[0], eventlog.Run{Session: e.Session, ID: e.Run}, position.Seq)
	}
	b.msgs, b.size = append(b.msgs, msgs...), b.size+len(e.Data)
	b.lastOf[position] = len(b.msgs) - 1
}
