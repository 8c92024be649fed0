package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/ingest"
)

// recorder returns a recorder for the log and the home that the environment names. Call configure first.
func (a *app) recorder(config ingest.Config) *ingest.Recorder {
	config.Dir = string(a.conn.Home)
	config.LogName = a.conn.Name()
	config.SpoolLimit = a.conn.SpoolLimit
	config.Notify = func(message string) { a.warn("%s", message) }
	// A recorder leaves a stopped daemon alone while its agent runs, but needs it for the last frames.
	config.BeforeFlush = a.conn.EnableRestart
	return ingest.NewRecorder(config)
}

// liveRecorder returns a recorder for an agent that is running. No trouble with the log may end such a
// command, so a permission that the server denies is only a warning, which is printed once.
func (a *app) liveRecorder(flushTimeout time.Duration) *ingest.Recorder {
	var once sync.Once
	a.conn.OnDenied(func(err error) {
		once.Do(func() { a.warn("%v", err) })
	})
	return a.recorder(ingest.Config{
		FlushTimeout: flushTimeout,
		Connect: func(ctx context.Context) (jetstream.JetStream, error) {
			err := a.conn.Open(ctx)
			return a.conn.JS, err
		},
	})
}

// fileRecorder returns a recorder for input that can wait. It connects as the commands that read do, so a
// permission that the server denies aborts the command.
func (a *app) fileRecorder() *ingest.Recorder {
	return a.recorder(ingest.Config{
		Connect: func(ctx context.Context) (jetstream.JetStream, error) {
			_, err := a.connect(ctx)
			return a.conn.JS, err
		},
	})
}

// succeedIfSpooled turns the error that frames are waiting in a spool into a warning with exit code 0.
// Nothing is lost, so a pipeline has no reason to fail.
func succeedIfSpooled(err error) error {
	if errors.Is(err, ingest.ErrSpooled) {
		return exitf(0, "%w", err)
	}
	return err
}
