package supervise

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sys/unix"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/process"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
	"github.com/tasklog-dev/tasklog/internal/outfile"
	"github.com/tasklog-dev/tasklog/internal/shell"
	"github.com/tasklog-dev/tasklog/internal/source/exec"
)

// exitCannotStart is the exit code for a command that was not started because it could not be recorded.
const exitCannotStart = 126

var errNoCaller = errors.New("a supervisor is started only by `tasklog exec`")

// ServeConfig is the settings of [Serve].
type ServeConfig struct {
	// Output is the folder in which the command's output file is created.
	Output outfile.Dir
	// Options returns the options with which to record a job.
	Options func(Job) (decode.Options, error)
	// NewSink returns the sink that delivers to the log. The sink must call connected before it sends anything.
	NewSink func(connected func(jetstream.JetStream)) *spool.Sink
	// FlushTimeout is how long the supervisor tries to log an outcome that no caller is waiting for.
	// After that, the outcome stays in the spool.
	FlushTimeout time.Duration
	// Disconnect is called once the log is no longer needed.
	Disconnect func()
}

// Serve runs and records the job of the [Call] that started this process. After the outcome has been
// delivered, it goes on copying to the output file until the command's descendants have closed their output.
func Serve(ctx context.Context, config ServeConfig) error {
	socket, err := inheritedSocket()
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 1)
	shell.Catch(signals, unix.SIGHUP, unix.SIGINT, unix.SIGTERM)
	caller := newCallerConn(socket)
	first, ok := caller.receive()
	if !ok || first.Kind != startJob || first.Job == nil {
		return errNoCaller
	}

	s := newSupervisor(*first.Job, caller)
	if err := s.prepare(config); err != nil {
		caller.sendLast(report{Exit: &shell.Exit{Code: exitCannotStart}}, fmt.Errorf("the command was not started: %w", err))
		return err
	}
	defer s.outputFile.Close()
	if err := s.startCommand(first.Stream); err != nil {
		_ = os.Remove(s.outputFile.Path) // If this fails, a later sweep removes the file.
		caller.sendLast(report{Exit: new(shell.StartFailure(err))}, err)
		return err
	}

	listener := process.NewControlListener(ctx, s.handleControl)
	s.sink = config.NewSink(listener.Connect)
	s.journal = newJournal(listener.Sink(s.sink), s.taskID, s.options)
	s.agent = newAgentReader(s.sink, s.taskID, s.options)
	s.recordStart()
	s.scheduleBackground()
	s.group.readOutput(s.handleOutput)
	go s.handleCallerRequests()
	go func() {
		<-signals
		s.stop(exec.BySignal)
	}()
	config.Output.Sweep(s.startedAt)

	exit := s.group.wait()
	s.deliverOutcome(exit, config.FlushTimeout)
	listener.Close()
	config.Disconnect()
	<-caller.done // A receipt may still be on its way.
	signal.Stop(signals)
	s.group.copyRemainder(s.outputFile)
	return nil
}

// inheritedSocket returns the socket to the caller, and makes sure that the command inherits neither the
// socket nor the variable that names it.
func inheritedSocket() (*os.File, error) {
	fd, err := strconv.Atoi(os.Getenv(socketVariable))
	if err != nil {
		return nil, errNoCaller
	}
	os.Unsetenv(socketVariable)
	unix.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "caller"), nil
}
