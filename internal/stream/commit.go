// Package stream holds the two ways in which tasklog uses a JetStream stream: an atomic, guarded
// write, and an ordered read.
package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

const commitTimeout = 10 * time.Second

// ErrConflict means that the guard of a write did not hold, and nothing was stored.
var ErrConflict = errors.New("another writer came first")

// errDisconnected is the cause with which [WhileConnected] ends a context.
var errDisconnected = errors.New("lost the connection to NATS")

// Commit stores all of msgs or none, in consecutive sequences, and returns the last of those.
// After an error other than ErrConflict it is unknown which, so the caller must read to find out.
func Commit(ctx context.Context, js jetstream.JetStream, msgs []*nats.Msg) (last uint64, err error) {
	size := 0
	for _, msg := range msgs {
		size += len(msg.Data)
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout+time.Duration(size>>20)*time.Second)
	defer cancel()
	ctx, release := WhileConnected(ctx, js.Conn())
	defer release()

	// The server stages a batch on disk, at about 5 ms whatever its size, so one message goes alone.
	if len(msgs) == 1 {
		ack, err := js.PublishMsg(ctx, msgs[0])
		if err != nil {
			return 0, commitError(ctx, err)
		}
		return ack.Sequence, nil
	}
	// Without a wait for the first message's answer, the rest travel while the server makes room for them.
	ack, err := jetstreamext.PublishMsgBatch(ctx, js, msgs, jetstreamext.BatchFlowControl{AckTimeout: commitTimeout})
	if err != nil {
		return 0, commitError(ctx, err)
	}
	return ack.Sequence, nil
}

func commitError(ctx context.Context, err error) error {
	// The second code is sent while a guarded write is still being replicated.
	const wrongLastSequence, wrongLastSequenceInFlight = 10071, 10164
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok &&
		(refusal.ErrorCode == wrongLastSequence || refusal.ErrorCode == wrongLastSequenceInFlight) {
		return fmt.Errorf("%w: %w", ErrConflict, err)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return Explain(err)
}

// Explain replaces the client library's error for a write while it reconnects, which speaks of a buffer.
func Explain(err error) error {
	if errors.Is(err, nats.ErrReconnectBufExceeded) {
		return errDisconnected
	}
	return err
}

// WhileConnected returns a context that ends when the connection breaks, so that nobody waits out a
// time-out for a reply that cannot come.
func WhileConnected(ctx context.Context, nc *nats.Conn) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	changes := nc.StatusChanged(nats.RECONNECTING, nats.DISCONNECTED, nats.CLOSED)
	if !nc.IsConnected() {
		cancel(errDisconnected)
	}
	go func() {
		select {
		case <-changes:
			cancel(errDisconnected)
		case <-ctx.Done():
		}
		nc.RemoveStatusListener(changes)
	}()
	return ctx, func() { cancel(context.Canceled) }
}

// Backoff spaces out the attempts of a loop that retries. The zero Backoff is ready to use.
type Backoff struct{ next time.Duration }

// Wait sleeps a little longer than last time, up to a second. It returns an error if ctx ends first.
func (b *Backoff) Wait(ctx context.Context) error {
	b.next = min(max(2*b.next, 5*time.Millisecond), time.Second)
	select {
	case <-time.After(b.next):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
