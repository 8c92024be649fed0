// Package api reads a tasklog: its views now, their changes, and the events behind them.
//
// Reads see earlier writes: each waits, for up to 5 seconds, until the views hold all that the log
// held when it began. They ride out a restart of the server or of the service.
package api

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/rpc"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// The errors that callers can act on. Test for them with errors.Is.
var (
	// ErrInvalid means that a filter, a cursor or a page token is not valid.
	ErrInvalid error = rpc.ErrInvalid
	// ErrNotFound means that nothing has the name, or that it was pruned.
	ErrNotFound error = rpc.ErrNotFound
	// ErrAmbiguous means that a name fits more than one. The message lists some.
	ErrAmbiguous error = rpc.ErrAmbiguous
	// ErrRefused means that a task cannot be stopped or moved. The message says why.
	ErrRefused error = rpc.ErrRefused
	// ErrUnavailable means that no service could answer for 15 seconds.
	ErrUnavailable error = rpc.ErrUnavailable
)

// Client reads one log. It is safe for concurrent use, and holds nothing that needs closing.
type Client struct {
	js  jetstream.JetStream
	log eventlog.Log
}

// New returns a client on the caller's connection.
func New(js jetstream.JetStream) *Client { return &Client{js, eventlog.Open(js)} }

// Get returns the task with an ID, an agent's id or an alias, or with a prefix of one that fits no other.
func (c *Client) Get(ctx context.Context, name string) (tasklog.Task, error) {
	return query.Get.CallRetrying(ctx, c.js.Conn(), query.Ref{ID: name})
}

// Run returns the run with an id, or with a prefix of one that fits no other.
func (c *Client) Run(ctx context.Context, id string) (tasklog.Run, error) {
	return query.Run.CallRetrying(ctx, c.js.Conn(), query.Ref{ID: id})
}

// Session returns the session with an id, or with a prefix of one that fits no other.
func (c *Client) Session(ctx context.Context, id string) (tasklog.Session, error) {
	return query.Session.CallRetrying(ctx, c.js.Conn(), query.Ref{ID: id})
}
