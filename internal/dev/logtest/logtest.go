// Package logtest gives tests a real NATS server with a tasklog on it.
//
// [New] starts a server, a projector and a query service, [NewCluster] three servers, and [NewBare] only one
// server. A [Proxy] in front of a server cuts, stalls or slows its connections. Everything listens on loopback, keeps
// its files in a temporary folder, and is stopped when the test ends. Helpers fail the test instead of returning
// errors, and [Until] waits for a condition, so that no test needs to sleep.
package logtest

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/projector"
)

// waitTimeout is how long a condition may take to come true. Only a test that is failing waits that long.
const waitTimeout = time.Minute

// Log is a server on loopback, with its store in a temporary folder. It ends with its test.
type Log struct {
	JS     jetstream.JetStream
	Client *api.Client
	// Options configures the next start of the server.
	Options server.Options

	t      testing.TB
	server *server.Server
}

// New returns a log with a projector and a query service.
func New(t testing.TB) *Log {
	l := NewBare(t)
	l.Project(projector.Config{})
	l.Serve()
	l.Tasks() // This waits until the streams and the first generation exist.
	return l
}

// NewBare returns a server on which nothing runs yet.
func NewBare(t testing.TB) *Log { return newBare(t, func(*server.Options) {}) }

func newBare(t testing.TB, configure func(*server.Options)) *Log {
	l := &Log{t: t, Options: server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, NoLog: true,
	}}
	configure(&l.Options)
	l.Start()
	t.Cleanup(l.Stop)
	l.JS = l.Connect()
	l.Client = api.New(l.JS)
	return l
}

// Start starts the server, on the port and the store that it had before.
func (l *Log) Start() {
	l.t.Helper()
	srv, err := server.NewServer(l.Options.Clone())
	if err != nil {
		l.t.Fatal(err)
	}
	l.server = srv
	l.server.Start()
	if !l.server.ReadyForConnections(waitTimeout) {
		l.t.Fatal("the server did not start")
	}
	l.Options.Port = l.server.Addr().(*net.TCPAddr).Port
}

// Stop stops the server. Its connections keep trying to reconnect.
func (l *Log) Stop() {
	l.server.Shutdown()
	l.server.WaitForShutdown()
}

// Server returns the server that is running.
func (l *Log) Server() *server.Server { return l.server }

// URL returns the server's address.
func (l *Log) URL() string { return l.server.ClientURL() }

// Connect opens another connection.
func (l *Log) Connect() jetstream.JetStream {
	l.t.Helper()
	nc, err := nats.Connect(l.URL(), nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0))
	if err != nil {
		l.t.Fatal(err)
	}
	l.t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	if err != nil {
		l.t.Fatal(err)
	}
	return js
}

// Project runs a projector on a connection of its own, until stop is called or the test ends.
func (l *Log) Project(config projector.Config) (stop func()) {
	js := l.Connect()
	config.Logger = l.logger()
	return l.Go(func(ctx context.Context) error { return projector.Run(ctx, js, config) })
}

// Serve is like Project for a query service.
func (l *Log) Serve() (stop func()) {
	js := l.Connect()
	return l.Go(func(ctx context.Context) error {
		return api.Serve(ctx, js, api.ServeConfig{SingleReplica: true, Logger: l.logger()})
	})
}

func (l *Log) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l.t.Output(), nil)) }

// Go runs work until stop is called or the test ends, and fails the test if it returns an error.
func (l *Log) Go(work func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			l.t.Error(err)
		}
	})
	l.t.Cleanup(stop)
	return stop
}

// Import records text and closes its runs.
func (l *Log) Import(text string) ingest.Report {
	l.t.Helper()
	return l.ImportWith(text, ingest.Options{})
}

// ImportWith records text with the given options.
func (l *Log) ImportWith(text string, options ingest.Options) ingest.Report {
	l.t.Helper()
	report, err := ingest.Import(l.t.Context(), l.JS, strings.NewReader(text), options)
	if err != nil {
		l.t.Fatal(err)
	}
	return report
}

// Tasks returns every task, hidden ones too, once the views have caught up with the log.
func (l *Log) Tasks() []tasklog.Task {
	l.t.Helper()
	var list *api.TaskList
	Until(l.t, "the views have caught up", func() bool {
		var err error
		list, err = l.Client.List(l.t.Context(), tasklog.Filter{All: true}, api.ListOptions{Limit: -1})
		if err != nil {
			l.t.Fatal(err)
		}
		return list.Behind == 0
	})
	return list.Tasks
}

// Rebuild runs a rebuild to its end, and returns its final state. It fails the test if the rebuild fails.
func (l *Log) Rebuild(request protocol.RebuildRequest) (job tasklog.RebuildState) {
	l.t.Helper()
	// idle reports whether no rebuild is running, and keeps the state of the latest one in job.
	idle := func() bool {
		state, err := protocol.Projector.CallRetrying(l.t.Context(), l.JS.Conn(), struct{}{})
		if state.Rebuild != nil {
			job = *state.Rebuild
		}
		return err == nil && (state.Rebuild == nil || job.Done)
	}
	l.Tasks() // This waits until the first generation exists.
	Until(l.t, "no rebuild is in progress", idle)
	if _, err := protocol.Rebuild.CallRetrying(l.t.Context(), l.JS.Conn(), request); err != nil {
		l.t.Fatal(err)
	}
	Until(l.t, "the rebuild is done", idle)
	if job.Error != "" {
		l.t.Fatal(job.Error)
	}
	return job
}

// Status returns the health of the log, once the views have had time to catch up.
func (l *Log) Status() tasklog.Health {
	l.t.Helper()
	health, err := protocol.Status.CallRetrying(l.t.Context(), l.JS.Conn(), protocol.StatusRequest{Wait: true})
	if err != nil {
		l.t.Fatal(err)
	}
	return health
}

// Until returns once a condition holds, and fails the test if that takes over a minute.
// what describes the condition, and completes the message "gave up waiting until".
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(waitTimeout)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}
