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

// batchWriter appends events that already have their chains, in guarded batches. A commit fails if anyone
// else has written to a subject filter of one of its events, as given by guardFilter. A writer must not be
// used after a commit has failed.
type batchWriter struct {
	js     jetstream.JetStream
	limits stream.Limits
	quota  appender.Quota
	// lastSeq holds the sequence of the log's last message on each filter. A filter that is absent has none.
	lastSeq map[string]uint64

	// The remaining fields describe the batch that is being built.

	msgs []*nats.Msg
	// dataSize is the bytes of event data in msgs.
	dataSize int
	// lastIndex holds the index in msgs of the last message on each filter.
	lastIndex map[string]int
}

func newBatchWriter(js jetstream.JetStream) *batchWriter {
	return &batchWriter{
		js:        js,
		limits:    stream.LimitsOf(js.Conn()),
		lastSeq:   map[string]uint64{},
		lastIndex: map[string]int{},
	}
}

// guardFilter returns the subject filter whose last sequence guards an event. That is the chain of its run,
// except for an event of the service, which is outside the chain and is guarded by its own subject.
func guardFilter(event *tasklog.Event) string {
	run := eventlog.RunOf(event)
	if event.Type.FromService() {
		return run.ServiceSubject(event.Type)
	}
	return run.ChainFilter()
}

// expect tells the writer the sequence of the log's last message on a filter.
func (w *batchWriter) expect(filter string, seq uint64) { w.lastSeq[filter] = seq }

// fits reports whether an event can join the batch within the limits. An event that does not fit even an
// empty batch may still be added to one.
func (w *batchWriter) fits(event *tasklog.Event) bool {
	size := len(event.Data)
	messages := 1 + size/w.limits.PartSize(size) // A large event is sent in several messages.
	return w.dataSize+size <= w.limits.Bytes && len(w.msgs)+messages <= w.limits.Messages
}

// add puts an event into the batch. The batch's first message on each filter carries the guard.
func (w *batchWriter) add(event *tasklog.Event) {
	filter := guardFilter(event)
	msgs := eventlog.Encode(event, w.limits.PartSize(len(event.Data)))
	if _, guarded := w.lastIndex[filter]; !guarded {
		stream.Expect(msgs[0], filter, w.lastSeq[filter])
	}
	w.msgs = append(w.msgs, msgs...)
	w.dataSize += len(event.Data)
	w.lastIndex[filter] = len(w.msgs) - 1
}

// commit stores the batch, if it has any messages, and starts a new one.
func (w *batchWriter) commit(ctx context.Context) error {
	if len(w.msgs) == 0 {
		return nil
	}
	if err := w.quota.Admit(ctx, w.js.Conn(), w.msgs); err != nil {
		return err
	}
	last, err := stream.Commit(ctx, w.js, w.msgs)
	if err != nil {
		return err
	}

	first := last - uint64(len(w.msgs)-1)
	for filter, index := range w.lastIndex {
		w.lastSeq[filter] = first + uint64(index)
	}
	w.msgs = nil
	w.dataSize = 0
	w.lastIndex = map[string]int{}
	w.limits = stream.LimitsOf(w.js.Conn()) // A commit adjusts the limits to the speed of the link.
	return nil
}
