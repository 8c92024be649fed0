package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/connect"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// app holds what all commands share: the standard streams, and the connection to the log.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// out writes data to stdout.
	out *terminal.Printer
	// messages writes everything else to stderr.
	messages *terminal.Printer
	// warnMu keeps warnings from different goroutines apart.
	warnMu sync.Mutex

	// conn has its settings after configure, and is open after connect.
	conn connect.Conn
	// commandLineValid is true once the flags and arguments have been accepted. Until then, every error is
	// a usage error.
	commandLineValid bool
	// settingsFileErr is set for a command that records, if the settings file has a mistake.
	settingsFileErr error
	// abort cancels the command's context. Its cause becomes the command's error.
	abort context.CancelCauseFunc
	// bundlePath, if not empty, is a bundle that connect opens in place of the log.
	bundlePath string
	// cleanups holds the functions that onExit was given.
	cleanups []func()
}

// onExit has a function called when the command ends, before those that were given earlier.
func (a *app) onExit(cleanup func()) { a.cleanups = append(a.cleanups, cleanup) }

func (a *app) cleanUp() {
	for _, cleanup := range slices.Backward(a.cleanups) {
		cleanup()
	}
}

// configure reads the settings of the connection from the environment.
func (a *app) configure() (err error) {
	a.conn.Settings, err = connect.FromEnvironment()
	return cmp.Or(err, a.settingsFileErr)
}

// connect opens the connection unless it is open, and delivers the frames that earlier recorders had to leave in
// spools. From then on, a permission that the server denies aborts the command.
func (a *app) connect(ctx context.Context) (*api.Client, error) {
	if a.conn.IsOpen() {
		return api.New(a.conn.JS), nil
	}
	if a.bundlePath != "" {
		if err := a.openBundle(ctx); err != nil {
			return nil, err
		}
		return api.New(a.conn.JS), nil
	}
	if err := a.configure(); err != nil {
		return nil, err
	}
	a.conn.OnDenied(a.abort)
	if err := a.conn.Open(ctx); err != nil {
		return nil, err
	}
	a.drainSpools(ctx)
	// An installed daemon records even if commands read another log, so they start it in that case too.
	if !a.conn.Private() && a.conn.Home.Installed() {
		if _, err := a.conn.Home.Ensure(ctx); err != nil {
			a.warn("this machine's agents are not being recorded: %v", err)
		}
	}
	return api.New(a.conn.JS), nil
}

// drainSpools delivers what waits in spools. A failure is only a warning, because a reader's credentials
// cannot deliver a spool, and that is no reason not to read.
func (a *app) drainSpools(ctx context.Context) {
	ctx, stop := a.conn.UntilDenied(ctx)
	defer stop()
	_, err := a.recorder(ingest.Config{JetStream: a.conn.JS}).Drain(ctx)
	cancelled := errors.Is(context.Cause(ctx), context.Canceled)
	if err != nil && !cancelled {
		a.warn("%v", err)
	}
}

// connectToLog connects for a command that reads the log itself, and needs no views.
func (a *app) connectToLog(ctx context.Context) (eventlog.Log, error) {
	client, err := a.connect(ctx)
	if err == nil && a.conn.Private() {
		// A new daemon has created its log by the time that it answers a query. The error is ignored,
		// because the log may exist even if the daemon never answers.
		_, _ = client.Runs(ctx, tasklog.RunFilter{}, api.ListOptions{Limit: 1})
	}
	return eventlog.Open(a.conn.JS), err
}

// untilInterrupted returns a context that ends on the first SIGINT or SIGTERM. A second one ends the process.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// warn writes a warning or an error to stderr. Every line starts with the program's name, so that
// no text of an agent's does. It is safe for concurrent use.
func (a *app) warn(format string, args ...any) {
	a.warnMu.Lock()
	defer a.warnMu.Unlock()
	const prefix = "tasklog: "
	a.messages.Printf("%s", prefix+strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "\n"+prefix))
}

// warnIfBehind warns if a read was answered while the views were some events behind the log.
func (a *app) warnIfBehind(events uint64) {
	if events > 0 {
		a.warn("the views are %s behind the log; see `tasklog status`", textfmt.Count(events, "event"))
	}
}

// printNote passes on the note of a reply, if it has one.
func (a *app) printNote(note string) {
	if note != "" {
		a.warn("%s", note)
	}
}

// noteNoMatch says that a list of tasks or runs is empty. It says how to record some only if the log is.
func (a *app) noteNoMatch(ctx context.Context, client *api.Client, plural string) {
	runs, err := client.Runs(ctx, tasklog.RunFilter{}, api.ListOptions{Limit: 1})
	switch {
	case err != nil || len(runs.Runs) > 0:
		a.messages.Printf("No %s match.", plural)
	case a.conn.Home.Installed():
		a.messages.Printf("No %s match, because the log is empty. `tasklog status` shows what is being recorded.", plural)
	default:
		a.messages.Printf("No %s match, because the log is empty. `tasklog install`, `run` and `ingest` record them.", plural)
	}
}

// noteCutOff says how many items --limit has cut off a list, if any.
func (a *app) noteCutOff(count int, noun string) {
	if count > 0 {
		a.messages.Printf("%s cut off; --limit 0 shows all.", textfmt.Count(count, "more "+noun))
	}
}

// noteHidden says how many more tasks --all would show, if any.
func (a *app) noteHidden(count int) {
	if count > 0 {
		a.messages.Printf("%s hidden (foreground, ambient or a copy); --all shows them.", textfmt.Count(count, "task"))
	}
}

// nonNil returns an empty slice in place of nil, so that JSON shows [] and not null.
func nonNil[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
