package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"sync"
	"syscall"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/compressed"
	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/shell"
	"github.com/tasklog-dev/tasklog/projector"
)

// This file lets a command read a bundle in place of the log. The bundle is imported into a log that lives inside
// the command's process and listens on no port, so every flag works as it does on any other log.

// addBundleFlag adds --bundle, which excludes the command's flags that wait for a change. A first argument that
// is a bundle's file stands for the flag, so the command's Args and RunE must be set already.
func (a *app) addBundleFlag(cmd *cobra.Command, waitingFlags ...string) {
	checkArgs := cmd.Args
	run := cmd.RunE
	firstArg := 0 // It becomes 1 if the first argument is a bundle.
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		startsWithBundle := len(args) > 0 && a.bundlePath == "" && checkIsBundle(args[0]) == nil
		if startsWithBundle {
			firstArg = 1
			cobra.CheckErr(cmd.Flags().Set("bundle", args[0]))
		}
		if checkArgs == nil {
			return nil
		}
		return checkArgs(cmd, args[firstArg:])
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return run(cmd, args[firstArg:]) }
	cmd.Flags().Func("bundle", "read this bundle `file` in place of the log, with no daemon; it may also be the first argument",
		setNonEmpty(&a.bundlePath, "file's name"))
	for _, name := range waitingFlags {
		cmd.MarkFlagsMutuallyExclusive("bundle", name)
	}
}

// openBundle opens a.conn on a temporary log that holds a.bundlePath. It fails unless the whole bundle verifies.
func (a *app) openBundle(ctx context.Context) error {
	if err := checkIsBundle(a.bundlePath); err != nil {
		return fmt.Errorf("read the bundle %s: %w", a.bundlePath, err)
	}
	a.abortOnSignal()
	dir, err := os.MkdirTemp("", "tasklog-bundle-")
	if err != nil {
		return err
	}
	a.onExit(func() { os.RemoveAll(dir) })
	if err := a.startTemporaryLog(ctx, dir); err != nil {
		return fmt.Errorf("start a temporary log: %w", err)
	}

	recorder := ingest.NewRecorder(ingest.Config{JetStream: a.conn.JS, Dir: dir})
	if _, err := recorder.Import(ctx, ingest.ImportConfig{Paths: []string{a.bundlePath}}); err != nil {
		return fmt.Errorf("read the bundle: %w", err)
	}
	return awaitFolded(ctx, api.New(a.conn.JS))
}

// awaitFolded returns once the views hold the whole log. Each read waits for them only for a few seconds, and those
// of a large bundle take longer.
func awaitFolded(ctx context.Context, client *api.Client) error {
	for {
		health, err := client.Status(ctx)
		switch {
		case err != nil:
			return err
		case health.Projector != nil && health.Projector.Trouble != "":
			return fmt.Errorf("fold the bundle: %s", health.Projector.Trouble)
		case health.Lag == 0:
			return nil
		}
	}
}

// checkIsBundle reads the start of a file, because an import would take an agent's output too.
func checkIsBundle(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a file")
	}
	file, err := compressed.Open(path, io.Discard)
	if err != nil {
		return err
	}
	defer file.Close()
	start := make([]byte, len(bundle.Magic))
	if _, err := io.ReadFull(file, start); err != nil || string(start) != bundle.Magic {
		return errors.Join(file.Err(), errors.New("it is not a bundle; `tasklog export` writes one"))
	}
	return nil
}

// startTemporaryLog runs a server, a projector and a query service until the command exits, and opens a.conn on them.
func (a *app) startTemporaryLog(ctx context.Context, dir string) error {
	options := daemon.ServerOptions(dir)
	options.DontListen = true
	options.SyncAlways = false
	srv, err := server.NewServer(options)
	if err != nil {
		return err
	}
	srv.Start()
	a.onExit(srv.Shutdown)
	// By default the client prints its errors, and at the exit it may meet a server that has gone.
	nc, err := nats.Connect("", nats.InProcessServer(srv), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		return err
	}
	if err := a.conn.Adopt(ctx, nc); err != nil {
		return err
	}

	// A run that was open at the export stays open, although no recorder sends heartbeats for it here.
	const never = math.MaxInt64 / 4
	service := serveOptions{role: roleBoth, projector: projector.Config{LostAfter: never, Logger: slog.New(slog.DiscardHandler)}}
	serviceCtx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := runService(serviceCtx, a.conn.JS, service); err != nil && serviceCtx.Err() == nil {
			a.abort(err)
		}
	})
	a.onExit(running.Wait)
	a.onExit(stop)
	return a.conn.AwaitViews(ctx)
}

// abortOnSignal makes the signals that would kill the command abort it instead, so that it leaves no files behind.
// It then ends as the signal would have ended it.
func (a *app) abortOnSignal() {
	signals := make(chan os.Signal, 1)
	shell.Catch(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	go func() {
		received := <-signals
		a.abort(&exitError{status: shell.KilledBy(received.(syscall.Signal))})
	}()
}
