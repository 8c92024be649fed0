package record

import (
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/codec"
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/stored"
	"github.com/tasklog-dev/tasklog/internal/stream"
)

// batch is the messages of one commit.
type batch struct {
	// steps counts the steps that it settles, whether or not the log lacks them.
	steps int
	msgs  []*nats.Msg
	size  int
	// limit is the most messages in it, and room the most data in each.
	limit, room int
	spans       map[*eventlog.Position]*span
	// ended holds the runs whose input is over, and whose positions no later batch needs.
	ended map[eventlog.Run]bool
	// outcomes holds what each recording will have come to, should the commit succeed, and earlier
	// the same for the batch that was in flight when this one was sealed.
	outcomes, earlier map[*Recording]*outcome

	commit  errgroup.Group
	lastSeq uint64
}

// span is where in a batch a run's first and last messages are.
type span struct {
	run         eventlog.Run
	first, last int
}

type outcome struct {
	Result
	announced bool
}

func newBatch(nc *nats.Conn, inFlight *batch) *batch {
	b := &batch{
		limit: stream.BatchLimit(nc), room: stream.Room(nc),
		spans: map[*eventlog.Position]*span{}, ended: map[eventlog.Run]bool{}, outcomes: map[*Recording]*outcome{},
	}
	if inFlight != nil {
		b.earlier = inFlight.outcomes
	}
	return b
}

func (b *batch) outcomeOf(r *Recording) *outcome {
	o := b.outcomes[r]
	if o == nil {
		o = &outcome{r.Result, r.announced}
		if earlier := b.earlier[r]; earlier != nil {
			*o = *earlier
		}
		b.outcomes[r] = o
	}
	return o
}

func (b *batch) fits(step *Step) bool {
	const extras = 2 // an opening and a gap
	size := step.size()
	return b.size+size <= stream.BatchBytes && len(b.msgs)+len(step.Events)+size/b.room+extras <= b.limit
}

// add puts in the batch whatever of a step the log lacks, given where its run stands.
func (b *batch) add(step *Step, position *eventlog.Position) {
	r, o := step.Of, b.outcomeOf(step.Of)
	if b.steps++; step.Last {
		b.ended[r.Run] = true
	}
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
	if b.spans[position] == nil {
		b.spans[position] = &span{run: eventlog.Run{Session: e.Session, ID: e.Run}, first: len(b.msgs)}
	}
	position.Link(&e, input)
	b.msgs, b.size = append(b.msgs, eventlog.Encode(&e, b.room)...), b.size+len(e.Data)
	b.spans[position].last = len(b.msgs) - 1
}
