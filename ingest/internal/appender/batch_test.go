package appender

import (
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

func TestWhetherAStepFitsABatch(t *testing.T) {
	step := &Step{Events: []tasklog.Event{{Data: make([]byte, 1000)}}}
	// The batch has one message with 100 bytes of data. These limits leave exactly enough for the step.
	bytes := 100 + step.Size()
	room := envelopeSize + bytes
	const messages = 2 + maxExtraEvents
	const partSize = 1 << 20

	for _, c := range []struct {
		name   string
		limits stream.Limits
		room   int
		want   bool
	}{
		{"at every limit", stream.Limits{Messages: messages, Bytes: bytes, MaxData: partSize}, room, true},
		{"one message too many", stream.Limits{Messages: messages - 1, Bytes: bytes, MaxData: partSize}, room, false},
		{"one byte too many", stream.Limits{Messages: messages, Bytes: bytes - 1, MaxData: partSize}, room, false},
		{"one byte beyond the quota", stream.Limits{Messages: messages, Bytes: bytes, MaxData: partSize}, room - 1, false},
		{"too many parts", stream.Limits{Messages: messages, Bytes: bytes, MaxData: 600}, room, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBatch(c.limits, c.room, nil)
			if !b.fits(step) {
				t.Error("the step does not fit an empty batch")
			}
			b.msgs = []*nats.Msg{{}}
			b.dataSize = 100
			if got := b.fits(step); got != c.want {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}
