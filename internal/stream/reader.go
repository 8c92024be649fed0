package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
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

// Reader delivers a stream's messages in order.
//
// Unlike the client library's ordered consumer, it fails rather than resumes when the connection or
// the consumer is lost, so that its owner can first check that the stream is still the same.
type Reader struct {
	ctx       context.Context
	messages  jetstream.MessagesContext
	delivered uint64
	close     func()
}

// Read starts at sequence from, on the subjects that match filter, or on all if it is empty.
func Read(ctx context.Context, js jetstream.JetStream, stream, filter string, from uint64) (*Reader, error) {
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
	// A stream delivers nothing while it commits a batch, so the buffer must outlast one.
	buffer := jetstream.PullMaxMessagesWithBytesLimit(3*PrivateMaxBatch, 4*BatchBytes)
	messages, err := consumer.Messages(buffer, jetstream.PullHeartbeat(2*time.Second))
	if err != nil {
		remove()
		return nil, fmt.Errorf("read %s: %w", stream, err)
	}
	context.AfterFunc(ctx, messages.Stop)
	return &Reader{ctx: ctx, messages: messages, close: remove}, nil
}

// Next returns the next message. After any error but ErrIdle, the reader is of no more use.
func (r *Reader) Next() (Message, error) { return r.NextWithin(IdleAfter) }

// NextWithin is Next with another wait, which must be positive. It is the way to tell whether more is
// coming: while a stream is being written, the server's count of pending messages is often a false 0.
func (r *Reader) NextWithin(wait time.Duration) (Message, error) {
	msg, err := r.messages.Next(jetstream.NextMaxWait(wait))
	switch {
	case r.ctx.Err() != nil:
		return Message{}, context.Cause(r.ctx)
	case errors.Is(err, nats.ErrTimeout):
		return Message{}, ErrIdle
	case err != nil:
		return Message{}, err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return Message{}, err
	}
	if r.delivered++; meta.Sequence.Consumer != r.delivered {
		return Message{}, errSkipped
	}
	return Message{msg.Subject(), msg.Headers(), msg.Data(), meta.Sequence.Stream, meta.Timestamp}, nil
}

// Close stops the reader and removes its consumer from the server.
func (r *Reader) Close() { r.close() }
