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

// Daemon is this process's hold on a home, and the server that runs on its store.
type Daemon struct {
	Endpoint
	// Conn reaches the server within the process.
	Conn *nats.Conn
	// Listener is for the HTTP API.
	Listener net.Listener

	home   Home
	logger *slog.Logger
	forget func(...tasklog.Run) error
	// lock is on the lock file, and storeLock on the store's folder, in case that file is deleted.
	lock, storeLock *flock.Flock
	server          atomic.Pointer[runningServer]
	// keeper is the goroutine that looks after the home, and wake makes it look at once.
	keeper sync.WaitGroup
	wake   chan struct{}

	// publishing is held while the endpoint's file is changed. withdrawn keeps that from being written again.
	publishing sync.Mutex
	withdrawn  bool
}

// Start takes the home and starts its server. Commands find the daemon only after Announce.
// During a wipe it calls forget, which must remove what recorders keep of the runs in the home.
func Start(ctx context.Context, home Home, logger *slog.Logger, forget func(...tasklog.Run) error) (_ *Daemon, err error) {
	if err := home.Prepare(); err != nil {
		return nil, err
	}
	d := &Daemon{
		home: home, logger: logger, forget: forget, wake: make(chan struct{}, 1),
		lock: flock.New(home.Path(lockFile)), storeLock: flock.New(home.Path(storeDir), flock.SetFlag(os.O_RDONLY)),
	}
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

	home.UseReserve()
	if err := d.lockStore(ctx); err != nil {
		return nil, err
	}
	if err := d.prepareStore(false); err != nil {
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

// lockStore waits for a daemon whose lock file was deleted to notice that, and to end.
func (d *Daemon) lockStore(ctx context.Context) error {
	if err := os.MkdirAll(d.home.Path(storeDir), 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if _, err := d.storeLock.TryLockContext(ctx, poll); err != nil {
		return fmt.Errorf("wait for another daemon to let go of %s: %w", d.storeLock.Path(), err)
	}
	return nil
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

// Announce lets commands find the daemon, as soon as the services that the caller goes on to start
// are answering, and looks after the home until ctx ends. It calls stop when a command asks for that,
// when the home has been deleted, and when the server cannot be restarted.
func (d *Daemon) Announce(ctx context.Context, onDemand bool, stop func()) error {
	d.PID, d.Build, d.OnDemand = os.Getpid(), thisBuild, onDemand
	for subject, act := range map[string]func(){stopSubject: stop, lookSubject: d.wakeKeeper} {
		_, err := d.Conn.Subscribe(subject, func(msg *nats.Msg) {
			_ = msg.Respond(nil) // the asker also watches the files
			act()
		})
		if err != nil {
			return err
		}
	}
	// Staging both files first means that a full disk is an error here, and not silence later.
	address := d.home.Path(addressFile)
	if err := errors.Join(stageJSON(address, d.Address), stageJSON(d.home.Path(endpointFile), d.Endpoint)); err != nil {
		return err
	}
	if err := publishStaged(address); err != nil {
		return err
	}
	d.keeper.Go(func() {
		d.awaitProjector(ctx)
		if err := d.keep(ctx); err != nil {
			d.logger.Error("the daemon stops", "cause", err)
			stop()
		}
	})
	return nil
}

// awaitProjector gives up soon, so that `tasklog status` can tell what is wrong with one that is not there.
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
	d.publishing.Lock()
	defer d.publishing.Unlock()
	d.withdrawn = true
	if endpoint, err := readJSON[Endpoint](d.home.Path(endpointFile)); err == nil && endpoint.PID == os.Getpid() {
		_ = os.Remove(d.home.Path(endpointFile)) // failing that, it looks like a crash
	}
}

// Close stops the server cleanly, and lets go of the home. The context of Announce must have ended.
func (d *Daemon) Close() {
	d.keeper.Wait()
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
		d.keepReserve()
	}
	if d.stopServer() && ownsHome {
		d.home.noteCleanStop()
	}
	d.storeLock.Close()
	d.lock.Close()
}

// ownsHome reports whether the lock file is still the one that this daemon holds.
func (d *Daemon) ownsHome() bool {
	held, _ := d.lock.Stat() // if it fails, so does the comparison
	now, err := os.Stat(d.home.Path(lockFile))
	return !errors.Is(err, os.ErrNotExist) && (err != nil || os.SameFile(held, now))
}
