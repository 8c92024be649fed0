// Package control keeps the few values that services agree on and that no rebuild may lose, such as
// which generation is serving. Every write is a compare-and-swap.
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

// Open returns the values of a JetStream account. It makes no request.
func Open(js jetstream.JetStream) Store { return Store{&stream.Handle{JS: js, Name: Stream}} }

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

// Get returns the value and its revision. A value that was never set is zero, at revision 0.
// One that cannot be decoded is zero too, so that it gets replaced.
func (k Key[T]) Get(ctx context.Context, s Store) (value T, revision uint64, err error) {
	msg, err := s.handle.Last(ctx, prefix+string(k))
	if errors.Is(err, stream.ErrNotFound) {
		return value, 0, nil
	} else if err != nil {
		return value, 0, err
	}
	var decoded T
	if codec.Unmarshal(msg.Data, &decoded) == nil {
		value = decoded
	}
	return value, msg.Seq, nil
}

// Swap sets the value if it is still at a revision, and returns the new one.
// Otherwise it fails with [stream.ErrConflict].
func (k Key[T]) Swap(ctx context.Context, s Store, value T, revision uint64) (uint64, error) {
	subject := prefix + string(k)
	written, err := s.put(ctx, subject, codec.MustMarshal(value), revision)
	if errors.Is(err, stream.ErrConflict) && revision == 0 && s.isDamaged(ctx, subject) {
		if err = s.remake(ctx); err == nil {
			written, err = s.put(ctx, subject, codec.MustMarshal(value), 0)
		}
	}
	if err != nil {
		return 0, fmt.Errorf("set %s: %w", string(k), err)
	}
	return written, nil
}

func (s Store) put(ctx context.Context, subject string, data []byte, revision uint64) (uint64, error) {
	msg := nats.NewMsg(subject)
	msg.Data = data
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(revision, 10))
	return stream.Commit(ctx, s.handle.JS, []*nats.Msg{msg})
}

// isDamaged reports whether the server holds a value that it cannot read. To [Key.Get], such a value
// looks like one that was never set. It is asked only after a write has met a value.
func (s Store) isDamaged(ctx context.Context, subject string) bool {
	_, err := s.handle.Last(ctx, subject)
	return errors.Is(err, stream.ErrNotFound)
}

// remake replaces the stream with one that holds its readable values. A damaged value cannot simply be
// overwritten: NATS 2.15.3 then tries for ever to remove it, and the stream hangs.
func (s Store) remake(ctx context.Context) error {
	info, err := s.handle.Info(ctx)
	if err != nil {
		return err
	}
	if replica.Wanted(info.Config) > 1 {
		return fmt.Errorf("%w: the leader's copy of %s is damaged, and is about to be replaced", stream.ErrConflict, Stream)
	}
	var values []stream.Message
	for seq := uint64(0); ; {
		if seq, err = s.handle.NextReadable(ctx, prefix+">", seq, info.State.LastSeq); err != nil {
			return err
		} else if seq == 0 {
			break
		}
		if msg, err := s.handle.At(ctx, seq); err == nil { // if not, it has just been overwritten
			values = append(values, msg)
		}
	}
	if err := s.handle.JS.DeleteStream(ctx, Stream); err != nil {
		return err
	}
	// No revision is used twice, so a writer that has read the old stream fails its guard.
	config := Config(1)
	config.FirstSeq = info.State.LastSeq + 1
	_, err = stream.Ensure(ctx, s.handle.JS, config)
	for _, msg := range values {
		if _, failure := s.put(ctx, msg.Subject, msg.Data, 0); !errors.Is(failure, stream.ErrConflict) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// WrittenAt returns when the server stored the value that has a revision.
func (s Store) WrittenAt(ctx context.Context, revision uint64) (time.Time, error) {
	msg, err := s.handle.At(ctx, revision)
	return msg.Stored, err
}
