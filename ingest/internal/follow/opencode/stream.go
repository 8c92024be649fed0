package opencode

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
)

const (
	// readTimeout is how long the stream may be silent. It spans several of the server's heartbeats.
	readTimeout = time.Minute
	// firstConnectTimeout is how long a subscription may take at first. It is short because a server of
	// version 1 never answers a request that it accepted while it was starting. It doubles after each time-out.
	firstConnectTimeout = 4 * time.Second
	// stableAfter is how long an attempt must have lasted for the next one to follow without the built-up delay.
	stableAfter = readTimeout / 2
	// minClockSkew is the least difference between the server's clock and ours that is corrected for.
	// The Date header has only whole seconds, so a small difference may not be real.
	minClockSkew = 5 * time.Second
)

// These errors say why a connection ended. Each follows the server's URL in a message.
var (
	errTimedOut    = errors.New("it does not answer")
	errStreamEnded = errors.New("it ended the stream")
)

// streamUpdate is a message from readStream to the follower. It holds exactly one of three things.
type streamUpdate struct {
	// connected is a new connection.
	connected *connection
	// head and piece are a line of the stream. The piece is set only if the head is Wanted.
	head  opencode.Head
	piece frames.Piece
	// err is why the connection ended or could not be made.
	err error
}

// connection is a server whose event stream has been opened.
type connection struct {
	server
	// base is the server's URL, without credentials.
	base string
	// connectedAt is by the server's clock, which is ahead of ours by clockSkew.
	connectedAt time.Time
	clockSkew   time.Duration
}

// serverTime returns the current time by the server's clock.
func (c *connection) serverTime() time.Time { return time.Now().Add(c.clockSkew) }

// readStream reads a server's event stream into updates, and reconnects whenever it breaks, until ctx ends.
// It needs a goroutine apart from the follower's requests, because the server disconnects a slow reader.
func readStream(ctx context.Context, target Target, updates chan<- streamUpdate) {
	send := func(update streamUpdate) {
		select {
		case updates <- update:
		case <-ctx.Done():
		}
	}
	var delay backoff.Delay
	connectTimeout := firstConnectTimeout
	for {
		start := time.Now()
		addr, err := target.resolve()
		if err == nil {
			err = readConnection(ctx, addr, connectTimeout, send)
			err = fmt.Errorf("%s: %w", addr.base, withoutPorts(err))
		}
		if errors.Is(err, errTimedOut) {
			connectTimeout = min(2*connectTimeout, readTimeout)
		} else {
			connectTimeout = firstConnectTimeout
		}
		if time.Since(start) > stableAfter {
			delay.Reset()
		}
		if ctx.Err() == nil {
			send(streamUpdate{err: err})
		}
		if delay.Wait(ctx) != nil {
			return
		}
	}
}

// withoutPorts strips the addresses from a network error. The local port differs on each attempt, which would
// make a repeated failure look new and be shown to the user again.
func withoutPorts(err error) error {
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		return opErr.Err
	}
	return err
}

// readConnection connects once, and sends the connection and then its lines. It returns why the connection
// ended, which is never nil.
func readConnection(ctx context.Context, addr address, connectTimeout time.Duration, send func(streamUpdate)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The watchdog is stopped during each send, so that a slow follower is not mistaken for a silent server.
	watchdog := time.AfterFunc(connectTimeout, func() { cancel(errTimedOut) })
	defer watchdog.Stop()
	conn, body, err := subscribe(ctx, addr)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer body.Close()
	watchdog.Stop()
	send(streamUpdate{connected: conn})

	reader := frames.NewReader(body)
	for {
		watchdog.Reset(readTimeout)
		piece, err := reader.Next()
		watchdog.Stop()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return errStreamEnded
		}
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		head := conn.protocol().Head(frames.Find(piece.Text))
		switch {
		case head.Wanted:
			piece.Text = bytes.Clone(piece.Text) // The reader reuses its buffer.
			send(streamUpdate{head: head, piece: piece})
		case head.SeqSession != "":
			send(streamUpdate{head: head}) // Only its number matters, for detecting gaps.
		}
	}
}

// subscribe opens the event stream, and learns the server's version from the path that has one. Version 1 is
// tried first, because it also answers at version 2's path, but without the events of its sessions.
func subscribe(ctx context.Context, addr address) (*connection, io.ReadCloser, error) {
	versions := []struct {
		streamPath string
		server     server
	}{
		{"/global/event", serverV1{addr}},
		{"/api/event", serverV2{addr}},
	}
	for _, version := range versions {
		response, err := addr.send(ctx, http.MethodGet, version.streamPath, nil)
		if errors.Is(err, errNotFound) {
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
			response.Body.Close()
			continue
		}
		return newConnection(version.server, addr.base, response.Header), response.Body, nil
	}
	return nil, nil, errNotOpencode
}

// newConnection takes the server's clock from the header of its response.
func newConnection(server server, base string, header http.Header) *connection {
	now := time.Now()
	conn := &connection{server: server, base: base, connectedAt: now}
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return conn
	}
	if skew := date.Sub(now); skew.Abs() > minClockSkew {
		conn.connectedAt = date
		conn.clockSkew = skew
	}
	return conn
}
