package process

import (
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Sink returns a sink for runs that were opened with CanStop. Once the host has closed the agent's input,
// no request can reach the agent, so the sink opens each run again without CanStop at the run's next step.
func (r *Relay) Sink(next appender.Sink) appender.Sink {
	return &relaySink{relay: r, next: next, replacements: map[*appender.Recording]*appender.Recording{}}
}

type relaySink struct {
	relay *Relay
	next  appender.Sink
	// replacements maps each recording to the one without CanStop that carries its steps after the input closed.
	replacements map[*appender.Recording]*appender.Recording
}

func (s *relaySink) Put(step appender.Step) error {
	if !s.relay.inputClosed.Load() {
		return s.next.Put(step)
	}
	replacement := s.replacements[step.Recording]
	if replacement == nil {
		var err error
		replacement, err = withoutCanStop(step.Recording)
		if err != nil {
			return err
		}
		s.replacements[step.Recording] = replacement
	}
	step.Recording = replacement
	return s.next.Put(step)
}

// withoutCanStop returns a new recording of the same run, whose opening differs only in lacking CanStop.
func withoutCanStop(original *appender.Recording) (*appender.Recording, error) {
	var opened stored.Opened
	if err := codec.Unmarshal(original.Opening.Data, &opened); err != nil {
		return nil, err
	}
	opened.CanStop = false
	replacement := appender.NewRecording(original.Run, opened, true)
	replacement.Formerly = original.Formerly
	replacement.Opening.Time = original.Opening.Time
	replacement.Opening.Redacted = original.Opening.Redacted
	return replacement, nil
}
