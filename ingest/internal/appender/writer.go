package appender

import (
	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// stepWriter compares one step with the position of its run, and adds to a batch the events that the log
// lacks. The package comment lists the cases. It does no I/O.
type stepWriter struct {
	batch *batch
	step  *Step
	// position is where the run stands after everything in the batch so far. Each event that is added moves it.
	position *eventlog.Position
	// state is the batch's copy of the state of the step's recording.
	state *recordingState
}

func (w stepWriter) write() {
	if w.position.Erased {
		w.state.Err = ErrErased
		return
	}
	if w.contradictsLog() {
		w.state.Err = ErrRewritten
	}
	if w.state.Err != nil {
		// The error may also be that of an earlier step. A recording that has failed adds no more frames.
		w.finishFill(stored.FillRejected)
		return
	}
	w.countFrames()

	if w.liesInGap() {
		w.addFills()
	}
	// Only a later digest can show that fills come from the run's own input, so they are confirmed when the
	// input reaches the end of the run, or its own end. A digest that differs there has failed the recording.
	if w.isAtEndOfRun() || w.step.Last {
		w.finishFill(stored.FillConfirmed)
	}

	switch {
	case w.repeatsLastStep():
		w.completeLastStep()
	case w.extendsRun():
		w.extendRun()
	}
}

// contradictsLog reports whether the log has another digest at the step's position. The digest is known at
// the end of the run, and at the end of an unfinished fill that this recording is continuing.
func (w stepWriter) contradictsLog() bool {
	if conflicts(w.step.Input, w.position.Input) {
		return true
	}
	continuesFill := w.state.filling && len(w.position.Fill.Positions) > 0
	return continuesFill && conflicts(w.step.Input, w.position.Fill.Input)
}

// conflicts reports whether two inputs have different digests at the same position.
func conflicts(a, b eventlog.Input) bool { return a.Position == b.Position && a.Digest != b.Digest }

func (w stepWriter) isAtEndOfRun() bool { return w.step.Input.Position == w.position.Input.Position }

// countFrames adds the step's frames to the recording's result. Refusals and gaps are not counted.
func (w stepWriter) countFrames() {
	hasFrames := w.step.occupiesPosition() && w.step.Events[0].Type == tasklog.EventFrame
	if !hasFrames {
		return
	}
	known := w.framesInBaseline()
	w.state.Known += known
	w.state.Stored += len(w.step.Events) - known
}

// framesInBaseline returns how many of the step's frames the log had before the recording began.
func (w stepWriter) framesInBaseline() int {
	baseline := w.step.Recording.baseline
	at := w.step.Input.Position
	all := len(w.step.Events)
	switch {
	case at > baseline.Input.Position:
		return 0
	case w.step.Snapshot:
		return all
	case baseline.Missing.Has(at):
		return 0
	case at == baseline.Input.Position && baseline.Frames > 0:
		return min(all, baseline.Frames) // A torn batch may have left only the first few.
	default:
		return all
	}
}

// liesInGap reports whether the step has frames, or a refusal, for a position that the log lacks.
func (w stepWriter) liesInGap() bool {
	return w.step.hasFixedPosition() &&
		w.position.Missing.Has(w.step.Input.Position) &&
		stored.OccupiesPosition(&w.step.Events[0])
}

// addFills adds the step's events as fill events, except those that an unfinished fill has stored already.
func (w stepWriter) addFills() {
	w.state.filling = true

	unfinished := w.position.Fill
	isDamaged := unfinished.Frames > 0 && !unfinished.Positions.Has(unfinished.Input.Position)
	if isDamaged {
		// The log has lost events at that fill's last position, so the fill cannot be continued.
		w.addFilled(stored.FillRejected)
	}
	for _, event := range w.step.Events[w.framesAlreadyFilled():] {
		event.Type = tasklog.EventFill
		w.addEvent(event, w.step.Input)
	}
}

// framesAlreadyFilled returns how many of the step's frames an unfinished fill has stored.
func (w stepWriter) framesAlreadyFilled() int {
	fill := &w.position.Fill
	at := w.step.Input.Position
	switch {
	case w.step.Input == fill.Input:
		return min(fill.Frames, len(w.step.Events))
	case at < fill.Input.Position && fill.Positions.Has(at):
		return len(w.step.Events)
	default:
		return 0
	}
}

// finishFill confirms or rejects the fill events that the recording has supplied, if there are any.
func (w stepWriter) finishFill(outcome stored.FillOutcome) {
	if w.state.filling && w.position.Fill.Frames > 0 {
		w.addFilled(outcome)
	}
	w.state.filling = false
}

// repeatsLastStep reports whether the run's latest events are frames of this very step.
func (w stepWriter) repeatsLastStep() bool {
	return w.step.hasFixedPosition() &&
		w.isAtEndOfRun() &&
		w.position.Frames > 0 &&
		!w.position.Missing.Has(w.step.Input.Position)
}

// completeLastStep adds the frames of the step that a torn batch has left out. Usually there are none.
func (w stepWriter) completeLastStep() {
	logged := min(w.position.Frames, len(w.step.Events))
	for _, event := range w.step.Events[logged:] {
		w.addEvent(event, w.step.Input)
	}
}

// extendsRun reports whether the step has anything to add at the end of its run.
func (w stepWriter) extendsRun() bool {
	isNewRun := w.position.Ordinal == 0
	isPastEnd := w.step.Input.Position > w.position.Input.Position
	// An input that ends before the run does is an earlier copy, and must not close the run.
	hasClose := w.step.Last && len(w.step.Events) > 0
	closesRun := hasClose && w.isAtEndOfRun() && !w.position.Closed
	return isNewRun || isPastEnd || closesRun
}

// extendRun adds the step's events at the end of the run, after an opening and a gap if those are needed.
func (w stepWriter) extendRun() {
	w.addOpeningIfNeeded()
	w.addGapIfNeeded()
	if w.step.Snapshot {
		w.addSnapshotEvents()
		return
	}
	for _, event := range w.step.Events {
		w.addEvent(event, w.step.Input)
	}
}

// addSnapshotEvents adds the events of a snapshot step. Only the last one carries the step's digest, so
// that a step that a batch tore is not taken for stored.
func (w stepWriter) addSnapshotEvents() {
	previous := w.position.Input
	for i, event := range w.step.Events {
		if i < len(w.step.Events)-1 {
			w.addEvent(event, previous)
		} else {
			w.addEvent(event, w.step.Input)
		}
	}
	// The new state replaces whatever the run has lost of earlier ones.
	if !w.step.Last && len(w.position.Missing) > 0 {
		w.addFilled(stored.FillSuperseded)
	}
}

// addOpeningIfNeeded opens a run that is new. For a recording with [Recording.RepeatOpening], it also opens
// an existing run: once at first, and again whenever someone else has closed the run.
func (w stepWriter) addOpeningIfNeeded() {
	recording := w.step.Recording
	mayRepeat := recording.RepeatOpening && !w.step.Last
	isDue := !w.state.openingLogged || w.position.Closed
	switch {
	case w.position.Ordinal == 0:
		w.addEvent(recording.firstOpening(), w.position.Input)
		w.state.Superseded = len(recording.supersedes)
	case mayRepeat && isDue:
		// This is a new event, because the log may have Opening itself, and an event's id must be unique.
		opening := eventlog.NewEvent(recording.Run, tasklog.EventRunOpened, recording.Opening.Data)
		w.addEvent(opening, w.position.Input)
	}
	w.state.openingLogged = true
}

// addGapIfNeeded adds a gap event if there are positions between the end of the run and the step. That
// happens when a spool has overflowed, or the log has lost its tail.
func (w stepWriter) addGapIfNeeded() {
	if w.step.Input.Position <= w.position.Input.Position {
		return
	}
	missing := w.step.Input.Position - w.position.Input.Position
	// No frame follows the gap before a last step, so the gap event itself moves the run to the end of the input.
	input := w.step.Input
	if w.step.occupiesPosition() {
		// The step's own position is not missing, and its events will move the run past the gap.
		missing--
		input = w.position.Input
	}
	if missing > 0 {
		data := codec.MustMarshal(stored.Gap{Frames: missing})
		w.addEvent(eventlog.NewEvent(w.step.Recording.Run, tasklog.EventGap, data), input)
	}
}

// addFilled adds a filled event, which says what becomes of the fill events before it.
func (w stepWriter) addFilled(outcome stored.FillOutcome) {
	data := codec.MustMarshal(stored.Filled{Outcome: outcome})
	w.addEvent(eventlog.NewEvent(w.step.Recording.Run, tasklog.EventFilled, data), w.position.Input)
}

func (w stepWriter) addEvent(event tasklog.Event, input eventlog.Input) {
	w.batch.addEvent(w.step.Recording.Run, w.position, event, input)
}
