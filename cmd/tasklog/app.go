package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/connect"
	"github.com/tasklog-dev/tasklog/ingest"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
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
	if _, err := a.recorder(ingest.Config{JetStream: a.link.JS}).Drain(draining); err != nil && !errors.Is(context.Cause(draining), context.Canceled) {
		a.warn("%v", err)
	}
	return api.New(a.link.JS), nil
}

// connectToLog is for commands that read the log itself, and need no views.
func (a *app) connectToLog(ctx context.Context) (eventlog.Log, error) {
	client, err := a.connect(ctx)
	if err == nil && a.link.Private() {
		// A new daemon has made its log by the time that it answers. If it never does, the log may be there all the same.
		_, _ = client.Runs(ctx, tasklog.RunFilter{}, api.ListOptions{Limit: 1})
	}
	return eventlog.Open(a.link.JS), err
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
		a.warn("the views are %s behind the log; see `tasklog status`", textfmt.Count(behind, "event"))
	}
}

// noteLeftOut says how many of a list were cut off by its limit, and how many are hidden.
func (a *app) noteLeftOut(cut, hidden int, noun string) {
	if cut > 0 {
		a.messages.Printf("%s cut off; --limit 0 shows all.", textfmt.Count(cut, "more "+noun))
	}
	if hidden > 0 {
		a.messages.Printf("%s hidden (foreground, ambient or a copy); --all shows them.", textfmt.Count(hidden, noun))
	}
}
