package appender

import (
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// maxExtraEvents is how many events the appender may add to those of a step: an opening, a gap and a filled event.
const maxExtraEvents = 3

// batch holds the messages of one atomic commit, and the changes to make if that succeeds.
type batch struct {
	limits stream.Limits
	// room is how many bytes the log has room for, counted as in [batch.storedSize].
	room int

	// stepCount is how many steps the batch covers, including those that add no message.
	stepCount int
	msgs      []*nats.Msg
	// dataSize is the bytes of event data in msgs.
	dataSize int
	// spans has an entry for each run with messages in the batch. Its key is the appender's position of the run.
	spans map[*eventlog.Position]*span

	// endedRuns holds the runs whose input is over. The appender drops their positions after the commit.
	endedRuns map[eventlog.Run]bool
	// states holds the state that each recording will have if the commit succeeds.
	states map[*Recording]*recordingState
	// inFlightStates is the states of the batch that was in flight when this one was built, or nil.
	// They are newer than those in the recordings themselves.
	inFlightStates map[*Recording]*recordingState

	// commit runs the commit in the background. After it has succeeded, lastSeq is the stream sequence of
	// the last message.
	commit  errgroup.Group
	lastSeq uint64
}

// span holds the indexes of a run's first and last messages in a batch.
type span struct {
	run         eventlog.Run
	first, last int
}

// newBatch returns an empty batch that follows inFlight, which may be nil.
func newBatch(limits stream.Limits, room int, inFlight *batch) *batch {
	b := &batch{
		limits:    limits,
		room:      room,
		spans:     map[*eventlog.Position]*span{},
		endedRuns: map[eventlog.Run]bool{},
		states:    map[*Recording]*recordingState{},
	}
	if inFlight != nil {
		b.inFlightStates = inFlight.states
	}
	return b
}

// stateOf returns the batch's own copy of a recording's state.
func (b *batch) stateOf(recording *Recording) *recordingState {
	if state := b.states[recording]; state != nil {
		return state
	}
	state := recording.state()
	if newer := b.inFlightStates[recording]; newer != nil {
		state = *newer
	}
	b.states[recording] = &state
	return &state
}

// storedSize returns about how many bytes the batch takes up in the log.
func (b *batch) storedSize() int { return b.dataSize + len(b.msgs)*envelopeSize }

// seqOf returns the stream sequence of the message at an index. The commit must have succeeded.
func (b *batch) seqOf(index int) uint64 { return b.lastSeq - uint64(len(b.msgs)-1-index) }

// fits reports whether a step can join the batch. Any step fits a batch without messages, because a step
// cannot be split.
func (b *batch) fits(step *Step) bool {
	if len(b.msgs) == 0 {
		return true
	}
	size := step.Size()
	extraParts := size / b.limits.PartSize(size) // A large event is sent in several messages.
	messages := len(step.Events) + extraParts + maxExtraEvents

	withinBytes := b.dataSize+size <= b.limits.Bytes
	withinMessages := len(b.msgs)+messages <= b.limits.Messages
	withinRoom := b.storedSize()+size <= b.room
	return withinBytes && withinMessages && withinRoom
}

// add puts into the batch whatever the log lacks of a step. position is that of the step's run, and add
// moves it past the events that it adds.
func (b *batch) add(step *Step, position *eventlog.Position) {
	recording := step.Recording
	b.stepCount++
	if step.Last {
		b.endedRuns[recording.Run] = true
	}
	if recording.baseline == nil {
		recording.setBaseline(position)
	}
	if step.Snapshot {
		step = step.positionedAfter(position)
	}
	writer := stepWriter{batch: b, step: step, position: position, state: b.stateOf(recording)}
	writer.write()
}

// addEvent links an event to the chain of a run, which moves the run's position, and adds its messages.
// The event carries input as its position and digest.
func (b *batch) addEvent(run eventlog.Run, position *eventlog.Position, event tasklog.Event, input eventlog.Input) {
	runSpan := b.spans[position]
	if runSpan == nil {
		runSpan = &span{run: run, first: len(b.msgs)}
		b.spans[position] = runSpan
	}
	eventlog.Link(position, &event, input)
	b.msgs = append(b.msgs, eventlog.Encode(&event, b.limits.PartSize(len(event.Data)))...)
	b.dataSize += len(event.Data)
	runSpan.last = len(b.msgs) - 1
}
