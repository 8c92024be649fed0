// Package control keeps the few values that services agree on and that no rebuild may lose, such as
// which generation is serving.
//
// Each value has a typed [Key]. Every write is a compare-and-swap on the value's revision. A value that is
// damaged reads as one that was never set, and can be set again.
package control

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/replica"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Stream is the name of the stream that holds the values.
const Stream = "TASKLOG_CONTROL"

const prefix = "tasklog.control."

// Store is the set of values. It is safe for concurrent use.
type Store struct{ handle *stream.Handle }

// Open returns the store of a JetStream account. It makes no request.
func Open(js jetstream.JetStream) Store { return Store{handle: &stream.Handle{JS: js, Name: Stream}} }

// Config returns the settings of the stream.
func Config(replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:              Stream,
		Description:       "tasklog: the serving generation, the projector's lease, positions of notices",
		Subjects:          []string{prefix + ">"},
		MaxMsgsPerSubject: 1,
		Replicas:          replicas,
		Duplicates:        100 * time.Millisecond,
	}
}

// Ensure creates the stream if it is missing.
func (s Store) Ensure(ctx context.Context, replicas int) error {
	_, err := stream.Ensure(ctx, s.handle.JS, Config(replicas))
	return err
}

// Key names a value of type T.
type Key[T any] string

// Get returns the value and its revision. A value that was never set is zero, at revision 0. A value that
// cannot be decoded is zero too, but has its revision, so that the caller can replace it.
func (k Key[T]) Get(ctx context.Context, s Store) (value T, revision uint64, err error) {
	var zero T
	msg, err := s.handle.Last(ctx, prefix+string(k))
	if errors.Is(err, stream.ErrNotFound) {
		return zero, 0, nil
	}
	if err != nil {
		return zero, 0, err
	}
	if codec.Unmarshal(msg.Data, &value) != nil {
		return zero, msg.Seq, nil
	}
	return value, msg.Seq, nil
}

// Swap sets the value if it is still at revision, and returns its new revision. Otherwise it fails with
// [stream.ErrConflict].
func (k Key[T]) Swap(ctx context.Context, s Store, value T, revision uint64) (uint64, error) {
	subject := prefix + string(k)
	data := codec.MustMarshal(value)
	newRevision, err := s.put(ctx, subject, data, revision)
	existsUnexpectedly := revision == 0 && errors.Is(err, stream.ErrConflict)
	if existsUnexpectedly && s.isUnreadable(ctx, subject) {
		err = s.recreate(ctx)
		if err == nil {
			newRevision, err = s.put(ctx, subject, data, 0)
		}
	}
	if err != nil {
		return 0, fmt.Errorf("set %s: %w", string(k), err)
	}
	return newRevision, nil
}

// put stores data if the latest message on subject has the sequence revision.
func (s Store) put(ctx context.Context, subject string, data []byte, revision uint64) (uint64, error) {
	msg := nats.NewMsg(subject)
	msg.Data = data
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(revision, 10))
	return stream.Commit(ctx, s.handle.JS, []*nats.Msg{msg})
}

// isUnreadable reports whether the server cannot read a value that a failed write has shown to exist.
// To [Key.Get], such a value looks like one that was never set.
func (s Store) isUnreadable(ctx context.Context, subject string) bool {
	_, err := s.handle.Last(ctx, subject)
	return errors.Is(err, stream.ErrNotFound)
}

// recreate replaces the stream with one that holds its readable values. A damaged value cannot simply be
// overwritten: NATS 2.15.3 then tries for ever to remove it, and the stream hangs.
func (s Store) recreate(ctx context.Context) error {
	info, err := s.handle.Info(ctx)
	if err != nil {
		return err
	}
	if replica.WantedReplicas(info.Config) > 1 {
		return fmt.Errorf("%w: the leader's copy of %s is damaged, and is about to be replaced", stream.ErrConflict, Stream)
	}
	values, err := s.readableValues(ctx, info.State.LastSeq)
	if err != nil {
		return err
	}
	if err := s.handle.JS.DeleteStream(ctx, Stream); err != nil {
		return err
	}
	// No revision is used twice, so a writer that has read the old stream fails its guard.
	config := Config(1)
	config.FirstSeq = info.State.LastSeq + 1
	_, err = stream.Ensure(ctx, s.handle.JS, config)
	for _, msg := range values {
		_, putErr := s.put(ctx, msg.Subject, msg.Data, 0)
		// After a conflict, the subject holds a newer value from another writer.
		if !errors.Is(putErr, stream.ErrConflict) {
			err = errors.Join(err, putErr)
		}
	}
	return err
}

// readableValues returns the messages up to the sequence until that the server can read.
func (s Store) readableValues(ctx context.Context, until uint64) ([]stream.Message, error) {
	var values []stream.Message
	var reached uint64
	for {
		seq, err := s.handle.NextReadable(ctx, prefix+">", reached, until)
		if err != nil {
			return nil, err
		}
		if seq == 0 {
			return values, nil
		}
		reached = seq
		// The get fails if the value has just been overwritten.
		if msg, err := s.handle.At(ctx, seq); err == nil {
			values = append(values, msg)
		}
	}
}

// WrittenAt returns when the server stored the value that has a revision.
func (s Store) WrittenAt(ctx context.Context, revision uint64) (time.Time, error) {
	msg, err := s.handle.At(ctx, revision)
	return msg.Stored, err
}
