// Package api reads a tasklog: its views now, their changes, and the events behind them. It also asks for
// tasks to be stopped, and for views to be rebuilt.
//
// A [Client] needs a query service on the log, which is `tasklog serve`, the private daemon, or [Serve] in
// your own program. Package api/httpapi offers the same over HTTP.
//
// Reads see earlier writes: each waits, for up to 5 seconds, until the views hold all that the log
// held when it began. They ride out a restart of the server or of the service.
package api

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// The errors that callers can act on. Test for them with errors.Is.
var (
	// ErrInvalid means that a filter, a cursor or a page token is not valid, or that a list was asked for a
	// source that is neither built in nor in the log. It also means that the service is too old for a filter.
	ErrInvalid error = protocol.ErrInvalid
	// ErrNotFound means that nothing has the name, or that it was pruned.
	ErrNotFound error = protocol.ErrNotFound
	// ErrAmbiguous means that a name fits more than one. The message lists some, and of tasks the newest.
	ErrAmbiguous error = protocol.ErrAmbiguous
	// ErrRefused means that a task cannot be stopped or moved. The message says why.
	ErrRefused error = protocol.ErrRefused
	// ErrUnavailable means that no service could answer for 15 seconds.
	ErrUnavailable error = protocol.ErrUnavailable
)

// Client reads one log. It is safe for concurrent use, and holds nothing that needs closing.
type Client struct {
	js  jetstream.JetStream
	log eventlog.Log
}

// New returns a client on the caller's connection.
func New(js jetstream.JetStream) *Client { return &Client{js: js, log: eventlog.Open(js)} }

// Get returns the task with an ID, an agent's id or an alias, or with a prefix of one that fits no other.
func (c *Client) Get(ctx context.Context, name string) (tasklog.Task, error) {
	return protocol.Get.CallRetrying(ctx, c.js.Conn(), protocol.Ref{ID: name})
}

// Run returns the run with an id, or with a prefix of one that fits no other.
func (c *Client) Run(ctx context.Context, id string) (tasklog.Run, error) {
	return protocol.Run.CallRetrying(ctx, c.js.Conn(), protocol.Ref{ID: id})
}

// Session returns the session with an id, or with a prefix of one that fits no other. If no session has
// the id as its own, it returns the one whose runs saw the id, as they do after /clear.
func (c *Client) Session(ctx context.Context, id string) (tasklog.Session, error) {
	return protocol.Session.CallRetrying(ctx, c.js.Conn(), protocol.Ref{ID: id})
}
