package stored

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// Input is a position in a recorder's input: a count of task-bearing frames, and their digest.
type Input struct {
	Position uint64 `json:"position,omitzero"`
	Digest   string `json:"digest,omitempty"`
}

// InputOf returns the position in its input that an event carries.
func InputOf(e *tasklog.Event) Input { return Input{Position: e.InputPosition, Digest: e.InputDigest} }

// Position says how much of a run's input the log holds. It has all that a recorder needs to resume, and
// no frames. It is zero for a run that the log does not hold.
type Position struct {
	// Seq is the sequence of the run's latest message.
	Seq uint64 `json:"seq,omitzero"`
	// Ordinal and Chain are those of the run's latest event.
	Ordinal uint64 `json:"ordinal,omitzero"`
	Chain   string `json:"chain,omitempty"`
	// Input is the furthest position in the input that the run has reached.
	Input Input `json:"input,omitzero"`
	// Frames counts the frames that the log has for that position. It is 0 once another kind of event has
	// followed them. One position can have several frames, and a torn batch can leave only the first few.
	Frames int `json:"frames,omitzero"`
	// Closed is true if the run has been closed, and nothing but a fill has followed.
	Closed bool `json:"closed,omitzero"`
	// Erased is true if the run was pruned, and must not be recorded again.
	Erased bool `json:"erased,omitzero"`

	// Missing holds the positions up to Input whose frames the log lacks, or may have only in part.
	Missing Spans `json:"missing,omitempty"`
	// Fill describes the fill events that no filled event has confirmed or rejected yet.
	Fill Fill `json:"fill,omitzero"`
}

// Fill is an unfinished attempt to supply missing frames.
type Fill struct {
	// Positions holds the positions in the input that are known to have all of their fill events.
	Positions Spans `json:"positions,omitempty"`
	// Input is that of the latest fill event, and Frames counts the fill events at its position.
	Input  Input `json:"input,omitzero"`
	Frames int   `json:"frames,omitzero"`
}

// OccupiesPosition reports whether an event stands for a frame at its position in the input. Any other event,
// such as a gap or a close, carries the position that it comes after.
func OccupiesPosition(e *tasklog.Event) bool {
	return e.Type == tasklog.EventFrame || e.Type == tasklog.EventRefused
}

// Advance moves the position past the next event of the run's chain. An event that the position has
// passed already changes nothing. If the event skips an ordinal, the log has lost the events in between.
func (p *Position) Advance(e *tasklog.Event) {
	if e.Ordinal <= p.Ordinal {
		return
	}
	afterLoss := e.Ordinal > p.Ordinal+1
	p.Seq = e.Seq
	p.Ordinal = e.Ordinal
	p.Chain = e.Chain

	// The positions on both sides of a loss count as incomplete, because the lost events may have held more
	// frames for either.
	if afterLoss {
		p.markLatestIncomplete()
	}
	if e.Type == tasklog.EventFill {
		startsPlace := p.Fill.add(InputOf(e))
		if startsPlace && !afterLoss {
			p.Fill.Positions = p.Fill.Positions.With(e.InputPosition, e.InputPosition)
		}
		return
	}

	// missing is the positions that the event has passed over. It is usually empty.
	missing := Span{From: p.Input.Position + 1, To: e.InputPosition}
	switch {
	case OccupiesPosition(e) && afterLoss:
		missing.From = max(min(missing.From, e.InputPosition), 1) // It includes the event's own position.
	case OccupiesPosition(e) && e.InputPosition > 0:
		missing.To-- // The event supplies its own position.
	}
	if missing.From <= missing.To {
		p.Missing = p.Missing.With(missing.From, missing.To)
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

// markLatestIncomplete records that the latest position of the run, and that of its fill, may lack frames.
func (p *Position) markLatestIncomplete() {
	filling := p.Fill.Input.Position
	p.Fill.Positions = p.Fill.Positions.Without(Spans{{From: filling, To: filling}})
	latest := p.Input.Position
	if latest > 0 && p.Frames > 0 {
		p.Missing = p.Missing.With(latest, latest)
	}
}

// add counts a fill event, and reports whether it is the first for its position.
func (f *Fill) add(input Input) (startsPlace bool) {
	if input == f.Input {
		f.Frames++
		return false
	}
	if input.Position <= f.Input.Position {
		f.Positions = nil // An attempt only moves forward, so another has begun.
	}
	f.Input = input
	f.Frames = 1
	return true
}

// finishFill applies the outcome in a filled event, and ends the attempt.
func (p *Position) finishFill(e *tasklog.Event) {
	switch FillOutcomeOf(e) {
	case FillConfirmed:
		p.Missing = p.Missing.Without(p.Fill.Positions)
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
	// FillConfirmed means that their input is the run's, so their frames are no longer missing.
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
