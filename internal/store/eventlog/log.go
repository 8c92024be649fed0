package eventlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/replica"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Stream is the name of the log's stream.
const Stream = "TASKLOG"

// All matches every message of the log. The filter ">" will not do: asked for the last message that
// matches it, a server finds none if the stream's latest message is gone.
const All = "tasklog.>"

// metadataFormat is the key in the stream's metadata that holds its [Format].
const metadataFormat = "tasklog.format"

// ErrNewerFormat means that a later release has changed the log in ways that this one cannot read.
var ErrNewerFormat = errors.New("the log is in a newer format than this tasklog reads; upgrade tasklog")

// Log reads the log, and appends the service's events to it. It is safe for concurrent use.
type Log struct{ *stream.Handle }

// Open returns the log of a JetStream account. It makes no request.
func Open(js jetstream.JetStream) Log { return Log{Handle: &stream.Handle{JS: js, Name: Stream}} }

// Config returns the settings of the log's stream. It is not compressed: after a crash, NATS 2.15.3 may
// append plain records to a compressed block, and can then read none of it.
func Config(replicas int) jetstream.StreamConfig {
	const (
		appended = "tasklog." + appendToken + ".>"
		stored   = "tasklog." + framesToken + ".>"
	)
	return jetstream.StreamConfig{
		Name:        Stream,
		Description: "tasklog: every event, in order",
		Subjects:    []string{appended, "tasklog." + serviceToken + ".>"},
		// A subscriber to the append subjects would also get appends that the stream refuses. So the stream
		// stores events under other subjects, and republishes them there.
		SubjectTransform:   &jetstream.SubjectTransformConfig{Source: appended, Destination: stored},
		RePublish:          &jetstream.RePublish{Source: stored, Destination: stored},
		Replicas:           replicas,
		AllowAtomicPublish: true,
		// DenyPurge stays off: it can never be cleared, and pruning needs to purge.
		DenyDelete: true,
		// A server rereads this window at start. Appends use no message ids, so it is the least allowed.
		Duplicates: 100 * time.Millisecond,
		Metadata:   map[string]string{metadataFormat: Format},
	}
}

// Ensure creates the log's stream if it is missing, turns its compression off, and returns how many
// replicas it has.
func (l Log) Ensure(ctx context.Context, replicas int) (int, error) {
	config, err := stream.Ensure(ctx, l.JS, Config(replicas))
	if err != nil {
		return 0, err
	}
	if format := config.Metadata[metadataFormat]; format != Format {
		return 0, fmt.Errorf("stream %s has format %q: %w", Stream, format, ErrNewerFormat)
	}
	if config.Compression != jetstream.NoCompression {
		config.Compression = jetstream.NoCompression
		if _, err := l.JS.UpdateStream(ctx, config); err != nil {
			return 0, fmt.Errorf("turn off the compression of stream %s: %w", Stream, err)
		}
	}
	return replica.WantedReplicas(config), nil
}

// AppendServiceEvent appends an event of the service about a run, and returns its sequence. ordinal is how
// far the run had come when the service decided on the event.
func (l Log) AppendServiceEvent(ctx context.Context, run Run, kind tasklog.EventType, ordinal uint64, data []byte) (seq uint64, err error) {
	seq, err = stream.Commit(ctx, l.JS, l.ServiceMessages(run, kind, ordinal, data))
	if err != nil {
		return 0, fmt.Errorf("append %s to run %s: %w", kind, run.ID, err)
	}
	return seq, nil
}

// ServiceMessages returns the messages that store a new event of the service.
func (l Log) ServiceMessages(run Run, kind tasklog.EventType, ordinal uint64, data []byte) []*nats.Msg {
	e := NewEvent(run, kind, data)
	e.Ordinal = ordinal
	e.Chain = Chain("", &e)
	return Encode(&e, stream.MaxData(l.JS.Conn()))
}

// AppendAll stores messages in order and without guards, in as many batches as that takes.
func (l Log) AppendAll(ctx context.Context, msgs []*nats.Msg) error {
	for len(msgs) > 0 {
		count := min(len(msgs), stream.LimitsOf(l.JS.Conn()).Messages)
		_, err := stream.Commit(ctx, l.JS, msgs[:count])
		if err == nil {
			msgs = msgs[count:]
			continue
		}
		// If the server refused the batch as too large, Commit has lowered the limit, and a retry can succeed.
		limitFell := stream.LimitsOf(l.JS.Conn()).Messages < count
		if !limitFell {
			return err
		}
	}
	return nil
}
