package stream

import (
	"cmp"
	"context"
	"crypto/rand"
	"math"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

// commitTimeout is how long a commit may take. An oversize batch gets as long again for each
// [Limits.Bytes] that it holds.
const commitTimeout = 10 * time.Second

// Commit stores all of msgs or none, in consecutive sequences, and returns the last of those sequences.
// After [ErrConflict], nothing was stored. After any other error, the caller must read the stream to find out.
//
// Atomicity has one exception. A standalone server that meets a storage limit or a full disk in the middle
// of a batch keeps the messages before that point. Readers must recognize such a torn batch.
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

	flow := flowControl(len(msgs), size, limits)
	began := time.Now()
	last, err = publish(ctx, js, msgs, flow)
	if hasCode(err, codeBatchIncomplete) {
		// Nothing was stored. The server gives its reason only in an answer to the message that it
		// refused, so the second attempt asks for that answer.
		flow.AckFirst = true
		last, err = publish(ctx, js, msgs, flow)
	}

	refused := isAPIError(err)
	if !refused {
		capacityOf(js.Conn()).recordCommit(size, time.Since(began), err == nil)
	}
	switch {
	case err == nil:
		if len(msgs) > DefaultMaxBatch/2 {
			capacityOf(js.Conn()).askLimit.Do(func() { learnMaxMessages(ctx, js, msgs[0].Subject) })
		}
		return last, nil
	case hasCode(err, codeBatchTooLarge):
		serverLimit := int(trailingNumber(err))
		capacityOf(js.Conn()).setMaxMessages(cmp.Or(serverLimit, len(msgs)/2))
	case !refused && ctx.Err() != nil:
		return 0, context.Cause(ctx)
	}
	return 0, Explain(err)
}

// learnMaxMessages finds out whether the server takes larger batches than the default. It sends, on the subject
// of a stream, a message whose number in its batch is too high for any limit. A server never stores such a
// message, and a recent one names its limit in the refusal.
func learnMaxMessages(ctx context.Context, js jetstream.JetStream, subject string) {
	probe := nats.NewMsg(subject)
	probe.Header.Set(jetstreamext.BatchIDHeader, rand.Text())
	probe.Header.Set(jetstreamext.BatchSeqHeader, strconv.Itoa(math.MaxInt32))
	_, err := js.PublishMsg(ctx, probe)
	if limit := trailingNumber(err); hasCode(err, codeBatchTooLarge) && limit > 0 {
		capacityOf(js.Conn()).setMaxMessages(int(limit))
	}
}

// flowControl says which messages of a batch wait for an acknowledgement, given their count and total size.
// Normally only the last does, so that the others travel while the server prepares the batch.
func flowControl(count, size int, limits Limits) jetstreamext.BatchFlowControl {
	flow := jetstreamext.BatchFlowControl{AckTimeout: commitTimeout}
	if size > 2*limits.Bytes {
		// A batch that the caller could not split goes at the pace of the link, so that the
		// connection's pings get through in between.
		flow.AckEvery = max(count*limits.Bytes/size, 1)
	}
	return flow
}

// publish makes one attempt to store msgs, and returns the client library's error unchanged.
func publish(ctx context.Context, js jetstream.JetStream, msgs []*nats.Msg, flow jetstreamext.BatchFlowControl) (last uint64, err error) {
	// The server stages a batch on disk, at about 5 ms whatever its size, so a single message is not sent as one.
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
// timeout for a reply that cannot come. If the connection is down already, the context has ended.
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
