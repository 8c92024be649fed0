package stored

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// Input is how far a recorder has read: a count of task-bearing frames, and their digest.
type Input struct {
	Position uint64 `json:"position,omitzero"`
	Digest   string `json:"digest,omitempty"`
}

// InputOf returns the place in its input that an event carries.
func InputOf(e *tasklog.Event) Input { return Input{e.InputPosition, e.InputDigest} }

// Position is what the log holds of a run's input: all that a recorder needs to go on, and none of its
// frames. It is zero for a run that the log does not hold.
type Position struct {
	// Seq is the sequence of the run's latest message, and Ordinal and Chain are those of its latest event.
	Seq     uint64 `json:"seq,omitzero"`
	Ordinal uint64 `json:"ordinal,omitzero"`
	Chain   string `json:"chain,omitempty"`
	// Input is the furthest place in the input that the run has reached.
	Input Input `json:"input,omitzero"`
	// Frames counts the frames that the log has for that place, as long as nothing has followed them.
	// One place can have several, and a torn batch can leave only the first few.
	Frames int  `json:"frames,omitzero"`
	Closed bool `json:"closed,omitzero"`
	// Erased is true if the run was pruned, and must not be recorded again.
	Erased bool `json:"erased,omitzero"`

	// Missing holds the places up to Input whose frames the log lacks, or may have only in part.
	Missing Spans `json:"missing,omitempty"`
	// Fill describes the fill events that no filled event has confirmed or rejected yet.
	Fill Fill `json:"fill,omitzero"`
}

// Fill is an unfinished attempt to supply missing frames.
type Fill struct {
	// Places holds the places that are known to have all of their fill events.
	Places Spans `json:"places,omitempty"`
	// Input is the last place that has any, and Frames counts its events.
	Input  Input `json:"input,omitzero"`
	Frames int   `json:"frames,omitzero"`
}

// OccupiesPosition reports whether an event stands for a place in its input, rather than comes after one.
func OccupiesPosition(e *tasklog.Event) bool {
	return e.Type == tasklog.EventFrame || e.Type == tasklog.EventRefused
}

// Advance moves the position past the next event of the run's chain. An event that the chain has
// passed already changes nothing.
func (p *Position) Advance(e *tasklog.Event) {
	if e.Ordinal <= p.Ordinal {
		return
	}
	afterLoss := e.Ordinal > p.Ordinal+1
	p.Seq = e.Seq
	p.Ordinal = e.Ordinal
	p.Chain = e.Chain
	if afterLoss {
		// The places on either side of lost events may have had more frames among them.
		at := p.Fill.Input.Position
		p.Fill.Places = p.Fill.Places.Without(Spans{{at, at}})
		if at := p.Input.Position; at > 0 && p.Frames > 0 {
			p.Missing = p.Missing.With(at, at)
		}
	}
	if e.Type == tasklog.EventFill {
		p.Fill.add(InputOf(e), !afterLoss)
		return
	}

	from, to := p.Input.Position+1, e.InputPosition
	switch {
	case OccupiesPosition(e) && afterLoss:
		from = max(min(from, to), 1)
	case OccupiesPosition(e) && to > 0:
		to--
	}
	if from <= to {
		p.Missing = p.Missing.With(from, to)
	}
	switch {
	case !OccupiesPosition(e):
		p.Frames = 0
	case e.InputPosition == p.Input.Position:
		p.Frames++
	default:
		p.Frames = 1
	}
	p.Input = InputOf(e)
	if e.Type == tasklog.EventFilled {
		p.finishFill(e)
	} else {
		p.Closed = e.Type == tasklog.EventRunClosed
	}
}

// add takes a fill event. whole is false if the events of its place may have begun before a loss.
func (f *Fill) add(input Input, whole bool) {
	if input == f.Input {
		f.Frames++
		return
	}
	if input.Position <= f.Input.Position {
		f.Places = nil // another attempt has begun
	}
	f.Input = input
	f.Frames = 1
	if whole {
		f.Places = f.Places.With(input.Position, input.Position)
	}
}

func (p *Position) finishFill(e *tasklog.Event) {
	switch FillOutcomeOf(e) {
	case FillConfirmed:
		p.Missing = p.Missing.Without(p.Fill.Places)
	case FillSuperseded:
		p.Missing = nil
	}
	p.Fill = Fill{}
}

// Filled is the data of a filled event.
type Filled struct {
	Outcome FillOutcome `json:"outcome"`
}

// FillOutcome says what becomes of the fill events before a filled event.
type FillOutcome string

const (
	// FillConfirmed means that their input is the run's, so they take their places.
	FillConfirmed FillOutcome = "confirmed"
	// FillRejected means that their input turned out to differ from the run's. They have no effect.
	FillRejected FillOutcome = "rejected"
	// FillSuperseded means that the input changes in place and was stored whole again, so that nothing
	// is missing any more.
	FillSuperseded FillOutcome = "superseded"
)

// FillOutcomeOf returns the outcome in a filled event, or "" if it cannot be read.
func FillOutcomeOf(e *tasklog.Event) FillOutcome {
	var filled Filled
	_ = codec.Unmarshal(e.Data, &filled)
	return filled.Outcome
}
