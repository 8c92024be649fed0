package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

// IdleAfter is how long [Reader.Next] waits before it returns ErrIdle.
const IdleAfter = 5 * time.Second

// ErrIdle means that no message came for a while. The reader is still good.
var ErrIdle = errors.New("no new messages")

var errSkipped = errors.New("the consumer skipped a delivery")

// Message is a stored message.
type Message struct {
	Subject string
	Header  nats.Header
	Data    []byte
	Seq     uint64
	// Stored is when the server stored it. A sequence alone is not an identity, because a server
	// that cuts a damaged block issues its sequences again.
	Stored time.Time
}

// Reader delivers a stream's messages in order, each as a T.
//
// Unlike the client library's ordered consumer, it fails rather than resumes when the connection or
// the consumer is lost, so that its owner can first check that the stream is still the same.
type Reader[T any] struct {
	ctx context.Context
	// ahead holds the next few messages. It is closed after an error, which is then in err.
	ahead chan decoded[T]
	// room bounds the bytes of the large ones. The channel is bound enough for the rest.
	room  *semaphore.Weighted
	err   error
	close func()
}

const maxAhead = 256

type decoded[T any] struct {
	item T
	size int64
}

// Read starts at sequence from, on the subjects that match filter, or on all if it is empty.
func Read(ctx context.Context, js jetstream.JetStream, stream, filter string, from uint64) (*Reader[Message], error) {
	return ReadAs(ctx, js, stream, filter, from, func(msg Message) Message { return msg })
}

// ReadAs is like [Read], and delivers what decode makes of each message.
// That runs beside the reader's owner, so that a fold has its core to itself.
func ReadAs[T any](ctx context.Context, js jetstream.JetStream, stream, filter string, from uint64, decode func(Message) T) (*Reader[T], error) {
	ctx, release := WhileConnected(ctx, js.Conn())
	create, cancel := context.WithTimeout(ctx, IdleAfter)
	defer cancel()
	consumer, err := js.CreateConsumer(create, stream, jetstream.ConsumerConfig{
		FilterSubject: filter,
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:   max(from, 1),
		AckPolicy:     jetstream.AckNonePolicy,
		Replicas:      1,
		MemoryStorage: true,
		// A stream allows 1,000 consumers, so those of killed clients must not linger.
		InactiveThreshold: 3 * IdleAfter,
	})
	if err != nil {
		release()
		return nil, fmt.Errorf("read %s: %w", stream, err)
	}
	info := consumer.CachedInfo()
	remove := func() {
		release()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = js.DeleteConsumer(ctx, stream, info.Name) // failing that, it expires
	}
	// A stream delivers nothing while it commits a batch, so the buffer holds two of the largest.
	buffer := jetstream.PullMaxMessagesWithBytesLimit(2*PrivateMaxBatch, 4*BatchBytes)
	messages, err := consumer.Messages(buffer, jetstream.PullHeartbeat(heartbeat(js.Conn())))
	if err != nil {
		remove()
		return nil, fmt.Errorf("read %s: %w", stream, err)
	}
	context.AfterFunc(ctx, messages.Stop)
	r := &Reader[T]{ctx: ctx, ahead: make(chan decoded[T], maxAhead), room: semaphore.NewWeighted(BatchBytes), close: remove}
	go func() {
		defer close(r.ahead)
		r.err = r.receive(messages, decode)
	}()
	return r, nil
}

// heartbeat is how often a consumer shows that it is there. In a cluster, its server can go while the
// connection holds. The private daemon has no such hurry, and each beat wakes an idle machine.
func heartbeat(nc *nats.Conn) time.Duration {
	if nc.ConnectedServerName() == PrivateServer {
		return 2 * IdleAfter
	}
	return 2 * time.Second
}

func (r *Reader[T]) receive(messages jetstream.MessagesContext, decode func(Message) T) error {
	for delivered := uint64(1); ; delivered++ {
		msg, err := messages.Next()
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		if meta.Sequence.Consumer != delivered {
			return errSkipped
		}
		var size int64
		if len(msg.Data()) > BatchBytes/maxAhead {
			size = int64(min(len(msg.Data()), BatchBytes))
			if err := r.room.Acquire(r.ctx, size); err != nil {
				return err
			}
		}
		item := decode(Message{msg.Subject(), msg.Headers(), msg.Data(), meta.Sequence.Stream, meta.Timestamp})
		select {
		case r.ahead <- decoded[T]{item, size}:
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		}
	}
}

// Next returns the next message. After any error but ErrIdle, the reader is of no more use.
func (r *Reader[T]) Next() (T, error) { return r.NextWithin(IdleAfter) }

// NextWithin is Next with another wait, which must be positive. It is the way to tell whether more is
// coming: while a stream is being written, the server's count of pending messages is often a false 0.
func (r *Reader[T]) NextWithin(wait time.Duration) (none T, _ error) {
	var timeout <-chan time.Time
	if len(r.ahead) == 0 {
		timeout = time.After(wait)
	}
	select {
	case <-timeout:
		return none, ErrIdle
	case next, open := <-r.ahead:
		if r.ctx.Err() != nil {
			return none, context.Cause(r.ctx)
		} else if !open {
			return none, r.err
		}
		if next.size > 0 {
			r.room.Release(next.size)
		}
		return next.item, nil
	}
}

// Close stops the reader and removes its consumer from the server.
func (r *Reader[T]) Close() { r.close() }
