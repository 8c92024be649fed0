package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Daemon is the daemon as its own process sees it: the locks on a home, and the NATS server on its store.
type Daemon struct {
	Endpoint
	// Conn is an in-process connection to the server. It reconnects when the server is restarted.
	Conn *nats.Conn
	// Listener is for the HTTP API.
	Listener net.Listener

	home   Home
	logger *slog.Logger
	// forget removes what recorders keep of some runs in the home. A wipe calls it.
	forget func(...tasklog.Run) error
	// lock is held on the lock file. storeLock is held on the store's folder, and keeps a second server
	// out even if the lock file is deleted.
	lock, storeLock *flock.Flock
	// server is the server that was started last. It is never nil once Start has succeeded.
	server atomic.Pointer[runningServer]
	// maintenance waits for the goroutine that runs maintain, and wake makes that start a round at once.
	maintenance sync.WaitGroup
	wake        chan struct{}

	// endpointMu is held while the endpoint file is published or withdrawn, and guards withdrawn.
	endpointMu sync.Mutex
	// withdrawn is true after Withdraw. The endpoint file is never published again from then on.
	withdrawn bool
}

// Start locks the home, repairs its store and starts its server. Commands find the daemon only after
// Announce. During a wipe the daemon calls forget, which must remove what recorders keep of the runs
// in the home.
func Start(ctx context.Context, home Home, logger *slog.Logger, forget func(...tasklog.Run) error) (_ *Daemon, err error) {
	if err := home.Prepare(); err != nil {
		return nil, err
	}
	d := &Daemon{
		home:      home,
		logger:    logger,
		forget:    forget,
		lock:      flock.New(home.Path(lockFile)),
		storeLock: flock.New(home.Path(storeDir), flock.SetFlag(os.O_RDONLY)),
		wake:      make(chan struct{}, 1),
	}
	if err := d.lockHome(ctx); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			d.Close()
		}
	}()
	_ = os.Remove(home.Path(endpointFile)) // The file exists only after a crash.

	home.ReleaseReserveIfFull()
	if err := d.lockStore(ctx); err != nil {
		return nil, err
	}
	if err := d.prepareStore(checkIfChanged); err != nil {
		return nil, err
	}
	if err := d.listen(); err != nil {
		return nil, err
	}
	if err := d.startServer(); err != nil {
		return nil, err
	}
	d.Conn, err = nats.Connect("", nats.InProcessServer(d), nats.Token(d.Token), nats.Name("tasklog daemon"),
		nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0), nats.ReconnectBufSize(-1))
	return d, err
}

// lockHome takes the daemon's lock, or fails if another daemon holds it. It tries for a second, because
// commands hold the lock for an instant to see whether it is free.
func (d *Daemon) lockHome(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := d.lock.TryLockContext(ctx, time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("another tasklog is serving %s; `tasklog down` stops it", d.home)
	}
	return err
}

