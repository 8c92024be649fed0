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
	// maxSilence is several of the server's heartbeats.
	maxSilence = time.Minute
	// firstPatience is how long a subscription may take at first. A server of version 1 never
	// answers a request that it took while it was starting, so it is better to ask again soon.
	firstPatience = 4 * time.Second
)

var (
	errSilent = errors.New("it does not answer")
	errEnded  = errors.New("it ended the stream")
)

// news is one of three things: a new connection, a line of it, or why there is none.
type news struct {
	connection *connection
	head       opencode.Head
	piece      frames.Piece
	err        error
}

type connection struct {
	server
	base string
	// began is the time of the connection by the server's clock, and ahead how far that is from ours.
	began time.Time
	ahead time.Duration
}

// listen keeps a connection to the server and passes on what it hears, until ctx ends. It reads
// apart from the follower's requests, because the server cuts a slow reader off.
func listen(ctx context.Context, target Target, tell chan<- news) {
	send := func(n news) {
		select {
		case tell <- n:
		case <-ctx.Done():
		}
	}
	var delay backoff.Delay
	for patience := firstPatience; ; {
		start := time.Now()
		at, err := target.locate()
		if err == nil {
			err = hear(ctx, at, patience, send)
			// Without its ports, a failure reads the same each time, and is told once.
			if failure, ok := errors.AsType[*net.OpError](err); ok {
				err = failure.Err
			}
			err = fmt.Errorf("%s: %w", at.base, err)
		}
		if errors.Is(err, errSilent) {
			patience = min(2*patience, maxSilence)
		} else {
			patience = firstPatience
		}
		if time.Since(start) > maxSilence/2 {
			delay.Reset()
		}
		if ctx.Err() == nil {
			send(news{err: err})
		}
		if delay.Wait(ctx) != nil {
			return
		}
	}
}

// hear reads one connection to its end, which is always an error.
func hear(ctx context.Context, at address, patience time.Duration, send func(news)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(errSilent) })
	defer watchdog.Stop()
	c, body, err := subscribe(ctx, at)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer body.Close()
	watchdog.Stop()
	send(news{connection: c})
	for reader := frames.NewReader(body); ; {
		watchdog.Reset(maxSilence)
		piece, err := reader.Next()
		watchdog.Stop()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return errEnded
		} else if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		n := news{head: c.protocol().Head(frames.Find(piece.Text))}
		if n.head.Wanted {
			n.piece = piece
			n.piece.Text = bytes.Clone(piece.Text)
		}
		if n.head.Wanted || n.head.Counted != "" {
			send(n)
		}
	}
}

// subscribe finds the server's version by the stream that it has. Version 1 goes first, because it
// answers at version 2's path too, without the events of its sessions.
func subscribe(ctx context.Context, at address) (*connection, io.ReadCloser, error) {
	for _, version := range []struct {
		path string
		server
	}{{"/global/event", serverV1{at}}, {"/api/event", serverV2{at}}} {
		response, err := at.send(ctx, http.MethodGet, version.path, nil)
		if errors.Is(err, errNotFound) {
			continue
		} else if err != nil {
			return nil, nil, err
		}
		if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
			response.Body.Close()
			continue
		}
		c := &connection{server: version.server, base: at.base, began: time.Now()}
		// The header has whole seconds, so clocks that nearly agree are taken to.
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil && date.Sub(c.began).Abs() > 5*time.Second {
			c.began, c.ahead = date, date.Sub(c.began)
		}
		return c, response.Body, nil
	}
	return nil, nil, errNotOpencode
}

func (c *connection) now() time.Time { return time.Now().Add(c.ahead) }
