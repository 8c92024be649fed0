package appender

import (
	"math"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// BatchOf returns the messages of one batch of all the steps, given where their runs stand, and what would
// become of the first step's recording.
func BatchOf(steps []Step, positions map[eventlog.Run]*eventlog.Position) ([]*nats.Msg, Result) {
	b := newBatch(stream.Limits{Messages: math.MaxInt, Bytes: math.MaxInt, MaxData: math.MaxInt / 2}, math.MaxInt, nil)
	for i := range steps {
		b.add(&steps[i], positions[steps[i].Recording.Run])
	}
	return b.msgs, b.stateOf(steps[0].Recording).Result
}
