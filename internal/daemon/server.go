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

	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// ServerOptions returns the settings of a daemon's server, except for its port and its token.
func ServerOptions(store string) *server.Options {
	return &server.Options{
		ServerName: stream.PrivateServer,
		Host:       loopback,
		Port:       server.RANDOM_PORT,
		JetStream:  true,
		StoreDir:   store,
		SyncAlways: true,
		// By default NATS derives a fixed limit from the free space at its start. The limit is put out of
		// reach, because the query service watches the free space as it changes.
		JetStreamMaxStore:      1 << 60,
		JetStreamLimits:        server.JSLimitOpts{MaxBatchSize: stream.MaxBatch},
		DisableJetStreamBanner: true,
		NoSigs:                 true,
	}
}

// startServer starts a server on the daemon's NATS port, or on a free one if the daemon has none yet.
func (d *Daemon) startServer() error {
	options := ServerOptions(d.home.storeDirForServer())
	options.Port = cmp.Or(d.NATSPort, server.RANDOM_PORT)
	options.Authorization = d.Token
	srv, err := server.NewServer(options)
	if err != nil {
		return fmt.Errorf("configure the NATS server: %w", err)
	}
	log := &serverLog{logger: d.logger, onWriteError: d.wakeMaintenance}
	srv.SetLogger(log, false, false)
	srv.Start() // Start returns once the store has been recovered.
	d.server.Store(&runningServer{Server: srv, log: log})
	if log.fatal != nil || !srv.ReadyForConnections(10*time.Second) {
		return fmt.Errorf("start the NATS server: %w", cmp.Or(log.fatal, errors.New("it did not begin to listen")))
	}
	if d.NATSPort == 0 {
		d.NATSPort = srv.Addr().(*net.TCPAddr).Port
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
		_ = d.home.store().RemoveIndexes() // If this fails, the next start reports a loss that did not happen.
		return false
	}
	return running.log.fatal == nil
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

// runningServer is one start of the NATS server, with the errors that it has logged.
type runningServer struct {
	*server.Server
	log *serverLog
}

// serverLog is the NATS server's logger. It passes on warnings and errors, and remembers the two kinds
// of failure that the server reports in no other way as they happen.
type serverLog struct {
	logger *slog.Logger
	// fatal is the error that stopped the server's start.
	fatal error
	// writeError is the first failed write.
	writeError atomic.Pointer[error]
	// onWriteError is called after each failed write.
	onWriteError func()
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
	// The first letter is left out so that "Critical" and "critical" both match.
	_, cause, isWriteError := strings.Cut(message, "ritical write error: ")
	// NATS stages a batch in a store of its own. A failed write there costs only that batch.
	inBatchStore := strings.Contains(cause, "/batches/")
	if isWriteError && !inBatchStore {
		l.writeError.CompareAndSwap(nil, new(errors.New(cause)))
		l.onWriteError()
	}
}

func (l *serverLog) Fatalf(format string, args ...any) { l.fatal = fmt.Errorf(format, args...) }

// storeDirForServer returns the path of the store, relative to the home if that is the working folder. NATS creates
// any folders that a write needs, and with an absolute path that would bring back a home that has been deleted.
func (h Home) storeDirForServer() string {
	working, _ := os.Stat(".") // If either of these fails, they are not the same.
	home, _ := os.Stat(string(h))
	if os.SameFile(working, home) {
		return storeDir
	}
	return h.Path(storeDir)
}
