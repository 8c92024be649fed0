package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Conn is a connection to a log, which reconnects for as long as it is open.
type Conn struct {
	Settings
	JS jetstream.JetStream

	conn     atomic.Pointer[nats.Conn]
	endpoint atomic.Pointer[daemon.Endpoint]
	insist   atomic.Bool
	denied   atomic.Pointer[func(error)]
}

// Endpoint returns the daemon last connected to, or nil for an external server.
func (l *Conn) Endpoint() *daemon.Endpoint { return l.endpoint.Load() }

// EnableRestart makes the link start the daemon again even if someone stops it. Without that it does so
// only after a crash, so that `tasklog down` holds against commands that run for ever.
func (l *Conn) EnableRestart() { l.insist.Store(true) }

// OnDenied sets what to tell when the server refuses something for lack of a permission.
// NATS reports that apart from the request, which would otherwise just time out.
func (l *Conn) OnDenied(tell func(error)) { l.denied.Store(&tell) }

// UntilDenied returns a context for work that the credentials may well not allow. A denial ends it,
// and is not told to anyone else, until stop is called.
func (l *Conn) UntilDenied(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	tell := func(err error) { cancel(err) }
	before := l.denied.Swap(&tell)
	return ctx, func() { l.denied.Store(before); cancel(nil) }
}

// reconnectFor is how long a first connection to a daemon that is running is tried.
const reconnectFor = 6 * time.Second

// Open connects, and starts the daemon if need be. The link must not be open already.
func (l *Conn) Open(ctx context.Context) error {
	options := []nats.Option{
		nats.Name("tasklog"), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(100 * time.Millisecond), nats.ReconnectJitter(50*time.Millisecond, 200*time.Millisecond),
		// A write that cannot be sent must fail now, and not turn up after a reconnect.
		nats.ReconnectBufSize(-1),
		// A server that has gone silent is left within 10 seconds.
		nats.PingInterval(3 * time.Second), nats.MaxPingsOutstanding(2), nats.FlusherTimeout(5 * time.Second),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if denied := l.denied.Load(); denied != nil && errors.Is(err, nats.ErrPermissionViolation) {
				(*denied)(fmt.Errorf("these NATS credentials lack a permission: %w", err))
			}
		}),
	}
	servers := l.URL
	if l.Private() {
		endpoint, err := l.Home.Ensure(ctx)
		if err != nil {
			return err
		}
		l.endpoint.Store(endpoint)
		servers = endpoint.NATS()
		options = append(options, nats.SetCustomDialer(daemonDialer{l}), nats.SkipHostLookup(),
			nats.TokenHandler(func() string { return l.Endpoint().Token }))
	} else {
		more, err := l.credentials()
		if err != nil {
			return err
		}
		options = append(options, more...)
	}
	nc, err := nats.Connect(servers, options...)
	// The daemon may have just begun to restart its server, or be about to write a damaged file again.
	for began := time.Now(); err != nil && l.Private() && time.Since(began) < reconnectFor; {
		time.Sleep(50 * time.Millisecond)
		if _, err := l.Home.Ensure(ctx); err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
		nc, err = nats.Connect(servers, options...)
	}
	if err != nil {
		return fmt.Errorf("connect to NATS (%s): %w%s", l.Name(), err, l.advice(err))
	}
	if err := l.openJetStream(ctx, nc); err != nil {
		nc.Close()
		return err
	}
	l.conn.Store(nc)
	return nil
}

// openJetStream sets JS, and checks that the server is fit for a log.
func (l *Conn) openJetStream(ctx context.Context, nc *nats.Conn) (err error) {
	if err := stream.CheckConn(nc); err != nil {
		return err
	}
	if l.Domain != "" && !l.Private() {
		l.JS, err = jetstream.NewWithDomain(nc, l.Domain)
	} else {
		l.JS, err = jetstream.New(nc)
	}
	if err != nil || l.Private() {
		return err
	}
	if has, _ := nc.ConnectedServerJetStream(); has && l.Domain == "" {
		return nil
	}
	return l.findJetStream(ctx)
}

// findJetStream returns an error if there is surely none to be had. A server without one may be a
// leaf of one that has it, and a recorder's credentials may not ask.
func (l *Conn) findJetStream(ctx context.Context) error {
	ctx, stop := l.UntilDenied(ctx)
	defer stop()
	if err := stream.CheckServer(ctx, l.JS); errors.Is(err, stream.ErrUnfit) {
		return err
	}
	return nil
}

// AwaitDaemon returns once the daemon's query service answers, which takes a moment after its server has
// started. On an external log it returns at once.
func (l *Conn) AwaitDaemon(ctx context.Context) error {
	if !l.Private() {
		return nil
	}
	_, err := protocol.Status.CallRetrying(ctx, l.JS.Conn(), protocol.StatusRequest{})
	return err
}

// IsOpen reports whether Open has succeeded. Once it has, JS may be used from any goroutine.
func (l *Conn) IsOpen() bool { return l.conn.Load() != nil }

// Close closes the connection, if there is one. It does not wait long for a server that is stuck.
func (l *Conn) Close() {
	nc := l.conn.Load()
	if nc == nil {
		return
	}
	closed := make(chan struct{})
	go func() { nc.Close(); close(closed) }()
	select {
	case <-closed:
	case <-time.After(200 * time.Millisecond):
	}
}

var errDown = errors.New("the daemon is down")

// daemonDialer finds the daemon afresh for each connection, since its address can change.
type daemonDialer struct{ *Conn }

func (d daemonDialer) Dial(network, _ string) (net.Conn, error) {
	// The client library holds its lock meanwhile, so a slow start is waited for in rounds.
	ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	endpoint, err := d.Home.Find()
	if endpoint == nil && (d.insist.Load() || d.Home.Crashed()) {
		endpoint, err = d.Home.Ensure(ctx)
	}
	if err != nil || endpoint == nil {
		return nil, cmp.Or(err, errDown)
	}
	d.endpoint.Store(endpoint)
	return new(net.Dialer).DialContext(ctx, network, endpoint.NATS())
}
