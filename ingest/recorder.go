package ingest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

const (
	defaultSpoolLimit   = 256 << 20
	defaultFlushTimeout = 10 * time.Second
	// drainTimeout bounds the time that is spent on delivering earlier recorders' spools.
	drainTimeout = 30 * time.Second
)

// Config is the settings of a [Recorder]. It needs either JetStream or Connect.
type Config struct {
	// JetStream is the connection to the log.
	JetStream jetstream.JetStream
	// Connect is for a log that may be unreachable at first. It is called when the log is needed, and not again once
	// it has succeeded. While an agent is being recorded, that happens in the background and is retried.
	Connect func(context.Context) (jetstream.JetStream, error)

	// Dir is a folder for spools, output files and followers' checkpoints. Any number of recorders may share
	// one. If it is empty, up to 16 MiB of frames wait in memory, and [Recorder.Exec] cannot be used.
	Dir string
	// LogName tells apart the logs whose recorders share a Dir. A spool drains only to the log that it names.
	LogName string
	// SpoolLimit is the size limit of one spool in bytes. Past it, frames are dropped and the run shows a gap.
	// The default is 256 MiB.
	SpoolLimit int64
	// FlushTimeout is how long to wait for the log once a live input has ended. The default is 10 seconds.
	FlushTimeout time.Duration

	// Notify, if not nil, is given sentences for the user, such as that frames are waiting for the log.
	// It is called from any goroutine.
	Notify func(message string)
	// BeforeFlush, if not nil, is called when the recorder has nothing left to do but wait for the log.
	// A program that starts its server on demand can do so then.
	BeforeFlush func()
}

// Recorder records files, processes and running agents in one log. It is safe for concurrent use, and holds
// nothing that needs closing.
//
// A live agent is never made to wait: its frames go to a spool in [Config.Dir] first, and from there to the
// log whenever that answers. Once connected, such a recording also delivers the spools of earlier ones.
type Recorder struct {
	config Config

	// connecting guards js, and lets only one call to Connect run at a time.
	connecting sync.Mutex
	js         jetstream.JetStream
}

// NewRecorder returns a recorder. It neither connects nor touches its folder yet.
func NewRecorder(config Config) *Recorder {
	config.SpoolLimit = cmp.Or(config.SpoolLimit, defaultSpoolLimit)
	config.FlushTimeout = cmp.Or(config.FlushTimeout, defaultFlushTimeout)
	return &Recorder{config: config, js: config.JetStream}
}

// Drain delivers and removes the spools that earlier recorders left for this log, oldest first, and returns
// how many frames were new to it. It gives up after 30 seconds, and the rest stays for the next call.
func (r *Recorder) Drain(ctx context.Context) (frames int, err error) {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	js, err := r.connect(ctx)
	if err != nil {
		return 0, err
	}
	frames, err = r.spools().Drain(ctx, js)
	if frames > 0 {
		r.notifyf("delivered %s from the spool of an earlier run", textfmt.Count(frames, "frame"))
	}
	return frames, err
}

// Spools returns the paths of the spools in the recorder's folder that hold frames, whichever log they are for.
func (r *Recorder) Spools() []string { return r.spools().Waiting() }

// connect returns the connection to the log, and makes it if there is none yet.
func (r *Recorder) connect(ctx context.Context) (jetstream.JetStream, error) {
	r.connecting.Lock()
	defer r.connecting.Unlock()
	if r.js != nil {
		return r.js, nil
	}
	if r.config.Connect == nil {
		return nil, invalidf("the recorder's Config has neither JetStream nor Connect")
	}
	js, err := r.config.Connect(ctx)
	if err != nil {
		return nil, err
	}
	r.js = js
	return js, nil
}

// subdir returns the path of a folder within the recorder's, or "" if it has none.
func (r *Recorder) subdir(name string) string {
	if r.config.Dir == "" {
		return ""
	}
	return filepath.Join(r.config.Dir, name)
}

// createDir creates the recorder's folder at the start of a recording. Nothing does so later, so a folder that is
// deleted meanwhile stays deleted. A failure shows when the folder is used.
func (r *Recorder) createDir() {
	if r.config.Dir != "" {
		_ = os.MkdirAll(r.config.Dir, 0o700)
	}
}

func (r *Recorder) spools() spool.Dir {
	return spool.Dir{Path: r.subdir("spool"), Log: r.config.LogName, Limit: r.config.SpoolLimit}
}

func (r *Recorder) notifyf(format string, args ...any) {
	if r.config.Notify != nil {
		r.config.Notify(fmt.Sprintf(format, args...))
	}
}

// newSink returns the sink for an input that cannot wait. It connects in the background, so nothing about
// the log can hold up the agent. Once it has a connection, and before it sends anything, it calls connected if that
// is not nil.
func (r *Recorder) newSink(ctx context.Context, config spool.SinkConfig, connected func(jetstream.JetStream)) *spool.Sink {
	r.createDir()
	config.Spools = r.spools()
	config.Warn = r.config.Notify
	config.Connect = func(ctx context.Context) (jetstream.JetStream, error) {
		js, err := r.connect(ctx)
		if err == nil && connected != nil {
			connected(js)
		}
		return js, err
	}
	config.AfterConnect = func(ctx context.Context) {
		if _, err := r.Drain(ctx); err != nil && ctx.Err() == nil {
			r.notifyf("%v", err)
		}
	}
	return spool.NewSink(ctx, config)
}

// closeSink waits up to FlushTimeout for the log to store what the sink still holds.
func (r *Recorder) closeSink(sink *spool.Sink) error {
	r.beforeFlush()
	return sink.Close(r.config.FlushTimeout)
}

func (r *Recorder) beforeFlush() {
	if r.config.BeforeFlush != nil {
		r.config.BeforeFlush()
	}
}
