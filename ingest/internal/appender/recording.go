package appender

import (
	"errors"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// These errors say why the log takes no more of a recording. They are reported in [Result.Err] and are
// never returned, so the other recordings of a batch carry on.
var (
	ErrRewritten = errors.New("the input differs from what the log holds of it, so it was rewritten")
	ErrErased    = errors.New("the run was pruned")
)

// Recording is one attempt to record a run from an input. A run has several if its input is offered again.
// Its JSON form is stored in spools.
type Recording struct {
	eventlog.Run
	// Opening is the event that opens the run, if the log does not have the run yet.
	Opening tasklog.Event `json:"opening"`
	// Formerly lists the ids that the run may have, if an earlier release recorded the same input. The
	// run supersedes those that the log has, and counts as pruned if one of them is.
	Formerly []string `json:"formerly,omitempty"`
	// Heartbeat is true if Opening promises heartbeats.
	Heartbeat bool `json:"heartbeat,omitzero"`
	// RepeatOpening is true if Opening has labels or promises heartbeats, which matters even for a run that
	// the log has. The opening is then logged again before the first frame that the recording appends.
	RepeatOpening bool `json:"-"`

	// Key is the decoder's name for the run among those of its input.
	Key string `json:"-"`

	// Result may be read once the recording's steps have been appended.
	Result Result `json:"-"`

	// baseline is what the log held of the run before the recording's first step, or nil until then. Frames
	// are counted against it, so that those of a commit whose reply was lost still count as stored.
	baseline *eventlog.Position
	// supersedes lists those of Formerly that the log had when it was last asked.
	supersedes []string
	// openingLogged and filling are described at [recordingState].
	openingLogged, filling bool
}

// Result is what became of a recording's steps.
type Result struct {
	// Stored counts the frames that were new to the log, and Known those that it already had.
	Stored, Known int
	// Superseded counts the runs of earlier releases that the recording has superseded.
	Superseded int
	// Err is nil, [ErrRewritten] or [ErrErased].
	Err error
}

// NewRecording returns a recording whose opening event has the current time.
func NewRecording(run eventlog.Run, opened stored.Opened, live bool) *Recording {
	opening := eventlog.NewEvent(run, tasklog.EventRunOpened, codec.MustMarshal(opened))
	opening.Live = live
	return &Recording{
		Run:           run,
		Opening:       opening,
		Heartbeat:     opened.Heartbeat,
		RepeatOpening: opened.Heartbeat || len(opened.Labels) > 0,
	}
}

// firstOpening returns the event that opens a run which the log does not have yet.
func (r *Recording) firstOpening() tasklog.Event {
	opening := r.Opening
	if len(r.supersedes) > 0 {
		var opened stored.Opened
		_ = codec.Unmarshal(opening.Data, &opened) // NewRecording encoded it.
		opened.Supersedes = r.supersedes
		opening.Data = codec.MustMarshal(opened)
	}
	return opening
}

// recordingState is the part of a recording that changes as its steps are stored. A batch works on a
// copy, which is written back only if the commit succeeds.
type recordingState struct {
	Result
	// openingLogged is true once the recording has extended its run, and so has had the chance to log its opening.
	openingLogged bool
	// filling is true from the first missing frame that the recording supplies until the fill is
	// confirmed or rejected.
	filling bool
}

func (r *Recording) state() recordingState {
	return recordingState{Result: r.Result, openingLogged: r.openingLogged, filling: r.filling}
}

func (r *Recording) setState(state recordingState) {
	r.Result = state.Result
	r.openingLogged = state.openingLogged
	r.filling = state.filling
}

// setBaseline copies the parts of a position that are needed to count frames.
func (r *Recording) setBaseline(position *eventlog.Position) {
	r.baseline = &eventlog.Position{
		Input:   position.Input,
		Frames:  position.Frames,
		Missing: slices.Clone(position.Missing),
	}
}
