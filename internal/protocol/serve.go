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
	return Endpoint{string(m), func(ctx context.Context, payload []byte) ([]byte, error) {
		var request Request
		if len(payload) > 0 {
			if err := codec.Unmarshal(payload, &request); err != nil {
				return nil, ErrInvalid.Withf("the request is not valid: %v", err)
			}
		}
		reply, err := handler(ctx, request)
		if err != nil {
			return nil, err
		}
		return codec.Marshal(reply)
	}}
}

// Serve answers on the endpoints as a micro service, until ctx ends or stop is called, which also
// waits for the handlers. Services with the same endpoints share the requests.
func Serve(ctx context.Context, nc *nats.Conn, name string, endpoints ...Endpoint) (stop func(), err error) {
	service, err := micro.AddService(nc, micro.Config{Name: name, Version: "1.0.0"})
	if err != nil {
		return nil, fmt.Errorf("start service %s: %w", name, err)
	}
	d := newDispatcher(ctx, nc)
	stop = d.stopWith(service.Stop)
	for _, endpoint := range endpoints {
		handler := micro.HandlerFunc(func(request micro.Request) {
			d.dispatch(endpoint, &nats.Msg{Reply: request.Reply(), Header: nats.Header(request.Headers()), Data: request.Data()})
		})
		short := endpoint.subject[strings.LastIndex(endpoint.subject, ".")+1:]
		if err := service.AddEndpoint(short, handler, micro.WithEndpointSubject(endpoint.subject)); err != nil {
			stop()
			return nil, fmt.Errorf("serve %s: %w", endpoint.subject, err)
		}
	}
	return stop, nil
}

// ServeEndpoint is like [Serve] for one endpoint, without micro's discovery and the permissions that it takes.
func ServeEndpoint(ctx context.Context, nc *nats.Conn, endpoint Endpoint) (stop func(), err error) {
	d := newDispatcher(ctx, nc)
	sub, err := nc.Subscribe(endpoint.subject, func(msg *nats.Msg) { d.dispatch(endpoint, msg) })
	if err != nil {
		d.cancel()
		return nil, fmt.Errorf("serve %s: %w", endpoint.subject, err)
	}
	return d.stopWith(sub.Unsubscribe), nil
}

// dispatcher gives each request a goroutine, because a handler may wait.
type dispatcher struct {
	ctx    context.Context
	cancel context.CancelFunc
	nc     *nats.Conn
	slots  chan struct{}
	// handlers is read-locked by each handler, so that a stop can wait for them all.
	handlers sync.RWMutex
}

func newDispatcher(ctx context.Context, nc *nats.Conn) *dispatcher {
	ctx, cancel := context.WithCancel(ctx)
	return &dispatcher{ctx: ctx, cancel: cancel, nc: nc, slots: make(chan struct{}, maxInFlight)}
}

func (d *dispatcher) stopWith(unsubscribe func() error) (stop func()) {
	stop = sync.OnceFunc(func() {
		_ = unsubscribe() // it fails only if the connection is gone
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

func (d *dispatcher) dispatch(endpoint Endpoint, request *nats.Msg) {
	inbox := request.Reply
	if !IsSafeInbox(inbox) {
		return
	}
	select {
	case d.slots <- struct{}{}:
	default:
		reply(d.nc, inbox, nil, ErrUnavailable.Withf("the service is at its limit of %d requests at once", maxInFlight))
		return
	}
	go func() {
		d.handlers.RLock()
		defer d.handlers.RUnlock()
		defer func() { <-d.slots }()
		if request.Header.Get(headerWorking) != "" {
			defer time.AfterFunc(workingAfter, func() {
				_ = d.nc.PublishMsg(&nats.Msg{Subject: inbox, Header: nats.Header{headerWorking: {"1"}}}) // failing that, it asks again
			}).Stop()
		}
		var data []byte
		err := d.ctx.Err()
		if err == nil {
			data, err = endpoint.handle(d.ctx, request.Data)
		}
		if err != nil && d.ctx.Err() != nil {
			err = ErrUnavailable.Withf("the service is stopping")
		}
		reply(d.nc, inbox, data, err)
	}()
}

func reply(nc *nats.Conn, inbox string, data []byte, err error) {
	header := nats.Header{}
	if err != nil {
		failure := Error{ErrFailed.Code, err.Error()}
		if known, ok := errors.AsType[*Error](err); ok {
			failure.Code = known.Code
		} else if stream.IsTransient(err) {
			failure.Code = ErrUnavailable.Code
		}
		data = codec.MustMarshal(failure)
		header.Set(micro.ErrorCodeHeader, strconv.Itoa(failure.Code))
		header.Set(micro.ErrorHeader, fmt.Sprintf("%+.200q", failure.Message))
	}
	parts := slices.Collect(slices.Chunk(data, stream.MaxData(nc)))
	for i, part := range parts {
		if len(parts) > 1 {
			header.Set(eventlog.HeaderPart, fmt.Sprintf("%d/%d", i+1, len(parts)))
		}
		if nc.PublishMsg(&nats.Msg{Subject: inbox, Header: header, Data: part}) != nil {
			return // the requester will ask again
		}
	}
}
