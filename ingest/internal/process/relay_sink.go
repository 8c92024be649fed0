package process

import (
	"cmp"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Sink returns a sink for runs that were opened with CanStop. Once the host has closed the agent's input,
// no request can reach the agent, so the sink opens each run again without CanStop at the run's next step.
func (r *Relay) Sink(next appender.Sink) appender.Sink { return &relaySink{relay: r, next: next} }

// MergeResults adds to each recording's result what became of its steps after the input closed.
// It must be called once, after the log has stored every step.
func (r *Relay) MergeResults() {
	for original, replacement := range r.replacements {
		result := &original.Result
		result.Stored += replacement.Result.Stored
		result.Known += replacement.Result.Known
		result.Superseded += replacement.Result.Superseded
		result.Err = cmp.Or(result.Err, replacement.Result.Err)
	}
}

type relaySink struct {
	relay *Relay
	next  appender.Sink
}

func (s *relaySink) Put(step appender.Step) error {
	if !s.relay.inputClosed.Load() {
		return s.next.Put(step)
	}
	replacement := s.relay.replacements[step.Recording]
	if replacement == nil {
		var err error
		replacement, err = withoutCanStop(step.Recording)
		if err != nil {
			return err
		}
		s.relay.replacements[step.Recording] = replacement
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
