package appender

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// batch is the messages of one commit.
type batch struct {
	// steps counts the steps that it settles, whether or not the log lacks them.
	steps int
	msgs  []*nats.Msg
	// size is the bytes of data in the messages.
	size   int
	limits stream.Limits
	// room is the most bytes that the log has room for, counted as in [batch.storedSize].
	room  int
	spans map[*eventlog.Position]*span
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

// outcome is the part of a recording that changes as its steps are stored.
type outcome struct {
	Result
	// announced is true once the recording's opening is in the log.
	announced bool
	// filling is true from the first missing frame that the recording supplies until it confirms them.
	filling bool
}

func newBatch(limits stream.Limits, room int, inFlight *batch) *batch {
	b := &batch{
		limits: limits, room: room,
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
		o = &outcome{r.Result, r.announced, r.filling}
		if earlier := b.earlier[r]; earlier != nil {
			*o = *earlier
		}
		b.outcomes[r] = o
	}
	return o
}

// storedSize is about how many bytes the batch takes up in the log.
func (b *batch) storedSize() int { return b.size + len(b.msgs)*envelopeSize }

// fits reports whether a step can join the batch. Any step can join one that is still empty.
func (b *batch) fits(step *Step) bool {
	const extras = 3 // an opening, a gap and a filled event
	size := step.Size()
	messages := len(step.Events) + size/b.limits.PartSize(size) + extras
	return len(b.msgs) == 0 ||
		b.size+size <= b.limits.Bytes && b.storedSize()+size <= b.room && len(b.msgs)+messages <= b.limits.Messages
}

// add puts in the batch whatever of a step the log lacks, given where its run stands.
func (b *batch) add(step *Step, position *eventlog.Position) {
	r := step.Recording
	b.steps++
	if step.Last {
		b.ended[r.Run] = true
	}
	if r.base == nil {
		r.base = &eventlog.Position{Input: position.Input, Frames: position.Frames, Missing: slices.Clone(position.Missing)}
	}
	if step.Snapshot {
		step = step.placedAfter(position)
	}
	p := placement{batch: b, step: step, position: position, outcome: b.outcomeOf(r)}

	if position.Erased {
		p.outcome.Err = ErrErased
		return
	}
	if p.contradicts() {
		p.outcome.Err = ErrRewritten
	}
	if p.outcome.Err != nil {
		p.finishFill(stored.FillRejected)
		return
	}
	p.count()
	p.fill()
	p.extend()
}

// placement is a step on its way into a batch.
type placement struct {
	*batch
	step     *Step
	position *eventlog.Position
	outcome  *outcome
}

// contradicts reports whether the log has another input up to the step's place.
func (p placement) contradicts() bool {
	input := p.step.Input
	differs := func(logged eventlog.Input) bool { return input.Position == logged.Position && input != logged }
	return differs(p.position.Input) || len(p.position.Fill.Places) > 0 && p.outcome.filling && differs(p.position.Fill.Input)
}

// count adds the step's frames to those that were new to the log, or to those that it had.
func (p placement) count() {
	step, base := p.step, p.step.Recording.base
	if !step.occupiesPosition() || step.Events[0].Type != tasklog.EventFrame {
		return
	}
	known := len(step.Events)
	switch at := step.Input.Position; {
	case at > base.Input.Position, base.Missing.Has(at) && !step.Snapshot:
		known = 0
	case at == base.Input.Position && base.Frames > 0 && !step.Snapshot:
		known = min(known, base.Frames)
	}
	p.outcome.Known += known
	p.outcome.Stored += len(step.Events) - known
}

// fill stores a step that belongs in a gap of its run. Only a later digest can show that the input is
// the run's, so such steps are confirmed when the input reaches the end of the run, or its own.
func (p placement) fill() {
	step, position := p.step, p.position
	at := step.Input.Position
	if step.occupiesPosition() && !step.Snapshot && position.Missing.Has(at) && stored.OccupiesPosition(&step.Events[0]) {
		p.outcome.filling = true
		if earlier := position.Fill; earlier.Frames > 0 && !earlier.Places.Has(earlier.Input.Position) {
			p.linkFilled(stored.FillRejected) // damage has taken the start of that attempt
		}
		for _, e := range step.Events[p.framesFilled():] {
			e.Type = tasklog.EventFill
			p.link(e, step.Input)
		}
	}
	if at == position.Input.Position || step.Last {
		p.finishFill(stored.FillConfirmed)
	}
}

// framesFilled returns how many of the step's frames an unfinished attempt has stored already.
func (p placement) framesFilled() int {
	fill := &p.position.Fill
	switch {
	case p.step.Input == fill.Input:
		return min(fill.Frames, len(p.step.Events))
	case p.step.Input.Position < fill.Input.Position && fill.Places.Has(p.step.Input.Position):
		return len(p.step.Events)
	}
	return 0
}

func (p placement) finishFill(outcome stored.FillOutcome) {
	if p.outcome.filling && p.position.Fill.Frames > 0 {
		p.linkFilled(outcome)
	}
	p.outcome.filling = false
}

func (p placement) linkFilled(outcome stored.FillOutcome) {
	p.link(eventlog.NewEvent(p.step.Recording.Run, tasklog.EventFilled, codec.MustMarshal(stored.Filled{Outcome: outcome})), p.position.Input)
}

// extend stores the part of a step that lies past the end of its run.
func (p placement) extend() {
	step, position := p.step, p.position
	at, logged := step.Input.Position, position.Input.Position
	if step.occupiesPosition() && !step.Snapshot && at == logged && position.Frames > 0 && !position.Missing.Has(at) {
		// A torn batch has left only the first of the step's frames, or all of them are there.
		for _, e := range step.Events[min(position.Frames, len(step.Events)):] {
			p.link(e, step.Input)
		}
		return
	}
	closes := step.Last && len(step.Events) > 0 && at == logged && !position.Closed
	if at <= logged && !closes && position.Ordinal > 0 {
		return
	}

	p.linkOpening()
	p.linkGap()
	before := position.Input
	for i, e := range step.Events {
		if step.Snapshot && i < len(step.Events)-1 {
			// Only a snapshot's last frame gives its digest, so one that a batch tore is stored again.
			p.link(e, before)
		} else {
			p.link(e, step.Input)
		}
	}
	if step.Snapshot && !step.Last && len(position.Missing) > 0 {
		p.linkFilled(stored.FillSuperseded)
	}
}

// linkOpening opens a run that is new, or opens it again if the recording has news of it.
func (p placement) linkOpening() {
	r := p.step.Recording
	switch {
	case p.position.Ordinal == 0:
		p.link(r.Opening, p.position.Input)
	case r.Announce && !p.step.Last && (!p.outcome.announced || p.position.Closed):
		p.link(eventlog.NewEvent(r.Run, tasklog.EventRunOpened, r.Opening.Data), p.position.Input)
	}
	p.outcome.announced = true
}

// linkGap logs the steps before this one that the log lacks, because a spool overflowed or the log has
// lost its tail.
func (p placement) linkGap() {
	// reached is the last place that the gap covers, or the one before the gap if a frame shows its end.
	reached := p.step.Input
	missing := reached.Position - min(reached.Position, p.position.Input.Position)
	if p.step.occupiesPosition() && missing > 0 {
		reached = p.position.Input
		missing--
	}
	if missing > 0 {
		p.link(eventlog.NewEvent(p.step.Recording.Run, tasklog.EventGap, codec.MustMarshal(stored.Gap{Frames: missing})), reached)
	}
}

// link adds an event to its run's chain, and to the batch.
func (p placement) link(e tasklog.Event, input eventlog.Input) {
	s := p.spans[p.position]
	if s == nil {
		s = &span{run: p.step.Recording.Run, first: len(p.msgs)}
		p.spans[p.position] = s
	}
	eventlog.Link(p.position, &e, input)
	p.msgs = append(p.msgs, eventlog.Encode(&e, p.limits.PartSize(len(e.Data)))...)
	p.size += len(e.Data)
	s.last = len(p.msgs) - 1
}
