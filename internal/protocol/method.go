package protocol

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// attemptTimeout covers the longest that any handler waits before it answers.
	attemptTimeout = 12 * time.Second
	// retryFor is how long [Method.CallRetrying] keeps trying, which covers a restart or a failover.
	retryFor = 15 * time.Second

	// headerWorking, on a request, asks for an empty message with the same header if the reply
	// takes longer than workingAfter. If nothing at all arrives within resendAfter, the request is sent again.
	headerWorking = "Tasklog-Working"
	workingAfter  = 100 * time.Millisecond
	resendAfter   = 750 * time.Millisecond
)

// Method is a subject on which requests of one type get replies of another.
type Method[Request, Reply any] string

// CallRetrying is like [Method.CallHedged], but keeps trying for a while after [ErrUnavailable]. The request
// must be safe to repeat.
func (m Method[Request, Reply]) CallRetrying(ctx context.Context, nc *nats.Conn, request Request) (Reply, error) {
	var delay backoff.Delay
	began := time.Now()
	for {
		reply, err := m.CallHedged(ctx, nc, request)
		shouldRetry := errors.Is(err, ErrUnavailable) && time.Since(began) <= retryFor && !nc.IsClosed()
		if !shouldRetry {
			return reply, err
		}
		if err := delay.Wait(ctx); err != nil {
			return reply, err
		}
	}
}

// CallOnce sends the request exactly once. If nobody is listening, the error matches both [ErrUnavailable] and
// [nats.ErrNoResponders].
func (m Method[Request, Reply]) CallOnce(ctx context.Context, nc *nats.Conn, request Request) (Reply, error) {
	return m.call(ctx, nc, request, nil)
}

// CallHedged is like [Method.CallOnce], but sends the request again for as long as no service shows that it is
// working on it. That gets past a service that is paused or cut off. Several services may handle the request.
func (m Method[Request, Reply]) CallHedged(ctx context.Context, nc *nats.Conn, request Request) (Reply, error) {
	return m.call(ctx, nc, request, time.Tick(resendAfter))
}

// call encodes a request, makes one [exchange], and decodes the reply or the failure. resend may be nil.
func (m Method[Request, Reply]) call(ctx context.Context, nc *nats.Conn, request Request, resend <-chan time.Time) (Reply, error) {
	var reply Reply
	payload, err := codec.Marshal(request)
	if err != nil {
		return reply, ErrInvalid.Withf("encode the request: %v", err)
	}
	if inbox := nc.Opts.InboxPrefix; inbox != "" && !IsSafeInbox(inbox+".") {
		return reply, ErrInvalid.Withf("the connection's inbox prefix is %q, and services send no replies there", inbox)
	}
	header, data, err := exchange(ctx, nc, &nats.Msg{Subject: string(m), Data: payload}, resend)
	switch {
	case ctx.Err() != nil:
		return reply, context.Cause(ctx)
	case errors.Is(err, nats.ErrMaxPayload):
		return reply, ErrInvalid.Withf("the request is larger than the server's payload limit")
	case errors.Is(err, nats.ErrNoResponders):
		return reply, fmt.Errorf("%w on %s; is `tasklog serve` running? (%w)", ErrUnavailable, string(m), err)
	case err != nil:
		return reply, fmt.Errorf("%w on %s: %w", ErrUnavailable, string(m), stream.Explain(err))
	case header.Get(micro.ErrorCodeHeader) != "":
		failure := *ErrFailed
		_ = codec.Unmarshal(data, &failure) // If the body cannot be read, the error stays ErrFailed.
		return reply, &failure
	}
	if err := checkRevision(request, header); err != nil {
		return reply, err
	}
	if err := codec.Unmarshal(data, &reply); err != nil {
		return reply, fmt.Errorf("decode the reply on %s: %w", string(m), err)
	}
	return reply, nil
}
