package protocol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// attemptTimeout covers the longest that any handler waits before it answers.
	attemptTimeout = 12 * time.Second
	// retryFor is how long Call rides out a restart or a failover.
	retryFor = 15 * time.Second

	// headerWorking, on a request, asks for an empty message with the same header if the reply
	// takes longer than workingAfter. A request that has met silence for resendAfter is sent again.
	headerWorking = "Tasklog-Working"
	workingAfter  = 100 * time.Millisecond
	resendAfter   = 750 * time.Millisecond
)

// Method is a subject on which requests of one type get replies of another.
type Method[Request, Reply any] string

// CallRetrying asks until a service answers, so it is for requests that are safe to repeat.
func (m Method[Request, Reply]) CallRetrying(ctx context.Context, nc *nats.Conn, request Request) (Reply, error) {
	var delay backoff.Delay
	for start := time.Now(); ; {
		reply, err := m.CallHedged(ctx, nc, request)
		if !errors.Is(err, ErrUnavailable) || time.Since(start) > retryFor || nc.IsClosed() {
			return reply, err
		}
		if err := delay.Wait(ctx); err != nil {
			return reply, err
		}
	}
}

// CallOnce asks one time. If nobody is listening, the error matches both [ErrUnavailable] and
// [nats.ErrNoResponders].
func (m Method[Request, Reply]) CallOnce(ctx context.Context, nc *nats.Conn, request Request) (Reply, error) {
	return m.ask(ctx, nc, request, nil)
}

// CallHedged is like Once, but gets past a service that is silent, so several may receive the request.
func (m Method[Request, Reply]) CallHedged(ctx context.Context, nc *nats.Conn, request Request) (Reply, error) {
	return m.ask(ctx, nc, request, time.Tick(resendAfter))
}

func (m Method[Request, Reply]) ask(ctx context.Context, nc *nats.Conn, request Request, resend <-chan time.Time) (Reply, error) {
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
		_ = codec.Unmarshal(data, &failure) // a body that cannot be read leaves the general error
		return reply, &failure
	}
	if err := codec.Unmarshal(data, &reply); err != nil {
		return reply, fmt.Errorf("decode the reply on %s: %w", string(m), err)
	}
	return reply, nil
}

// exchange sends a request, and again on each tick of resend until something is heard. Each copy has
// an inbox of its own, and only the one that is heard from first counts.
func exchange(ctx context.Context, nc *nats.Conn, request *nats.Msg, resend <-chan time.Time) (nats.Header, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	ctx, release := stream.WhileConnected(ctx, nc)
	defer release()

	inbox := nc.NewInbox()
	replies := make(chan *nats.Msg)
	sub, err := nc.Subscribe(inbox+".*", func(msg *nats.Msg) {
		select {
		case replies <- msg:
		case <-ctx.Done():
		}
	})
	if err != nil {
		return nil, nil, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // it fails only if the connection is gone
	if resend != nil {
		request.Header = nats.Header{headerWorking: {"1"}}
	}
	copies := 0
	send := func() error {
		copies++
		request.Reply = inbox + "." + strconv.Itoa(copies)
		return nc.PublishMsg(request)
	}
	var heard string
	var data []byte
	err = send()
	for want := 1; err == nil; {
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-resend:
			err = send()
		case msg := <-replies:
			heard, resend = cmp.Or(heard, msg.Subject), nil
			switch i, n := eventlog.ParsePart(msg.Header); {
			case msg.Subject != heard, msg.Header.Get(headerWorking) != "":
			case len(msg.Data) == 0 && msg.Header.Get("Status") == "503":
				err = nats.ErrNoResponders
			case i != want:
				err = fmt.Errorf("got part %d of the reply in place of part %d", i, want)
			case n == 1:
				return msg.Header, msg.Data, nil
			case i == n:
				return msg.Header, append(data, msg.Data...), nil
			default:
				data, want = append(data, msg.Data...), want+1
			}
		}
	}
	return nil, nil, err
}
