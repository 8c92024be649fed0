package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/ingest"
)

// recorder returns a recorder for the log and the home that the environment names.
func (a *app) recorder(config ingest.Config) *ingest.Recorder {
	config.Dir = string(a.link.Home)
	config.LogName = a.link.Name()
	config.SpoolLimit = a.link.SpoolLimit
	config.Notify = func(message string) { a.warn("%s", message) }
	config.BeforeFlush = a.link.EnableRestart
	return ingest.NewRecorder(config)
}

// liveRecorder returns a recorder for an agent that is running. Nothing about the log may end such a command,
// so a permission that the server denies is only a warning.
func (a *app) liveRecorder(flushTimeout time.Duration) *ingest.Recorder {
	var once sync.Once
	a.link.OnDenied(func(err error) { once.Do(func() { a.warn("%v", err) }) })
	return a.recorder(ingest.Config{FlushTimeout: flushTimeout, Connect: func(ctx context.Context) (jetstream.JetStream, error) {
		err := a.link.Open(ctx)
		return a.link.JS, err
	}})
}

// fileRecorder returns a recorder for input that can wait. It connects as commands that read do.
func (a *app) fileRecorder() *ingest.Recorder {
	return a.recorder(ingest.Config{Connect: func(ctx context.Context) (jetstream.JetStream, error) {
		_, err := a.connect(ctx)
		return a.link.JS, err
	}})
}

// unlessSpooled turns frames that wait in a spool into a warning. Nothing is lost, so a pipeline has no reason to fail.
func unlessSpooled(err error) error {
	if errors.Is(err, ingest.ErrSpooled) {
		return exitf(0, "%w", err)
	}
	return err
}
