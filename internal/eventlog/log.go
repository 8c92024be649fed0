// Package eventlog is the layout of the log on NATS: its stream, its subjects and the envelope of
// an event. All of it is promised for good; docs/formats.md describes it.
package eventlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/stream"
)

// Stream is the name of the log's stream.
const Stream = "TASKLOG"

// All matches every message of the log. Asked for the last on ">", a server finds none if the
// stream's latest message is gone.
const All = "tasklog.>"

const metadataFormat = "tasklog.format"

// ErrNewerFormat means that a later release has changed the log in ways that this one cannot read.
var ErrNewerFormat = errors.New("the log is in a newer format than this tasklog reads; upgrade tasklog")

// Log reads the log, and appends the service's events to it. It is safe for concurrent use.
type Log struct{ *stream.Handle }

// Open returns the log of a JetStream account. It makes no request.
func Open(js jetstream.JetStream) Log { return Log{&stream.Handle{JS: js, Name: Stream}} }

// Config returns the settings of the log's stream. It is not compressed: after a crash, NATS 2.15.3 may
// append plain records to a compressed block, and can then read none of it.
func Config(replicas int) jetstream.StreamConfig {
	const appended, stored = "tasklog." + appendToken + ".>", "tasklog." + framesToken + ".>"
	return jetstream.StreamConfig{
		Name:        Stream,
		Description: "tasklog: every event, in order",
		Subjects:    []string{appended, "tasklog." + serviceToken + ".>"},
		// Subscribers would hear refused appends too, so they listen on what the stream republishes.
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
	return config.Replicas, nil
}

// Judge appends an event of the service about a run that had reached an ordinal.
func (l Log) Judge(ctx context.Context, run Run, kind tasklog.EventType, ordinal uint64, data []byte) (seq uint64, err error) {
	e := NewEvent(run, kind, data)
	e.Ordinal = ordinal
	e.Chain = Chain("", &e)
	if seq, err = stream.Commit(ctx, l.JS, Encode(&e, stream.Room(l.JS.Conn()))); err != nil {
		return 0, fmt.Errorf("append %s to run %s: %w", kind, run.ID, err)
	}
	return seq, nil
}

// Range says which events to read.
type Range struct {
	// Filter is a subject filter. If empty, the whole log is read.
	Filter string
	// After and Until bound the sequences. If Until is 0, the range ends where the log does now.
	After, Until uint64
	// Follow goes on into events that are yet to come, and waits out any outage.
	Follow bool
}

// patience is how many failures in a row a read that does not follow rides out.
const patience = 20

// Events yields the events in a range, in order, leaving none out. An error is the last item.
func (l Log) Events(ctx context.Context, r Range) iter.Seq2[*tasklog.Event, error] {
	return func(yield func(*tasklog.Event, error) bool) {
		var backoff stream.Backoff
		for failures := 1; ; failures++ {
			from := r.After
			err := l.read(ctx, &r, yield)
			if err == nil {
				return
			}
			if r.After > from {
				failures, backoff = 0, stream.Backoff{}
			}
			hopeless := !r.Follow && (failures >= patience || errors.Is(err, jetstream.ErrStreamNotFound))
			if hopeless || l.JS.Conn().IsClosed() {
				yield(nil, fmt.Errorf("read the log after event %d: %w", r.After, err))
				return
			}
			if err := backoff.Wait(ctx); err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

// read yields events and moves r.After along, until the range ends or the reader breaks.
func (l Log) read(ctx context.Context, r *Range, yield func(*tasklog.Event, error) bool) error {
	if !r.Follow {
		// The leader says where the end is. A consumer may sit on a replica that is behind.
		last, err := l.lastSeq(ctx, r.Filter)
		if err != nil {
			return err
		}
		if r.Until == 0 || last < r.Until {
			r.Until = last
		}
		if r.After >= r.Until {
			return nil
		}
	}
	reader, err := l.Read(ctx, r.Filter, r.After)
	if err != nil {
		return err
	}
	defer reader.Close()
	for r.Follow || r.After < r.Until {
		entry, err := reader.Next()
		switch {
		case errors.Is(err, stream.ErrIdle) && r.Follow:
			continue
		case err != nil:
			return err
		case !r.Follow && entry.Seq > r.Until:
			return nil
		case entry.Partial:
			continue
		}
		if r.After = entry.Seq; entry.Event != nil && !yield(entry.Event, nil) {
			return nil
		}
	}
	return nil
}

// Entry is a message of the log, with the event that it completes.
type Entry struct {
	Seq    uint64
	Stored time.Time
	// Event is nil if the message is Partial, or belongs to no run.
	Event *tasklog.Event
	// Partial is true for a part of an event other than its last. A reader cannot resume from there.
	Partial bool
}

// Read delivers the entries after a sequence. Unlike [Log.Events], it fails rather than resumes.
func (l Log) Read(ctx context.Context, filter string, after uint64) (*stream.Reader[Entry], error) {
	var assembler Assembler
	return stream.ReadAs(ctx, l.JS, Stream, filter, after+1, func(msg stream.Message) Entry {
		e, err := assembler.Add(&msg)
		return Entry{msg.Seq, msg.Stored, e, e == nil && err == nil}
	})
}

func (l Log) lastSeq(ctx context.Context, filter string) (uint64, error) {
	if filter == "" {
		filter = All
	}
	msg, err := l.Last(ctx, filter)
	if errors.Is(err, stream.ErrNotFound) {
		return 0, nil
	}
	return msg.Seq, err
}
