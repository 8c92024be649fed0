package rpc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/tasklog-dev/tasklog/internal/codec"
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/stream"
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

// Serve answers on the endpoints until ctx ends or stop is called, which also waits for the handlers.
// Services with the same endpoints share the requests.
func Serve(ctx context.Context, nc *nats.Conn, name string, endpoints ...Endpoint) (stop func(), err error) {
	service, err := micro.AddService(nc, micro.Config{Name: name, Version: "1.0.0"})
	if err != nil {
		return nil, fmt.Errorf("start service %s: %w", name, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	var handlers sync.RWMutex // read-locked by each handler, so that stop can wait for them all
	stop = sync.OnceFunc(func() {
		_ = service.Stop() // it fails only if the connection is gone
		cancel()
		handlers.Lock()
		defer handlers.Unlock()
	})
	context.AfterFunc(ctx, stop)
	slots := make(chan struct{}, maxInFlight)
	for _, endpoint := range endpoints {
		handler := micro.HandlerFunc(func(request micro.Request) {
			// The service may publish where a requester may not, so it must not be made to
			// write to a stream or to call the server's API by way of a reply.
			inbox := request.Reply()
			if inbox == "" || strings.HasPrefix(inbox, "$") || strings.HasPrefix(inbox, "tasklog.") {
				return
			}
			select {
			case slots <- struct{}{}:
			default:
				reply(nc, inbox, nil, ErrUnavailable.Withf("the service is at its limit of %d requests at once", maxInFlight))
				return
			}
			go func() {
				handlers.RLock()
				defer handlers.RUnlock()
				defer func() { <-slots }()
				var data []byte
				err := ctx.Err()
				if err == nil {
					data, err = endpoint.handle(ctx, request.Data())
				}
				if err != nil && ctx.Err() != nil {
					err = ErrUnavailable.Withf("the service is stopping")
				}
				reply(nc, inbox, data, err)
			}()
		})
		short := endpoint.subject[strings.LastIndex(endpoint.subject, ".")+1:]
		if err := service.AddEndpoint(short, handler, micro.WithEndpointSubject(endpoint.subject)); err != nil {
			stop()
			return nil, fmt.Errorf("serve %s: %w", endpoint.subject, err)
		}
	}
	return stop, nil
}

func reply(nc *nats.Conn, inbox string, data []byte, err error) {
	header := nats.Header{}
	if err != nil {
		// Anything unforeseen is most likely NATS being away, and worth another try.
		failure := Error{ErrUnavailable.Code, err.Error()}
		if known, ok := errors.AsType[*Error](err); ok {
			failure.Code = known.Code
		}
		data = codec.MustMarshal(failure)
		header.Set(micro.ErrorCodeHeader, strconv.Itoa(failure.Code))
		header.Set(micro.ErrorHeader, fmt.Sprintf("%+.200q", failure.Message))
	}
	parts := slices.Collect(slices.Chunk(data, stream.Room(nc)))
	for i, part := range parts {
		if len(parts) > 1 {
			header.Set(eventlog.HeaderPart, fmt.Sprintf("%d/%d", i+1, len(parts)))
		}
		if nc.PublishMsg(&nats.Msg{Subject: inbox, Header: header, Data: part}) != nil {
			return // the requester will ask again
		}
	}
}
