package process

import (
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Sink returns a sink for runs that were opened with CanStop. Once the host has closed the agent's
// input, no request can reach it, and the next step of each run takes that promise back.
func (r *Relay) Sink(next appender.Sink) appender.Sink {
	return &sink{r, next, map[*appender.Recording]*appender.Recording{}}
}

type sink struct {
	relay *Relay
	next  appender.Sink
	// reopened holds what stands in for each recording since the input was closed.
	reopened map[*appender.Recording]*appender.Recording
}

func (s *sink) Put(step appender.Step) error {
	if s.relay.closed.Load() {
		if s.reopened[step.Recording] == nil {
			var opened stored.Opened
			if err := codec.Unmarshal(step.Recording.Opening.Data, &opened); err != nil {
				return err
			}
			opened.CanStop = false
			again := appender.NewRecording(step.Recording.Run, opened, true)
			again.Opening.Time, again.Opening.Redacted = step.Recording.Opening.Time, step.Recording.Opening.Redacted
			s.reopened[step.Recording] = again
		}
		step.Recording = s.reopened[step.Recording]
	}
	return s.next.Put(step)
}
