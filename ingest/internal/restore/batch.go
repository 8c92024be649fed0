package restore

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// batch appends events that already have their chains. A commit fails if anyone else has written
// to one of its chains, or to one of its subjects of the service. It is of no more use after that.
type batch struct {
	js     jetstream.JetStream
	limits stream.Limits
	// expected holds the last sequence on each of those filters. It is 0 for one that is absent.
	expected map[string]uint64

	allowance appender.Quota

	msgs []*nats.Msg
	size int
	// lastOn holds the index of the last message on each filter.
	lastOn map[string]int
}

func newBatch(js jetstream.JetStream) *batch {
	return &batch{js: js, limits: stream.LimitsOf(js.Conn()), expected: map[string]uint64{}, lastOn: map[string]int{}}
}

func (b *batch) fits(e *tasklog.Event) bool {
	return b.size+len(e.Data) <= b.limits.Bytes && len(b.msgs)+len(e.Data)/b.limits.PartSize(len(e.Data)) < b.limits.Messages
}

func (b *batch) add(e *tasklog.Event) {
	filter := eventlog.RunOf(e).ChainFilter()
	if e.Type.FromService() {
		filter = eventlog.RunOf(e).ServiceSubject(e.Type)
	}
	msgs := eventlog.Encode(e, b.limits.PartSize(len(e.Data)))
	if _, guarded := b.lastOn[filter]; !guarded {
		stream.Expect(msgs[0], filter, b.expected[filter])
	}
	b.msgs, b.size = append(b.msgs, msgs...), b.size+len(e.Data)
	b.lastOn[filter] = len(b.msgs) - 1
}

func (b *batch) commit(ctx context.Context) error {
	if len(b.msgs) == 0 {
		return nil
	}
	if err := b.allowance.Admit(ctx, b.js.Conn(), b.msgs); err != nil {
		return err
	}
	last, err := stream.Commit(ctx, b.js, b.msgs)
	if err != nil {
		return err
	}
	for filter, i := range b.lastOn {
		b.expected[filter] = last - uint64(len(b.msgs)-1-i)
	}
	b.msgs, b.size, b.lastOn = nil, 0, map[string]int{}
	b.limits = stream.LimitsOf(b.js.Conn())
	return nil
}
