package appender

import (
	"errors"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Recording is one input's share of a run.
type Recording struct {
	eventlog.Run
	// Opening is the event that opens the run, if the log does not have it yet.
	Opening tasklog.Event `json:"opening"`
	// Heartbeat repeats what Opening says. Announce is true if Opening has news even for a run
	// that the log holds.
	Heartbeat bool `json:"heartbeat,omitzero"`
	Announce  bool `json:"-"`

	// Result may be read once the recording's steps have been appended.
	Result Result `json:"-"`

	// base is what the log held of the run when this recording first looked. It is nil until then.
	base *eventlog.Position
	// announced and filling are as in [outcome].
	announced, filling bool
}

// Result is what became of a recording's steps.
type Result struct {
	// Stored and Known count the frames that were new to the log, and those that it had.
	Stored, Known int
	// Err is nil, ErrRewritten or ErrErased.
	Err error
}

// The reasons why the log takes no more of a recording.
var (
	ErrRewritten = errors.New("the input differs from what the log holds of it, so it was rewritten")
	ErrErased    = errors.New("the run was pruned")
)

// Step is the events that are stored together on account of one task-bearing frame.
// The first step of a recording may have none, and the last has at most the close.
//
// A step knows its place in the input, not in the log. That is what makes it safe to repeat.
type Step struct {
	Recording *Recording      `json:"-"`
	Input     eventlog.Input  `json:"input,omitzero"`
	Events    []tasklog.Event `json:"events,omitempty"`
	// Last marks the end of the input.
	Last bool `json:"last,omitzero"`
	// Snapshot marks a step of an input that changes in place. It has no position of its own: it
	// follows whatever the log holds, unless that already has its digest.
	Snapshot bool `json:"snapshot,omitzero"`
}

// Sink takes the steps of any number of recordings, each in order.
type Sink interface{ Put(Step) error }

// occupiesPosition reports whether the step stands for a task-bearing frame.
func (s *Step) occupiesPosition() bool { return !s.Last && len(s.Events) > 0 }

// envelopeSize is about how many bytes a message takes besides its data.
const envelopeSize = 512

// Size is about how many bytes the step takes in memory or on the wire.
func (s *Step) Size() int {
	size := envelopeSize
	for i := range s.Events {
		size += envelopeSize + len(s.Events[i].Data)
	}
	return size
}

// NewRecording returns a recording that opens now.
func NewRecording(run eventlog.Run, opened stored.Opened, live bool) *Recording {
	opening := eventlog.NewEvent(run, tasklog.EventRunOpened, codec.MustMarshal(opened))
	opening.Live = live
	return &Recording{Run: run, Opening: opening, Heartbeat: opened.Heartbeat, Announce: opened.Heartbeat || len(opened.Labels) > 0}
}

// placedAfter returns a snapshot's step with the place that it takes in a run. A run that has lost
// events takes even the state that it had last.
func (s Step) placedAfter(logged *eventlog.Position) *Step {
	if s.Last || s.Input.Digest == logged.Input.Digest && len(logged.Missing) == 0 {
		s.Input = logged.Input
	} else {
		s.Input.Position = logged.Input.Position + 1
	}
	return &s
}
