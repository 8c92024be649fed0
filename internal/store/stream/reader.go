package stream

import (
	"cmp"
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

// ErrStalled means that a consumer does not deliver a message that the stream's leader has.
var ErrStalled = errors.New("the consumer has stalled")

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
	nc  *nats.Conn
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
	drawing, release := WhileConnected(ctx, js.Conn())
	defer release()
	consumer, _, err := drawConsumer(drawing, js, stream, consumerConfig(filter, from), preferLeader(drawing, js, stream))
	if err != nil {
		return nil, err
	}
	return newReader(ctx, js, consumer, decode)
}

// newReader takes over a consumer, and deletes it in the end.
func newReader[T any](ctx context.Context, js jetstream.JetStream, consumer jetstream.Consumer, decode func(Message) T) (*Reader[T], error) {
	ctx, release := WhileConnected(ctx, js.Conn())
	info := consumer.CachedInfo()
	remove := func() {
		release()
		deleteConsumer(ctx, js, info)
	}
	p := pullFor(js.Conn())
	// The consumer's settings hold the server's limits on a pull.
	p.messages = min(p.messages, cmp.Or(info.Config.MaxRequestBatch, p.messages))
	p.bytes = min(p.bytes, cmp.Or(info.Config.MaxRequestMaxBytes, p.bytes))
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(p.messages, p.bytes), jetstream.PullHeartbeat(p.heartbeat))
	if err != nil {
		remove()
		return nil, fmt.Errorf("read %s: %w", info.Stream, err)
	}
	context.AfterFunc(ctx, messages.Stop)
	r := &Reader[T]{ctx: ctx, nc: js.Conn(), ahead: make(chan decoded[T], maxAhead), room: semaphore.NewWeighted(BatchBytes), close: remove}
	go func() {
		defer close(r.ahead)
		r.err = r.receive(messages, decode)
		noteFailure(ctx, js.Conn(), r.err)
	}()
	return r, nil
}

// noteFailure makes the next reader ask for less, if this one may have failed for a slow link.
func noteFailure(ctx context.Context, nc *nats.Conn, err error) {
	switch {
	case errors.Is(context.Cause(ctx), errDisconnected):
		capacityOf(nc).noteReadFailure(false)
	case errors.Is(err, jetstream.ErrNoHeartbeat):
		began := time.Now()
		slow := drain(ctx, nc) == nil && time.Since(began) > time.Second
		capacityOf(nc).noteReadFailure(slow)
	}
}

// drain returns once everything that the server had sent has arrived.
func drain(ctx context.Context, nc *nats.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return nc.FlushWithContext(ctx)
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

// NextInTransit is for after an [ErrIdle]. It returns the next message if that was on its way, as it
// can be for seconds on a slow link.
func (r *Reader[T]) NextInTransit() (none T, _ error) {
	if err := drain(r.ctx, r.nc); err != nil {
		return none, cmp.Or(context.Cause(r.ctx), err)
	}
	return r.NextWithin(100 * time.Millisecond)
}

// Close stops the reader and removes its consumer from the server.
func (r *Reader[T]) Close() { r.close() }
