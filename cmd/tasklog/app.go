package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/connect"
	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/terminal"
)

// app is what commands share: their streams, and their way to the log.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// out is for data and messages for everything else.
	out, messages *terminal.Printer

	link connect.Conn
	// parsed is true once the command line has been found valid.
	parsed bool
	// abort ends the command's context with a cause.
	abort  context.CancelCauseFunc
	warnMu sync.Mutex
}

// warn writes a message. It is safe for concurrent use.
func (a *app) warn(format string, args ...any) {
	a.warnMu.Lock()
	defer a.warnMu.Unlock()
	a.messages.Printf("tasklog: "+format, args...)
}

// configure reads the environment.
func (a *app) configure() (err error) {
	a.link.Settings, err = connect.FromEnvironment()
	return err
}

// drainTimeout bounds how long a command spends on earlier commands' spools before its own work.
const drainTimeout = 30 * time.Second

// connect opens the link, and delivers what earlier recorders had to leave in spools.
// A permission that the server denies ends the command.
func (a *app) connect(ctx context.Context) (*api.Client, error) {
	if err := a.configure(); err != nil {
		return nil, err
	}
	a.link.OnDenied(a.abort)
	if err := a.link.Open(ctx); err != nil {
		return nil, err
	}
	// A reader's credentials cannot deliver a spool, which is no reason not to read.
	draining, stop := a.link.UntilDenied(ctx)
	defer stop()
	a.drain(draining)
	return api.New(a.link.JS), nil
}

// connectToLog is for commands that read the log itself, and need no views.
func (a *app) connectToLog(ctx context.Context) (eventlog.Log, error) {
	_, err := a.connect(ctx)
	if err == nil && a.link.Private() {
		// A new daemon has made its log by the time that it answers. If it never does, the log may be there all the same.
		_, _ = query.Runs.CallRetrying(ctx, a.link.JS.Conn(), query.RunsRequest{Limit: 1})
	}
	return eventlog.Open(a.link.JS), err
}

// drain delivers spools. A failure is only a warning.
func (a *app) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	frames, err := a.link.Spools().Drain(ctx, a.link.JS)
	if frames > 0 {
		a.warn("delivered %s from the spool of an earlier run", terminal.Count(frames, "frame"))
	}
	if err != nil && !errors.Is(context.Cause(ctx), context.Canceled) {
		a.warn("%v", err)
	}
}

// outbox returns the sink for an input that cannot wait. It connects in the background, so nothing
// about the log can hold up or end the command. Then it calls connected, if that is not nil.
func (a *app) outbox(ctx context.Context, config record.OutboxConfig, connected func(jetstream.JetStream)) *record.SpoolingSink {
	var once sync.Once
	a.link.OnDenied(func(err error) { once.Do(func() { a.warn("%v", err) }) })
	config.Spools, config.Meanwhile = a.link.Spools(), a.drain
	config.Warn = func(message string) { a.warn("%s", message) }
	config.Connect = func(ctx context.Context) (jetstream.JetStream, error) {
		if err := a.link.Open(ctx); err != nil {
			return nil, err
		}
		if connected != nil {
			connected(a.link.JS)
		}
		return a.link.JS, nil
	}
	return record.NewSpoolingSink(ctx, config)
}

// untilInterrupted returns a context that ends on the first interrupt. A second one ends the process.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// noteBehind says so if a read could not wait for the views to catch up.
func (a *app) noteBehind(behind uint64) {
	if behind > 0 {
		a.warn("the views are %s behind the log; see `tasklog status`", terminal.Count(behind, "event"))
	}
}

// noteLeftOut says how many of a list were cut off by its limit, and how many are hidden.
func (a *app) noteLeftOut(cut, hidden int, noun string) {
	if cut > 0 {
		a.messages.Printf("%s cut off; --limit 0 shows all.", terminal.Count(cut, "more "+noun))
	}
	if hidden > 0 {
		a.messages.Printf("%s hidden (foreground, ambient or a copy); --all shows them.", terminal.Count(hidden, noun))
	}
}
