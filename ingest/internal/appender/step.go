package appender

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// envelopeSize is about how many bytes a message takes besides its data.
const envelopeSize = 512

// Step holds the events that are stored together for one task-bearing frame: any frames that the selector
// had held back, and then the frame itself. A step without events only opens its run.
//
// A step knows its position in the input, not in the log. That is what makes it safe to repeat.
// Its JSON form is stored in spools.
type Step struct {
	Recording *Recording `json:"-"`
	// Input is the position of the step's frame, counted from 1, and the digest of the input up to there.
	// A last step repeats that of the step before it.
	Input  eventlog.Input  `json:"input,omitzero"`
	Events []tasklog.Event `json:"events,omitempty"`
	// Last marks the end of the input. The only event that such a step may have is the run's close.
	Last bool `json:"last,omitzero"`
	// Snapshot marks a step of an input that changes in place. It has no position of its own. It follows
	// whatever the log holds of the run, unless that already ends in the step's digest.
	Snapshot bool `json:"snapshot,omitzero"`
}

// Sink takes the steps of any number of recordings. The steps of each must be put in order.
type Sink interface{ Put(Step) error }

// Size returns about how many bytes the step takes in memory or on the wire.
func (s *Step) Size() int {
	size := envelopeSize
	for i := range s.Events {
		size += envelopeSize + len(s.Events[i].Data)
	}
	return size
}

// occupiesPosition reports whether the step takes a position in its run, rather than only opens or ends it.
func (s *Step) occupiesPosition() bool { return !s.Last && len(s.Events) > 0 }

// hasFixedPosition reports whether the step takes a position that its input gave it. Only such a step
// can supply frames that the log lacks at that position.
func (s *Step) hasFixedPosition() bool { return s.occupiesPosition() && !s.Snapshot }

// endsBefore reports whether the step ends an input that has frames, but fewer than the log has of the run.
func (s *Step) endsBefore(logged *eventlog.Position) bool {
	return s.Last && s.Input.Position > 0 && s.Input.Position < logged.Input.Position
}

// positionedAfter returns a copy of a snapshot step with the position that it takes in its run. A new state
// takes the next position. A state that the run already ends in takes the run's own, and so adds nothing.
func (s Step) positionedAfter(logged *eventlog.Position) *Step {
	// A run that has lost events stores even an unchanged state again, because that makes up for the loss.
	alreadyStored := s.Input.Digest == logged.Input.Digest && len(logged.Missing) == 0
	if s.Last || alreadyStored {
		s.Input = logged.Input
	} else {
		s.Input.Position = logged.Input.Position + 1
	}
	return &s
}
