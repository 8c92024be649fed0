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

// IdleAfter is how long [Reader.Next] waits before it returns [ErrIdle]. It is also the timeout of a
// single request to JetStream.
const IdleAfter = 5 * time.Second

const (
	// maxBuffered is how many decoded messages a reader keeps ready for its caller.
	maxBuffered = 256
	// largeMessage is the size above which a buffered message counts against the reader's byte budget.
	// A full buffer of smaller ones takes no more than BatchBytes.
	largeMessage = BatchBytes / maxBuffered
)

var (
	// ErrIdle means that no message came for a while. The reader can still be used.
	ErrIdle = errors.New("no new messages")
	// ErrStalled means that a consumer does not deliver a message that the stream's leader has.
	ErrStalled = errors.New("the consumer has stalled")

	// errSkipped means that a message was lost between the consumer and the client.
	errSkipped = errors.New("the consumer skipped a delivery")
)

// Message is a stored message.
type Message struct {
	Subject string
	Header  nats.Header
	Data    []byte
	Seq     uint64
	// Stored is when the server stored the message. A sequence alone is not an identity, because a
	// server that truncates a damaged block issues its sequences again.
	Stored time.Time
}

// Reader delivers a stream's messages in order, each as a T. It must be closed.
//
// Unlike the client library's ordered consumer, it fails rather than resumes when the connection or
// the consumer is lost, so that its caller can first check that the stream is still the same.
type Reader[T any] struct {
	// ctx ends when the connection breaks or the reader is closed.
	ctx context.Context
	nc  *nats.Conn
	// buffer holds the next few messages. It is closed when receiving fails.
	buffer chan buffered[T]
	// err says why receiving failed. It may be read only after buffer has been closed.
	err error
	// byteBudget bounds the total size of the large messages in buffer.
	byteBudget *semaphore.Weighted
	// cleanup ends ctx and deletes the consumer.
	cleanup func()
}

// buffered is a decoded message that waits for the reader's caller.
type buffered[T any] struct {
	item T
	// reserved is how much of the byte budget the message holds.
	reserved int64
}

// Read returns a reader that starts at sequence from. It reads the subjects that match filter, or all
// subjects if filter is empty.
func Read(ctx context.Context, js jetstream.JetStream, stream, filter string, from uint64) (*Reader[Message], error) {
	return ReadAs(ctx, js, stream, filter, from, func(msg Message) Message { return msg })
}

// ReadAs is like [Read], but delivers what decode makes of each message. It calls decode in order on a
// goroutine of the reader, so that decoding runs in parallel with the caller's work.
func ReadAs[T any](ctx context.Context, js jetstream.JetStream, stream, filter string, from uint64, decode func(Message) T) (*Reader[T], error) {
	setupCtx, release := WhileConnected(ctx, js.Conn())
	defer release()
	// A consumer on another server than the preferred one is better than none.
	consumer, _, err := createConsumerOn(setupCtx, js, stream, consumerConfig(filter, from), preferLeader(setupCtx, js, stream))
	if err != nil {
		return nil, err
	}
	return newReader(ctx, js, consumer, decode)
}

// newReader starts to receive from a consumer. It owns the consumer from then on, and deletes it even if it fails.
func newReader[T any](ctx context.Context, js jetstream.JetStream, consumer jetstream.Consumer, decode func(Message) T) (*Reader[T], error) {
	ctx, release := WhileConnected(ctx, js.Conn())
	info := consumer.CachedInfo()
	cleanup := func() {
		release()
		deleteConsumer(ctx, js, info)
	}
	if err := awaitRoute(ctx, js, info); err != nil {
		cleanup()
		return nil, fmt.Errorf("read %s: %w", info.Stream, Explain(err))
	}

	pull := pullOptionsFor(js.Conn(), info)
	// The consumer's settings hold the server's limits on a pull request, if it has any.
	maxMessages := min(pull.messages, cmp.Or(info.Config.MaxRequestBatch, pull.messages))
	maxBytes := min(pull.bytes, cmp.Or(info.Config.MaxRequestMaxBytes, pull.bytes))
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(maxMessages, maxBytes), jetstream.PullHeartbeat(pull.heartbeat))
	if err != nil {
		cleanup()
		return nil, fmt.Errorf("read %s: %w", info.Stream, err)
	}
	context.AfterFunc(ctx, messages.Stop)

	reader := &Reader[T]{
		ctx:        ctx,
		nc:         js.Conn(),
		buffer:     make(chan buffered[T], maxBuffered),
		byteBudget: semaphore.NewWeighted(BatchBytes),
		cleanup:    cleanup,
	}
	go func() {
		defer close(reader.buffer)
		reader.err = reader.receive(messages, decode)
		throttleAfterFailure(ctx, js.Conn(), reader.err)
	}()
	return reader, nil
}

