package relay

import (
	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Sink returns a sink for runs that were opened with CanStop. Once the host has closed the agent's
// input, no request can reach it, and the next step of each run takes that promise back.
func (r *Relay) Sink(next record.Sink) record.Sink {
	return &sink{r, next, map[*record.Recording]*record.Recording{}}
}

type sink struct {
	relay *Relay
	next  record.Sink
	// reopened holds what stands in for each recording since the input was closed.
	reopened map[*record.Recording]*record.Recording
}

func (s *sink) Put(step record.Step) error {
	if s.relay.closed.Load() {
		if s.reopened[step.Recording] == nil {
			var opened stored.Opened
			if err := codec.Unmarshal(step.Recording.Opening.Data, &opened); err != nil {
				return err
			}
			opened.CanStop = false
			again := record.NewRecording(step.Recording.Run, opened, true)
			again.Opening.Time, again.Opening.Redacted = step.Recording.Opening.Time, step.Recording.Opening.Redacted
			s.reopened[step.Recording] = again
		}
		step.Recording = s.reopened[step.Recording]
	}
	return s.next.Put(step)
}
