package ingest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/redact"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
	"github.com/tasklog-dev/tasklog/ingest/internal/supervise"
	"github.com/tasklog-dev/tasklog/internal/outfile"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

const defaultMaxOutput = 64 << 20

// ExecConfig describes the command that [Recorder.Exec] runs as a task.
type ExecConfig struct {
	// Options has the labels and the redaction. Its KeepOpen has no effect.
	Options
	// Args is the program and its arguments. It runs with this process's environment and folder.
	Args []string
	// Title is what the task is called. The default is the command line.
	Title string
	// SupervisorArgs are the arguments with which this same program calls [Recorder.Supervise].
	SupervisorArgs []string

	// YieldAfter is how long the command may run before it moves to the background. If it is 0, that is at once.
	YieldAfter time.Duration
	// Timeout, unless it is 0, is when the command is stopped, in the background too.
	Timeout time.Duration
	// KillAfter is how long a stop waits between SIGTERM and SIGKILL.
	KillAfter time.Duration
	// MaxOutput is the largest size of the output file, which then keeps the start and the end of the output.
	// It is at least 1 KiB, and the default is 64 MiB.
	MaxOutput int64

	// Stdin, Stdout and Stderr are the command's streams while it is in the foreground. As in os/exec,
	// one that is nil is the null device.
	Stdin          *os.File
	Stdout, Stderr io.Writer
}

// ExecResult says how a command ended, or that it moved to the background.
type ExecResult struct {
	// Background is nil if the command ended in the foreground, with Exit. The Code of a time-out is 124.
	Background *BackgroundTask
	Exit       Exit
	// MidLine is true if the standard output so far does not end with a newline.
	MidLine bool
}

// BackgroundTask is a command that goes on after [Recorder.Exec] has returned.
type BackgroundTask struct {
	// ID and TaskID are those of the task's view.
	ID         string `json:"id"`
	TaskID     string `json:"task_id"`
	OutputFile string `json:"output_file"`
	PID        int    `json:"pid"`
}

// Exec runs a command as a task, as `tasklog exec` does. It returns when the command ends, or when it moves to
// the background, where it outlives this process. Its outcome reaches either the caller or the log's
// notices, never both. Until Exec returns, signals are passed on, and the end of ctx sends SIGTERM.
//
// The command is the child of a supervisor, which is this program started again with SupervisorArgs.
func (r *Recorder) Exec(ctx context.Context, config ExecConfig) (ExecResult, error) {
	job, err := config.job()
	if err != nil {
		return ExecResult{}, err
	}
	if r.config.Dir == "" {
		return ExecResult{}, ErrNoOutputDir
	}
	if err := outfile.In(r.config.Dir).Prepare(); err != nil {
		return ExecResult{}, fmt.Errorf("%w: %w", ErrNoOutputDir, err)
	}
	outcome, err := supervise.Call(ctx, supervise.CallConfig{
		Job:    job,
		Args:   config.SupervisorArgs,
		Stdin:  config.Stdin,
		Stdout: cmp.Or(config.Stdout, io.Discard),
		Stderr: cmp.Or(config.Stderr, io.Discard),
	})
	for _, message := range outcome.Messages {
		r.notifyf("%s", message)
	}
	return ExecResult{Background: (*BackgroundTask)(outcome.Receipt), Exit: Exit(outcome.Exit), MidLine: outcome.MidLine}, err
}

// job checks the settings, and returns them as they are sent to the supervisor.
func (c ExecConfig) job() (supervise.Job, error) {
	job := supervise.Job{
		Argv:       c.Args,
		Title:      c.Title,
		Command:    shell.Quote(c.Args),
		YieldAfter: c.YieldAfter,
		Timeout:    c.Timeout,
		KillAfter:  c.KillAfter,
		MaxOutput:  cmp.Or(c.MaxOutput, defaultMaxOutput),
		Labels:     c.Labels,
		Redaction:  c.redaction(c.Args),
	}
	switch {
	case len(c.Args) == 0:
		return job, invalidf("there is no command to run")
	case len(c.SupervisorArgs) == 0:
		return job, invalidf("SupervisorArgs must say how this program is started as a supervisor")
	case min(c.YieldAfter, c.Timeout, c.KillAfter) < 0:
		return job, invalidf("YieldAfter, Timeout and KillAfter cannot be negative")
	case job.MaxOutput < outfile.MinLimit:
		return job, invalidf("MaxOutput must be at least %d", outfile.MinLimit)
	}
	if c.OmitContent && len(c.Args) > 1 {
		job.Command = shell.Quote(c.Args[:1]) + " " + redact.Omitted // The arguments may hold a prompt.
	}
	// A pattern that is not valid is the caller's error, so it is found here and not in the supervisor.
	_, err := decoderOptions("", nil, redact.Config{KeepSecrets: true, Patterns: c.Redact})
	return job, err
}

// Supervise runs and records the command of the [Recorder.Exec] that started this process, which should exit
// once it returns. The recorder needs the same Dir as the caller's. Its FlushTimeout is how long the outcome of
// a command in the background is offered to the log, before it is left in a spool.
//
// It closes the recorder's connection once the outcome is logged, because it then stays for as long as
// the command's own children write output.
func (r *Recorder) Supervise(ctx context.Context) error {
	var connection atomic.Pointer[nats.Conn]
	return supervise.Serve(ctx, supervise.ServeConfig{
		Output:       outfile.In(r.config.Dir),
		FlushTimeout: r.config.FlushTimeout,
		Options: func(job supervise.Job) (decode.Options, error) {
			options, err := decoderOptions("", job.Labels, job.Redaction)
			describeProcess(ctx, &options, job.Argv)
			return options, err
		},
		NewSink: func(connected func(jetstream.JetStream)) *spool.Sink {
			return r.newSink(ctx, spool.SinkConfig{}, func(js jetstream.JetStream) {
				connection.Store(js.Conn())
				connected(js)
			})
		},
		Disconnect: func() {
			if nc := connection.Load(); nc != nil {
				go nc.Close() // Close can block for a long time if the server is stuck.
			}
		},
	})
}
