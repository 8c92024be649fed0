package connect

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/internal/daemon"
)

const (
	// daemonConnectTimeout is how long the first connection to a running daemon is retried.
	daemonConnectTimeout = 6 * time.Second
	// connectRetryDelay is the pause between those attempts.
	connectRetryDelay = 50 * time.Millisecond
	// dialTimeout bounds one dial. The NATS client holds its lock while it dials, so a daemon that is slow
	// to start is awaited over several dials.
	dialTimeout = 500 * time.Millisecond
)

var errDaemonDown = errors.New("the daemon is down")

// Endpoint returns the daemon last connected to, or nil for an external server.
func (c *Conn) Endpoint() *daemon.Endpoint { return c.endpoint.Load() }

// EnableRestart makes the connection start the daemon again even if someone stops it. By default it does so
// only after a crash, so that a long-running command does not undo `tasklog down`.
func (c *Conn) EnableRestart() { c.alwaysRestart.Store(true) }

// connectDaemon starts the daemon if none is running, and connects to it. It retries, because a running
// daemon may be restarting its server or be about to rewrite a damaged file.
func (c *Conn) connectDaemon(ctx context.Context) (*nats.Conn, error) {
	endpoint, err := c.Home.Ensure(ctx)
	if err != nil {
		return nil, err
	}
	c.endpoint.Store(endpoint)
	options := append(c.commonOptions(),
		nats.SetCustomDialer(daemonDialer{conn: c}),
		nats.SkipHostLookup(),
		nats.TokenHandler(func() string { return c.Endpoint().Token }),
	)

	nc, connectErr := nats.Connect(endpoint.NATS(), options...)
	deadline := time.Now().Add(daemonConnectTimeout)
	for connectErr != nil && time.Now().Before(deadline) {
		time.Sleep(connectRetryDelay)
		if _, err := c.Home.Ensure(ctx); err != nil {
			return nil, err
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		nc, connectErr = nats.Connect(endpoint.NATS(), options...)
	}
	if connectErr != nil {
		return nil, fmt.Errorf("connect to NATS (%s): %w", c.Name(), connectErr)
	}
	return nc, nil
}

// daemonDialer looks the daemon up for each dial, because its address can change when it restarts.
type daemonDialer struct{ conn *Conn }

// Dial connects to the daemon's current address, and ignores the one that the NATS client remembers.
func (d daemonDialer) Dial(network, _ string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	endpoint, err := d.conn.Home.Find()
	if endpoint == nil && d.mayRestart() {
		endpoint, err = d.conn.Home.Ensure(ctx)
	}
	if err != nil {
		return nil, err
	}
	if endpoint == nil {
		return nil, errDaemonDown
	}
	d.conn.endpoint.Store(endpoint)
	var dialer net.Dialer
	return dialer.DialContext(ctx, network, endpoint.NATS())
}

// mayRestart reports whether a daemon that is not running should be started again. That would bring back a home
// that has been deleted, so it is never done then.
func (d daemonDialer) mayRestart() bool {
	return d.conn.Home.Exists() && (d.conn.alwaysRestart.Load() || d.conn.Home.Crashed())
}
