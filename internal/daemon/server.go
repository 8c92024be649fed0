package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/storedir"
	"github.com/tasklog-dev/tasklog/internal/stream"
)

// Daemon is this process's hold on a home, and the server that runs on its store.
type Daemon struct {
	Endpoint
	// Conn reaches the server within the process.
	Conn *nats.Conn
	// Listener is for the HTTP API.
	Listener net.Listener

	home       Home
	lock       *flock.Flock
	server     *server.Server
	announcing sync.WaitGroup
}

// Start takes the home and starts its server. Commands find the daemon only after Announce.
func Start(ctx context.Context, home Home, logger *slog.Logger) (_ *Daemon, err error) {
	if err := home.Prepare(); err != nil {
		return nil, err
	}
	d := &Daemon{home: home, lock: flock.New(home.Path(lockFile))}
	// Commands hold the lock for an instant to see whether it is free.
	attempt, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := d.lock.TryLockContext(attempt, time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another tasklog is serving %s; `tasklog down` stops it", home)
	} else if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			d.Close()
		}
	}()
	_ = os.Remove(home.Path(endpointFile)) // it is there only after a crash

	if err := d.listen(); err != nil {
		return nil, err
	}
	if err := storedir.Dir(home.Path(storeDir)).Mend(storedir.MendConfig{Aside: home.Path("damaged"), Logger: logger}); err != nil {
		return nil, err
	}
	if err := d.startServer(logger); err != nil {
		return nil, err
	}
	d.Conn, err = nats.Connect("", nats.InProcessServer(d.server), nats.Token(d.Token), nats.Name("tasklog daemon"), nats.MaxReconnects(-1))
	return d, err
}

// listen settles the address. It is the last daemon's if it can be, so that clients reconnect.
func (d *Daemon) listen() (err error) {
	d.Address, _ = readJSON[Address](d.home.Path(addressFile)) // there is none at first
	if probe, err := net.Listen("tcp", d.NATS()); err != nil {
		// Whoever has the port now may have been sent the token.
		d.NATSPort, d.Token = 0, ""
	} else {
		probe.Close()
	}
	if d.Listener, err = net.Listen("tcp", hostPort(d.HTTPPort)); err != nil {
		d.Token = ""
		if d.Listener, err = net.Listen("tcp", hostPort(0)); err != nil {
			return err
		}
	}
	d.HTTPPort = d.Listener.Addr().(*net.TCPAddr).Port
	if d.Token == "" {
		d.Token = rand.Text()
	}
	return nil
}

// ServerOptions returns the settings of a daemon's server, but for its port and its token.
func ServerOptions(store string) *server.Options {
	return &server.Options{
		ServerName: stream.PrivateServer, Host: loopback, Port: server.RANDOM_PORT,
		JetStream: true, StoreDir: store, SyncAlways: true,
		JetStreamLimits:        server.JSLimitOpts{MaxBatchSize: stream.PrivateMaxBatch},
		DisableJetStreamBanner: true, NoSigs: true,
	}
}

func (d *Daemon) startServer(logger *slog.Logger) (err error) {
	options := ServerOptions(d.home.Path(storeDir))
	options.Port, options.Authorization = cmp.Or(d.NATSPort, server.RANDOM_PORT), d.Token
	d.server, err = server.NewServer(options)
	if err != nil {
		return fmt.Errorf("configure the NATS server: %w", err)
	}
	log := &serverLog{logger: logger}
	d.server.SetLogger(log, false, false)
	d.server.Start() // it returns once the store has been recovered
	if log.fatal != nil || !d.server.ReadyForConnections(10*time.Second) {
		return fmt.Errorf("start the NATS server: %w", cmp.Or(log.fatal, errors.New("it did not begin to listen")))
	}
	d.NATSPort = d.server.Addr().(*net.TCPAddr).Port
	return nil
}

// Announce lets commands find the daemon, as soon as the services that the caller goes on to start
// are answering. It calls stop when a command asks for that, or when the home has been deleted.
func (d *Daemon) Announce(ctx context.Context, onDemand bool, stop func()) error {
	d.PID, d.Build, d.OnDemand = os.Getpid(), thisBuild, onDemand
	_, err := d.Conn.Subscribe(stopSubject, func(msg *nats.Msg) {
		_ = msg.Respond(nil) // the asker also watches the lock
		stop()
	})
	if err != nil {
		return err
	}
	// Staging both files first means that a full disk is an error here, and not silence later.
	publish, err := stageJSON(d.home.Path(addressFile), d.Address)
	if err == nil {
		err = publish()
	}
	if err != nil {
		return err
	}
	if publish, err = stageJSON(d.home.Path(endpointFile), d.Endpoint); err != nil {
		return err
	}
	d.announcing.Go(func() {
		if d.awaitProjector(ctx); ctx.Err() == nil && publish() != nil {
			stop()
		}
	})
	go d.watchHome(ctx, stop)
	return nil
}

// awaitProjector gives up soon, so that `tasklog status` can tell what is wrong with one that is not there.
func (d *Daemon) awaitProjector(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for ctx.Err() == nil {
		if _, err := query.Projector.Once(ctx, d.Conn, struct{}{}); err == nil {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// watchHome calls stop once the home is gone, or is another's.
func (d *Daemon) watchHome(ctx context.Context, stop func()) {
	held, _ := d.lock.Stat() // if it fails, so does the comparison
	for tick := time.Tick(5 * time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if now, err := os.Stat(d.home.Path(lockFile)); errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(held, now) {
			stop()
		}
	}
}

// Withdraw stops commands from finding the daemon. They wait for it to end, and start the next.
func (d *Daemon) Withdraw() {
	if endpoint, err := readJSON[Endpoint](d.home.Path(endpointFile)); err == nil && endpoint.PID == os.Getpid() {
		_ = os.Remove(d.home.Path(endpointFile)) // failing that, it looks like a crash
	}
}

// Close stops the server cleanly, and lets go of the home.
func (d *Daemon) Close() {
	d.announcing.Wait()
	d.Withdraw()
	if d.Conn != nil {
		d.Conn.Close()
	}
	if d.Listener != nil {
		d.Listener.Close()
	}
	if d.server != nil {
		d.server.Shutdown()
		d.server.WaitForShutdown()
	}
	d.lock.Close()
}

// serverLog passes on the server's warnings and errors, and keeps the one that stopped its start.
type serverLog struct {
	logger *slog.Logger
	fatal  error
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Warnf(format string, args ...any) {
	l.logger.Warn("NATS: " + fmt.Sprintf(format, args...))
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.logger.Error("NATS: " + fmt.Sprintf(format, args...))
}

func (l *serverLog) Fatalf(format string, args ...any) { l.fatal = fmt.Errorf(format, args...) }
