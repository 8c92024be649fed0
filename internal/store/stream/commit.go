// Package stream holds the two ways in which tasklog uses a JetStream stream: an atomic, guarded
// write, and an ordered read.
package stream

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

const commitTimeout = 10 * time.Second

// Commit stores all of msgs or none, in consecutive sequences, and returns the last of those.
// After an error other than ErrConflict it is unknown which, so the caller must read to find out.
//
// There is one exception. A server that stands alone and meets a storage limit or a full disk in the
// middle of a batch keeps the messages before that point. Readers must tell such a start from a whole.
func Commit(ctx context.Context, js jetstream.JetStream, msgs []*nats.Msg) (last uint64, err error) {
	size := 0
	for _, msg := range msgs {
		size += msg.Size()
	}
	limits := LimitsOf(js.Conn())
	ctx, cancel := context.WithTimeout(ctx, commitTimeout+time.Duration(size/limits.Bytes)*commitTimeout)
	defer cancel()
	ctx, release := WhileConnected(ctx, js.Conn())
	defer release()

	// Without a wait for the first message's answer, the rest travel while the server makes room for them.
	flow := jetstreamext.BatchFlowControl{AckTimeout: commitTimeout}
	if size > 2*limits.Bytes {
		// What could not be cut goes at the pace of the link, so that pings get through in between.
		flow.AckEvery = max(len(msgs)*limits.Bytes/size, 1)
	}
	began := time.Now()
	last, err = publish(ctx, js, msgs, flow)
	if hasCode(err, codeBatchIncomplete) {
		// Nothing was stored. The server gives its reason only in an answer to the message that it refused.
		flow.AckFirst = true
		last, err = publish(ctx, js, msgs, flow)
	}

	_, refused := errors.AsType[*jetstream.APIError](err)
	if !refused {
		capacityOf(js.Conn()).noteCommit(size, time.Since(began), err == nil)
	}
	switch {
	case err == nil:
		return last, nil
	case hasCode(err, codeBatchTooLarge):
		capacityOf(js.Conn()).noteTooMany(cmp.Or(int(statedNumber(err)), len(msgs)/2))
	case !refused && ctx.Err() != nil:
		return 0, context.Cause(ctx)
	}
	return 0, Explain(err)
}

func publish(ctx context.Context, js jetstream.JetStream, msgs []*nats.Msg, flow jetstreamext.BatchFlowControl) (last uint64, err error) {
	// The server stages a batch on disk, at about 5 ms whatever its size, so one message goes alone.
	if len(msgs) == 1 {
		ack, err := js.PublishMsg(ctx, msgs[0])
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	}
	ack, err := jetstreamext.PublishMsgBatch(ctx, js, msgs, flow)
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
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
