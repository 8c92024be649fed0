package connect

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// closeTimeout is how long Close waits for a server that is stuck.
const closeTimeout = 200 * time.Millisecond

// Conn is a connection to a log, which reconnects for as long as it is open.
// Set Settings before calling [Conn.Open].
type Conn struct {
	Settings
	// JS is valid once Open has succeeded.
	JS jetstream.JetStream

	// nc is nil until Open has succeeded. It is stored after JS, so whoever sees it may read JS.
	nc atomic.Pointer[nats.Conn]
	// endpoint is the daemon that was dialled last. It stays nil for an external server.
	endpoint atomic.Pointer[daemon.Endpoint]
	// alwaysRestart is set by EnableRestart.
	alwaysRestart atomic.Bool
	// deniedHandler, if not nil, receives the server's permission violations.
	deniedHandler atomic.Pointer[func(error)]
}

// Open connects, and starts the daemon if need be. The connection must not be open already.
func (c *Conn) Open(ctx context.Context) error {
	var nc *nats.Conn
	var err error
	if c.Private() {
		nc, err = c.connectDaemon(ctx)
	} else {
		nc, err = c.connectExternal()
	}
	if err != nil {
		return err
	}
	return c.Adopt(ctx, nc)
}

// Adopt is like Open, with a connection that the caller has made. It closes that if it fails.
func (c *Conn) Adopt(ctx context.Context, nc *nats.Conn) error {
	if err := c.openJetStream(ctx, nc); err != nil {
		nc.Close()
		return err
	}
	c.nc.Store(nc)
	return nil
}

// IsOpen reports whether Open has succeeded. Once it has, JS may be used from any goroutine.
func (c *Conn) IsOpen() bool { return c.nc.Load() != nil }

// Close closes the connection, if there is one. It does not wait long for a server that is stuck.
func (c *Conn) Close() {
	nc := c.nc.Load()
	if nc == nil {
		return
	}
	closed := make(chan struct{})
	go func() {
		nc.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
}

// commonOptions returns the options that are the same for the daemon and for an external server.
func (c *Conn) commonOptions() []nats.Option {
	return []nats.Option{
		nats.Name("tasklog"),
		nats.ErrorHandler(c.handleAsyncError),

		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(100 * time.Millisecond),
		nats.ReconnectJitter(50*time.Millisecond, 200*time.Millisecond),
		// A write that cannot be sent must fail at once, and not turn up after a reconnect.
		nats.ReconnectBufSize(-1),

		// With these, the client gives up on a silent server within 10 seconds.
		nats.PingInterval(3 * time.Second),
		nats.MaxPingsOutstanding(2),
		nats.FlusherTimeout(5 * time.Second),
	}
}

// connectExternal makes one attempt to connect to the servers in URL.
func (c *Conn) connectExternal() (*nats.Conn, error) {
	credentials, err := c.credentialOptions()
	if err != nil {
		return nil, err
	}
	nc, err := nats.Connect(c.URL, append(c.commonOptions(), credentials...)...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS (%s): %w%s", c.Name(), err, credentialsHint(err))
	}
	return nc, nil
}

// openJetStream sets JS, and checks that the server can hold a log.
func (c *Conn) openJetStream(ctx context.Context, nc *nats.Conn) (err error) {
	if err := stream.CheckConn(nc); err != nil {
		return err
	}
	if c.Domain != "" && !c.Private() {
		c.JS, err = jetstream.NewWithDomain(nc, c.Domain)
	} else {
		c.JS, err = jetstream.New(nc)
	}
	if err != nil {
		return err
	}
	serverHasJetStream, _ := nc.ConnectedServerJetStream()
	knownToHaveJetStream := c.Private() || (serverHasJetStream && c.Domain == "")
	if knownToHaveJetStream {
		return nil
	}
	return c.probeJetStream(ctx)
}

// probeJetStream returns an error only if JetStream is certain to be unusable. A server without it may be a
// leaf node of one that has it, and a recorder's credentials may lack the permission to ask.
func (c *Conn) probeJetStream(ctx context.Context) error {
	ctx, stop := c.UntilDenied(ctx)
	defer stop()
	if err := stream.CheckServer(ctx, c.JS); errors.Is(err, stream.ErrUnsupportedServer) {
		return err
	}
	return nil
}