// lockStore locks the store's folder. An earlier daemon whose lock file was deleted may still hold it.
// That daemon stops when it notices the deletion, and lockStore waits for that.
func (d *Daemon) lockStore(ctx context.Context) error {
	if err := os.MkdirAll(d.home.Path(storeDir), 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if _, err := d.storeLock.TryLockContext(ctx, pollInterval); err != nil {
		return fmt.Errorf("wait for another daemon to release %s: %w", d.storeLock.Path(), err)
	}
	return nil
}

// listen chooses the address and opens the HTTP listener. It keeps the last daemon's address if it can, so
// that clients reconnect. If a port has been taken, the token is replaced too, because clients may have
// sent it to the program that has the port now. A NATS port of 0 is left for startServer to choose.
func (d *Daemon) listen() (err error) {
	d.Address, _ = readJSON[Address](d.home.Path(addressFile)) // A new home has no address yet.
	if probe, err := net.Listen("tcp", d.NATS()); err != nil {
		d.NATSPort = 0
		d.Token = ""
	} else {
		probe.Close()
	}
	d.Listener, err = net.Listen("tcp", hostPort(d.HTTPPort))
	if err != nil {
		d.Token = ""
		d.Listener, err = net.Listen("tcp", hostPort(0))
	}
	if err != nil {
		return err
	}
	d.HTTPPort = d.Listener.Addr().(*net.TCPAddr).Port
	if d.Token == "" {
		d.Token = rand.Text()
	}
	return nil
}

// Announce starts the maintenance loop, which runs until ctx ends. The loop publishes the endpoint, and so
// lets commands find the daemon, as soon as the projector that the caller starts next is answering.
//
// onDemand becomes [Endpoint.OnDemand]. The daemon calls stop when a command asks it to stop, when the
// home has been deleted, and when the server cannot be restarted.
func (d *Daemon) Announce(ctx context.Context, onDemand bool, stop func()) error {
	d.PID = os.Getpid()
	d.Build = thisBuild
	d.OnDemand = onDemand
	handlers := map[string]func(){stopSubject: stop, wakeSubject: d.wakeMaintenance}
	for subject, handle := range handlers {
		_, err := d.Conn.Subscribe(subject, func(msg *nats.Msg) {
			_ = msg.Respond(nil) // The command also watches the files, so it can do without a reply.
			handle()
		})
		if err != nil {
			return err
		}
	}
	// Both files are staged now, so that a full disk fails the start. Otherwise the daemon would run, and no
	// command could find it.
	address := d.home.Path(addressFile)
	if err := errors.Join(stageJSON(address, d.Address), stageJSON(d.home.Path(endpointFile), d.Endpoint)); err != nil {
		return err
	}
	if err := publishStaged(address); err != nil {
		return err
	}
	d.maintenance.Go(func() {
		d.awaitProjector(ctx)
		if err := d.maintain(ctx); err != nil {
			d.logger.Error("the daemon is stopping", "cause", err)
			stop()
		}
	})
	return nil
}

// awaitProjector waits until the projector answers. It gives up after a few seconds, so that
// `tasklog status` can reach the daemon and say what is wrong with the projector.
func (d *Daemon) awaitProjector(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for ctx.Err() == nil {
		if _, err := protocol.Projector.CallOnce(ctx, d.Conn, struct{}{}); err == nil {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// Withdraw stops commands from finding the daemon. They wait for it to end, and start the next.
func (d *Daemon) Withdraw() {
	d.endpointMu.Lock()
	defer d.endpointMu.Unlock()
	d.withdrawn = true
	if endpoint, err := readJSON[Endpoint](d.home.Path(endpointFile)); err == nil && endpoint.PID == os.Getpid() {
		_ = os.Remove(d.home.Path(endpointFile)) // If this fails, the stop looks like a crash.
	}
}

// Close stops the server cleanly, and releases the home. The context of Announce must have ended.
func (d *Daemon) Close() {
	d.maintenance.Wait()
	d.Withdraw()
	if d.Conn != nil {
		d.Conn.Close()
	}
	if d.Listener != nil {
		d.Listener.Close()
	}
	// A daemon whose home was deleted must leave nothing in a new one.
	ownsHome := d.ownsHome()
	if ownsHome && d.Conn != nil {
		d.refillReserve()
	}
	clean := d.stopServer()
	if clean && ownsHome {
		d.home.recordCleanStop()
	}
	d.storeLock.Close()
	d.lock.Close()
}

// ownsHome reports whether the lock file is still the one that this daemon holds.
func (d *Daemon) ownsHome() bool {
	held, _ := d.lock.Stat() // If this fails, SameFile reports false.
	current, err := os.Stat(d.home.Path(lockFile))
	if err != nil {
		// Only a missing file shows that the home is gone. Any other error may pass.
		return !errors.Is(err, os.ErrNotExist)
	}
	return os.SameFile(held, current)
}
