package protocol

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// maxInFlight bounds the requests that one service works on at once, waiting watchers included.
const maxInFlight = 10_000

// Endpoint is a method with its handler.
type Endpoint struct {
	subject string
	handle  func(context.Context, []byte) ([]byte, error)
}

// Handle returns an endpoint for [Serve]. The handler is called concurrently.
func (m Method[Request, Reply]) Handle(handler func(context.Context, Request) (Reply, error)) Endpoint {
	handle := func(ctx context.Context, payload []byte) ([]byte, error) {
		request, unknown, err := decodeRequest[Request](payload)
		if err != nil {
			return nil, err
		}
		reply, err := handler(ctx, request)
		if err != nil && len(unknown) > 0 {
			return nil, fmt.Errorf("%w (the request has unknown fields: %q)", err, unknown)
		}
		if err != nil {
			return nil, err
		}
		data, err := codec.Marshal(reply)
		return withUnknownFields(data, unknown), err
	}
	return Endpoint{subject: string(m), handle: handle}
}

// Serve answers on the endpoints as a micro service, until ctx ends or stop is called. stop waits for
// the handlers to return. Services with the same endpoints share the requests.
func Serve(ctx context.Context, nc *nats.Conn, name string, endpoints ...Endpoint) (stop func(), err error) {
	service, err := micro.AddService(nc, micro.Config{Name: name, Version: "1.0.0"})
	if err != nil {
		return nil, fmt.Errorf("start service %s: %w", name, err)
	}
	d := newDispatcher(ctx, nc)
	stop = d.stopFunc(service.Stop)
	for _, endpoint := range endpoints {
		handler := micro.HandlerFunc(func(request micro.Request) {
			d.dispatch(endpoint, &nats.Msg{Reply: request.Reply(), Header: nats.Header(request.Headers()), Data: request.Data()})
		})
		lastToken := endpoint.subject[strings.LastIndex(endpoint.subject, ".")+1:]
		if err := service.AddEndpoint(lastToken, handler, micro.WithEndpointSubject(endpoint.subject)); err != nil {
			stop()
			return nil, fmt.Errorf("serve %s: %w", endpoint.subject, err)
		}
	}
	return stop, nil
}

// serveEndpoint is like [Serve] for one endpoint, without micro's discovery and the permissions that
// it needs. Every listener gets each request.
func serveEndpoint(ctx context.Context, nc *nats.Conn, endpoint Endpoint) (stop func(), err error) {
	d := newDispatcher(ctx, nc)
	sub, err := nc.Subscribe(endpoint.subject, func(msg *nats.Msg) { d.dispatch(endpoint, msg) })
	if err != nil {
		d.cancel()
		return nil, fmt.Errorf("serve %s: %w", endpoint.subject, err)
	}
	return d.stopFunc(sub.Unsubscribe), nil
}

// dispatcher gives each request a goroutine, because a handler may wait.
type dispatcher struct {
	ctx    context.Context
	cancel context.CancelFunc
	nc     *nats.Conn
	// slots holds one element for each request in flight.
	slots chan struct{}
	// handlers is read-locked by each handler, so that a stop can wait for them all.
	handlers sync.RWMutex
}

func newDispatcher(ctx context.Context, nc *nats.Conn) *dispatcher {
	ctx, cancel := context.WithCancel(ctx)
	return &dispatcher{ctx: ctx, cancel: cancel, nc: nc, slots: make(chan struct{}, maxInFlight)}
}

// stopFunc returns a function that unsubscribes, cancels the handlers and waits for them. It also arranges
// for that function to run when the dispatcher's context ends.
func (d *dispatcher) stopFunc(unsubscribe func() error) (stop func()) {
	stop = sync.OnceFunc(func() {
		_ = unsubscribe() // It fails only if the connection is closed.
		d.cancel()
		d.handlers.Lock()
		defer d.handlers.Unlock()
	})
	context.AfterFunc(d.ctx, stop)
	return stop
}

// IsSafeInbox reports whether services reply to a subject. A service may publish where a requester may not,
// so it must not be made to write to a stream or to call the server's API by way of a reply.
func IsSafeInbox(inbox string) bool {
	return inbox != "" && !strings.HasPrefix(inbox, "$") && !strings.HasPrefix(inbox, "tasklog.")
}

// dispatch starts to answer a request, and does not block. It ignores a request with an unsafe reply subject.
func (d *dispatcher) dispatch(endpoint Endpoint, request *nats.Msg) {
	inbox := request.Reply
	if !IsSafeInbox(inbox) {
		return
	}
	select {
	case d.slots <- struct{}{}:
	default:
		d.sendError(inbox, ErrUnavailable.Withf("the service is at its limit of %d requests at once", maxInFlight))
		return
	}
	go func() {
		d.handlers.RLock()
		defer d.handlers.RUnlock()
		defer func() { <-d.slots }()
		d.answer(endpoint, request)
	}()
}

// answer calls the endpoint's handler, and sends its reply or its error.
func (d *dispatcher) answer(endpoint Endpoint, request *nats.Msg) {
	inbox := request.Reply
	if request.Header.Get(headerWorking) != "" {
		timer := time.AfterFunc(workingAfter, func() { d.sendWorking(inbox) })
		defer timer.Stop()
	}
	var data []byte
	err := d.ctx.Err()
	if err == nil {
		data, err = endpoint.handle(d.ctx, request.Data)
	}
	switch {
	case err == nil:
		d.send(inbox, nats.Header{headerRevision: {strconv.Itoa(currentRevision)}}, data)
	case d.ctx.Err() != nil:
		d.sendError(inbox, ErrUnavailable.Withf("the service is stopping"))
	default:
		d.sendError(inbox, err)
	}
}

// sendWorking tells a caller that its request is being worked on. If that fails, the caller sends it again.
func (d *dispatcher) sendWorking(inbox string) {
	_ = d.nc.PublishMsg(&nats.Msg{Subject: inbox, Header: nats.Header{headerWorking: {"1"}}})
}

// sendError sends err as an [Error]. An error of another type becomes [ErrUnavailable] if it is transient,
// and [ErrFailed] otherwise.
func (d *dispatcher) sendError(inbox string, err error) {
	failure := Error{Code: ErrFailed.Code, Message: err.Error()}
	if known, ok := errors.AsType[*Error](err); ok {
		failure.Code = known.Code
	} else if stream.IsTransient(err) {
		failure.Code = ErrUnavailable.Code
	}
	header := nats.Header{}
	header.Set(micro.ErrorCodeHeader, strconv.Itoa(failure.Code))
	// The message is quoted and shortened, because a header cannot hold line breaks. The body has all of it.
	header.Set(micro.ErrorHeader, fmt.Sprintf("%+.200q", failure.Message))
	d.send(inbox, header, codec.MustMarshal(failure))
}

// send publishes a reply, in parts if it does not fit in one message.
func (d *dispatcher) send(inbox string, header nats.Header, data []byte) {
	parts := slices.Collect(slices.Chunk(data, stream.MaxData(d.nc)))
	for i, part := range parts {
		if len(parts) > 1 {
			header.Set(eventlog.HeaderPart, fmt.Sprintf("%d/%d", i+1, len(parts)))
		}
		if err := d.nc.PublishMsg(&nats.Msg{Subject: inbox, Header: header, Data: part}); err != nil {
			return // The caller times out, and may ask again.
		}
	}
}
