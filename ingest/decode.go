package ingest

import (
	"cmp"
	"errors"
	"io"
	"iter"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// Decode yields the events that [Import] would store of an agent's output in an empty log, and needs no log.
// They lack only a Seq and a Chain, so package projector/fold can turn them into views.
// An error, such as [ErrNoFrames], is the last item.
func Decode(input io.Reader, options Options) iter.Seq2[tasklog.Event, error] {
	return func(yield func(tasklog.Event, error) bool) {
		decoding, err := options.forDecoder()
		if err != nil {
			yield(tasklog.Event{}, err)
			return
		}
		sink := newEventSink(func(e tasklog.Event) bool { return yield(e, nil) })
		reader := inputReader{sink: sink, options: decoding, closed: decode.CloseUnless(options.KeepOpen)}
		tally, err := reader.read(input)
		err = cmp.Or(err, tally.Loss(), tally.NoFrames())
		if err != nil && !sink.stopped {
			yield(tasklog.Event{}, err)
		}
	}
}

var errStopped = errors.New("the caller wants no more events")

// eventSink turns steps into the events that an empty log would store for them.
type eventSink struct {
	// yield is given each event. Once it has returned false, stopped is true and it is not called again.
	yield   func(tasklog.Event) bool
	stopped bool
	// ordinals holds the number of each run's latest event.
	ordinals map[eventlog.Run]uint64
}

func newEventSink(yield func(tasklog.Event) bool) *eventSink {
	return &eventSink{yield: yield, ordinals: map[eventlog.Run]uint64{}}
}

func (s *eventSink) Put(step appender.Step) error {
	isNewRun := s.ordinals[step.Recording.Run] == 0
	if isNewRun {
		s.emit(step.Recording.Opening, eventlog.Input{})
	}
	for _, e := range step.Events {
		s.emit(e, step.Input)
	}
	if s.stopped {
		return errStopped
	}
	return nil
}

func (s *eventSink) emit(e tasklog.Event, input eventlog.Input) {
	if s.stopped {
		return
	}
	run := eventlog.RunOf(&e)
	s.ordinals[run]++
	e.Ordinal = s.ordinals[run]
	e.InputPosition = input.Position
	e.InputDigest = input.Digest
	s.stopped = !s.yield(e)
}
