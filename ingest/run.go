package ingest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/process"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
	"github.com/tasklog-dev/tasklog/internal/shell"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Exit is how a process ended.
type Exit struct {
	// Code is the exit status as a shell gives it: 128 plus the number of a fatal signal, 127 for a program
	// that was not found, and 126 for one that could not be started.
	Code int
	// Signal is the fatal signal, or 0.
	Signal syscall.Signal
}

// RunConfig describes the agent that [Recorder.Run] starts.
type RunConfig struct {
	// Options has the labels and the redaction. Its KeepOpen has no effect.
	Options
	// Args is the program and its arguments. It runs with this process's environment and folder.
	Args []string
	// Stdin, Stdout and Stderr are the agent's streams. As in os/exec, one that is nil is the null device.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Observe, if not nil, is given each event as [Decode] would yield it, whether or not the log is reachable.
	// Its calls come one at a time, and have ended when Run returns.
	Observe func(tasklog.Event)
}

// RunResult is the outcome of an agent and of its recording.
type RunResult struct {
	// Started is false if there was no process.
	Started bool
	Exit    Exit
	// Report is empty unless the log has taken everything.
	Report Report
	// Incomplete is true if some frames had to be dropped or could not be read, so that neither the log nor a spool has them.
	Incomplete bool
}

// Run starts an agent and records its output, as `tasklog run` does. Its streams pass through unchanged, and
// while it runs, the signals that this process gets are passed on to it. If it takes control requests on its
// input, its tasks can be stopped through package api. If ctx ends, the agent is sent SIGTERM.
//
// The output of `codex exec --json` only names a thread. Run then records the rollouts of that thread and its
// subagents from Codex's home, as this process's environment names it.
//
// Nothing that goes wrong with the recording affects the agent. So if the result says Started, its Exit holds
// even when there is an error too, such as [ErrSpooled] or [ErrNoFrames].
func (r *Recorder) Run(ctx context.Context, config RunConfig) (RunResult, error) {
	if len(config.Args) == 0 {
		return RunResult{}, invalidf("there is no program to run")
	}
	decoding, err := decoderOptions("", config.Labels, config.redaction(config.Args))
	if err != nil {
		return RunResult{}, err
	}
	startedAt := time.Now()
	child, relay, err := startAgent(config)
	if err != nil {
		return RunResult{Exit: Exit(shell.StartFailure(err))}, err
	}
	defer child.ReleaseSignals()
	stopWatching := context.AfterFunc(ctx, child.Terminate)
	defer stopWatching()

	// The recording outlives ctx, to log how the agent ended.
	ctx = context.WithoutCancel(ctx)
	describeProcess(ctx, &decoding, config.Args)
	result, err := r.recordAgent(ctx, child, relay, decoding, config.Observe, startedAt)
	result.Started = true
	result.Exit = Exit(child.Wait())
	return result, err
}

// startAgent starts the child. If it takes control requests, it is put behind a relay, which is nil otherwise.
func startAgent(config RunConfig) (*process.Child, *process.Relay, error) {
	stdout := cmp.Or(config.Stdout, io.Discard)
	control := registry.Control(config.Args)
	if control == nil || config.Stdin == nil {
		child, err := process.Start(config.Args, config.Stdin, stdout, config.Stderr)
		return child, nil, err
	}
	relay, err := process.NewRelay(control, stdout)
	if err != nil {
		return nil, nil, err
	}
	child, err := process.Start(config.Args, relay.Stdin, relay.Stdout, config.Stderr)
	if err != nil {
		relay.Close()
		return nil, nil, err
	}
	go relay.CopyInput(config.Stdin)
	return child, relay, nil
}

// recordAgent records a child's output to its end, and waits for the log.
func (r *Recorder) recordAgent(ctx context.Context, child *process.Child, relay *process.Relay, options decode.Options, observe func(tasklog.Event), startedAt time.Time) (RunResult, error) {
	// Without a relay the listener is given no run, so it takes no requests.
	listener := process.NewControlListener(ctx, relay.HandleControl)
	defer listener.Close()
	spooler := r.newSink(ctx, spool.SinkConfig{}, listener.Connect)
	sink := withObserver(spooler, observe)
	emptyRun := decode.NewEmptyRun(options)

	reader := inputReader{sink: sink, options: options, closed: func() *stored.Closed {
		exit := child.Wait()
		return &stored.Closed{ExitCode: &exit.Code, Signal: exit.SignalName()}
	}}
	if relay != nil {
		reader.options.Opened.CanStop = true
		reader.sink = relay.Sink(listener.Sink(sink))
	}
	announced := newAnnouncedSessions(sink, options, startedAt)
	reader.options.Watch = announced.watch
	tally, err := reader.read(child)
	_, _ = io.Copy(io.Discard, child) // The child would block if the recording had stopped reading early.
	foundFiles, filesErr := announced.finish(*reader.closed())
	noFrames := tally.NoFrames()
	if len(announced.sessions) == 0 {
		err = errors.Join(err, cmp.Or(tally.Loss(), noFrames))
	} else {
		err = errors.Join(err, tally.Loss(), filesErr)
	}
	isEmpty := noFrames != nil && !foundFiles
	if isEmpty {
		// A process that emitted no frames still gets a run, so that the log shows that it ran.
		err = errors.Join(err, emptyRun.Close(sink, *reader.closed()))
	}
	for _, note := range tally.Notes {
		r.notifyf("%s", note)
	}

	flushErr := r.closeSink(spooler)
	lostFiles := filesErr != nil && !isEmpty
	result := RunResult{Incomplete: spooler.Lost() || lostFiles}
	if flushErr != nil {
		return result, errors.Join(err, flushErr)
	}
	if relay != nil {
		relay.MergeResults()
	}
	if foundFiles {
		result.Report = newReport(append(announced.inputs(), &decode.File{Tally: tally, Found: true}), 0)
		// A file that was lost is among the failures too.
		return result, cmp.Or(err, errors.Join(result.Report.Failures...))
	}
	result.Report, _ = singleInputReport(tally) // Its failures are among the errors that are joined here.
	for _, recording := range tally.Recordings {
		err = errors.Join(err, recording.Result.Err)
	}
	return result, err
}

// withObserver returns a sink that gives each step's events to observe, and then passes the step to next.
// If observe is nil, it returns next.
func withObserver(next appender.Sink, observe func(tasklog.Event)) appender.Sink {
	if observe == nil {
		return next
	}
	return &teeSink{next: next, observer: newEventSink(func(e tasklog.Event) bool {
		observe(e)
		return true
	})}
}

// teeSink puts each step into two sinks, one step at a time.
type teeSink struct {
	mu             sync.Mutex
	observer, next appender.Sink
}

func (s *teeSink) Put(step appender.Step) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.observer.Put(step); err != nil {
		return err
	}
	return s.next.Put(step)
}
