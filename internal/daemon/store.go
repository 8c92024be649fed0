package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tasklog-dev/tasklog/internal/daemon/storedir"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// alwaysCheckBytes is the size up to which every block is checked at every start. That takes a few
// hundredths of a second. A larger store that is as it was left is checked in the background.
const alwaysCheckBytes = 64 << 20

// ServerOptions returns the settings of a daemon's server, but for its port and its token.
func ServerOptions(store string) *server.Options {
	return &server.Options{
		ServerName: stream.PrivateServer, Host: loopback, Port: server.RANDOM_PORT,
		JetStream: true, StoreDir: store, SyncAlways: true,
		// NATS would fix its limit by the room that the disk has at the start. The service follows the disk instead.
		JetStreamMaxStore:      1 << 60,
		JetStreamLimits:        server.JSLimitOpts{MaxBatchSize: stream.PrivateMaxBatch},
		DisableJetStreamBanner: true, NoSigs: true,
	}
}

func (h Home) store() storedir.Dir { return storedir.Dir(h.Path(storeDir)) }

// prepareStore mends the files of the store, and does what commands have asked for. No server may be running.
func (d *Daemon) prepareStore(checkAll bool) error {
	stopped, _ := os.ReadFile(d.home.Path(stoppedFile)) // it is there only after a clean stop
	if err := os.RemoveAll(d.home.Path(stoppedFile)); err != nil {
		return err
	}
	check, wipe := d.home.isDue(checkRequest), d.home.isDue(wipeRequest)
	fingerprint, size := d.home.store().Fingerprint()
	trusted := string(stopped) == fingerprint && size > alwaysCheckBytes && !checkAll && !check && !wipe
	if err := d.home.store().Repair(storedir.RepairConfig{QuarantineDir: d.home.QuarantineDir(), LastBlocksOnly: trusted, Logger: d.logger}); err != nil {
		return err
	}
	if check {
		d.home.finish(checkRequest, nil)
	}
	if wipe {
		// A wipe that fails must not keep the log from being served.
		err := d.wipe()
		if err != nil {
			d.logger.Error("the wipe failed", "cause", err)
		}
		d.home.finish(wipeRequest, err)
	}
	return nil
}

func (d *Daemon) startServer() error {
	options := ServerOptions(d.home.Path(storeDir))
	options.Port, options.Authorization = cmp.Or(d.NATSPort, server.RANDOM_PORT), d.Token
	started, err := server.NewServer(options)
	if err != nil {
		return fmt.Errorf("configure the NATS server: %w", err)
	}
	log := &serverLog{logger: d.logger, wake: d.wakeKeeper}
	started.SetLogger(log, false, false)
	started.Start() // it returns once the store has been recovered
	d.server.Store(&runningServer{started, log})
	if log.fatal != nil || !started.ReadyForConnections(10*time.Second) {
		return fmt.Errorf("start the NATS server: %w", cmp.Or(log.fatal, errors.New("it did not begin to listen")))
	}
	if d.NATSPort == 0 {
		d.NATSPort = started.Addr().(*net.TCPAddr).Port
	}
	return nil
}

// stopServer stops the server, and reports whether it has left its files in order.
func (d *Daemon) stopServer() (clean bool) {
	running := d.server.Load()
	if running == nil {
		return false
	}
	running.Shutdown()
	running.WaitForShutdown()
	if d.WriteError() != nil {
		_ = d.home.store().RemoveIndexes() // failing that, a loss is reported where there is none
		return false
	}
	return running.log.fatal == nil
}

// noteCleanStop lets the next start trust the files if they are still the same.
func (h Home) noteCleanStop() {
	fingerprint, _ := h.store().Fingerprint()
	_ = os.WriteFile(h.Path(stoppedFile), []byte(fingerprint), 0o600) // failing that, it checks them all
}

// WriteError returns the failure after which the server takes no writes, or nil. NATS never recovers
// from one, so the daemon restarts its server.
func (d *Daemon) WriteError() error {
	if failure := d.server.Load().log.writeError.Load(); failure != nil {
		return *failure
	}
	return nil
}

// InProcessConn connects to whichever server is running, so that the daemon's own connection outlasts a restart.
func (d *Daemon) InProcessConn() (net.Conn, error) {
	running := d.server.Load()
	if !running.Running() {
		return nil, errors.New("the server is restarting")
	}
	return running.InProcessConn()
}

type runningServer struct {
	*server.Server
	log *serverLog
}

// serverLog passes on the server's warnings and errors. It keeps the one that stopped its start, and
// the first failed write, which a server reports in no other way as it happens.
type serverLog struct {
	logger     *slog.Logger
	fatal      error
	writeError atomic.Pointer[error]
	// wake is called after a failed write.
	wake func()
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Warnf(format string, args ...any) {
	l.logger.Warn("NATS: " + fmt.Sprintf(format, args...))
}

func (l *serverLog) Errorf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	l.logger.Error("NATS: " + message)
	// A batch is staged in a store of its own, whose failure costs only that batch.
	if _, cause, failed := strings.Cut(message, "ritical write error: "); failed && !strings.Contains(cause, "/batches/") {
		l.writeError.CompareAndSwap(nil, new(errors.New(cause)))
		l.wake()
	}
}

func (l *serverLog) Fatalf(format string, args ...any) { l.fatal = fmt.Errorf(format, args...) }