// receive decodes messages into the buffer until it fails. It never returns nil.
func (r *Reader[T]) receive(messages jetstream.MessagesContext, decode func(Message) T) error {
	var deliveries uint64
	for {
		msg, err := messages.Next()
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		deliveries++
		if meta.Sequence.Consumer != deliveries {
			return errSkipped
		}

		var reserved int64
		if len(msg.Data()) > largeMessage {
			reserved = int64(min(len(msg.Data()), BatchBytes))
			if err := r.byteBudget.Acquire(r.ctx, reserved); err != nil {
				return err
			}
		}
		item := decode(Message{
			Subject: msg.Subject(),
			Header:  msg.Headers(),
			Data:    msg.Data(),
			Seq:     meta.Sequence.Stream,
			Stored:  meta.Timestamp,
		})
		select {
		case r.buffer <- buffered[T]{item: item, reserved: reserved}:
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		}
	}
}

// throttleAfterFailure makes the connection's next readers ask for less at a time, if a slow link may be
// why a reader failed. Pings and heartbeats queue behind the messages that were asked for.
func throttleAfterFailure(ctx context.Context, nc *nats.Conn, err error) {
	switch {
	case errors.Is(context.Cause(ctx), errDisconnected):
		capacityOf(nc).recordReadFailure()
	case errors.Is(err, jetstream.ErrNoHeartbeat):
		began := time.Now()
		flushErr := awaitInTransit(ctx, nc)
		linkIsSlow := flushErr == nil && time.Since(began) > time.Second
		capacityOf(nc).recordReadFailure()
		if linkIsSlow {
			capacityOf(nc).recordSlowLink()
		}
	}
}

// awaitInTransit returns once everything that the server had sent on the connection has arrived.
func awaitInTransit(ctx context.Context, nc *nats.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return nc.FlushWithContext(ctx)
}

// Next returns the next message, or [ErrIdle] if none comes within [IdleAfter]. After any other error,
// the reader can only be closed.
func (r *Reader[T]) Next() (T, error) { return r.NextWithin(IdleAfter) }

// NextWithin is like [Reader.Next] with another timeout, which must be positive.
//
// A short timeout is the way to find out whether more is coming. The server's count of pending messages
// is no help, because it is often a false 0 while the stream is being written.
func (r *Reader[T]) NextWithin(wait time.Duration) (T, error) {
	var zero T
	// A message that is ready costs no timer.
	var timeout <-chan time.Time
	if len(r.buffer) == 0 {
		timeout = time.After(wait)
	}
	select {
	case <-timeout:
		return zero, ErrIdle
	case next, open := <-r.buffer:
		if r.ctx.Err() != nil {
			return zero, context.Cause(r.ctx)
		}
		if !open {
			return zero, r.err
		}
		if next.reserved > 0 {
			r.byteBudget.Release(next.reserved)
		}
		return next.item, nil
	}
}

// NextInTransit returns the next message if the server has sent it already, and [ErrIdle] otherwise.
// It confirms an earlier ErrIdle, because on a slow link a message can be on its way for seconds.
func (r *Reader[T]) NextInTransit() (T, error) {
	if err := awaitInTransit(r.ctx, r.nc); err != nil {
		var zero T
		return zero, cmp.Or(context.Cause(r.ctx), err)
	}
	return r.NextWithin(100 * time.Millisecond)
}

// Close stops the reader and removes its consumer from the server.
func (r *Reader[T]) Close() { r.cleanup() }
