package supervise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sys/unix"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/process"
	"github.com/tasklog-dev/tasklog/ingest/internal/redact"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
	"github.com/tasklog-dev/tasklog/internal/outfile"
	"github.com/tasklog-dev/tasklog/internal/protocol"

	"github.com/tasklog-dev/tasklog/internal/shell"

	"github.com/tasklog-dev/tasklog/internal/source/exec"

	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

const (
	// callerPatience is how long a caller is kept waiting for the log.
	callerPatience = 3 * time.Second
	exitTimedOut   = 124
)

// Job is a command and how to run it.
type Job struct {
	Argv []string
	// Title and Command are what the log calls it. The title may be empty.
	Title, Command string
	// YieldAfter is when the command is handed over. Timeout is when it is stopped, unless it is 0.
	// KillAfter is how long a stop waits between TERM and KILL.
	YieldAfter, Timeout, KillAfter time.Duration
	MaxOutput                      int64
	// Labels and Redaction are for [Host.Options].
	Labels    map[string]string
	Redaction redact.Config
}

// Host is what a supervisor needs of its program.
type Host struct {
	Output outfile.Dir
	// Options returns how to record a job.
	Options func(Job) (decode.Options, error)
	// Outbox returns the way to the log, and calls connected before that sends anything.
	Outbox func(connected func(jetstream.JetStream)) *spool.Sink
	// Patience is how long an outcome that no caller waits for is offered to the log, before it is
	// left in the spool.
	Patience time.Duration
	// Disconnect is called when the log is no longer needed.
	Disconnect func()
}

type supervisor struct {
	Job
	caller  *connection
	process *processGroup
	file    *outfile.File
	outbox  *spool.Sink
	journal *journal
	// confirmed tells whether the caller took the exit status, or went away first.
	confirmed chan bool
	stopping  sync.WaitGroup

	mu                 sync.Mutex
	background, exited bool
	stoppedBy          string
	// forwarded holds the signals that the caller passed on.
	forwarded map[syscall.Signal]bool
}

var errNoCaller = errors.New("a supervisor is started only by `tasklog exec`")

// Serve supervises the job of the [Call] that started this process.
func Serve(ctx context.Context, host Host) error {
	socket, err := strconv.Atoi(os.Getenv(socketVariable))
	if err != nil {
		return errNoCaller
	}
	// The command is to inherit neither the socket nor its number.
	os.Unsetenv(socketVariable)
	unix.CloseOnExec(socket)
	signals := make(chan os.Signal, 1)
	shell.Catch(signals, unix.SIGHUP, unix.SIGINT, unix.SIGTERM)
	s := &supervisor{
		caller:    newConnection(os.NewFile(uintptr(socket), "caller")),
		confirmed: make(chan bool, 2), forwarded: map[syscall.Signal]bool{},
	}
	first, ok := s.caller.next()
	if !ok || first.Kind != begin || first.Job == nil {
		return errNoCaller
	}
	job := *first.Job
	s.Job = job
	options, err := host.Options(job)
	if err != nil {
		s.caller.hangUp(report{Exit: &shell.Exit{Code: 126}}, fmt.Errorf("the command was not started: %w", err))
		return err
	}
	task := newTaskID()
	if s.file, err = host.Output.Create(task, job.MaxOutput); err != nil {
		s.caller.hangUp(report{Exit: &shell.Exit{Code: 126}}, fmt.Errorf("the command was not started: %w", err))
		return err
	}
	defer s.file.Close()
	began := time.Now()
	if s.process, err = startProcess(job.Argv, os.Stdin, first.Stream); err != nil {
		_ = os.Remove(s.file.Path) // a sweep would, too
		s.caller.hangUp(report{Exit: new(shell.StartFailure(err))}, err)
		return err
	}
	os.Stdin.Close() // whoever writes to it must see the command close it

	desk := process.NewControlListener(ctx, s.obey)
	s.outbox = host.Outbox(desk.Connect)
	s.journal = newJournal(desk.Sink(s.outbox), task, options)
	s.begin(began)
	agent := newAgentReader(s.outbox, task, options)
	s.process.read(func(stream int, data []byte) {
		_, _ = s.file.Write(data) // it never fails
		s.caller.output(stream, data)
		if stream == stdout {
			agent.take(data)
		}
	})
	go s.hearCaller()
	go func() {
		<-signals
		s.stop(exec.BySignal)
	}()
	host.Output.Sweep(began)

	s.finish(s.process.wait(), agent, host.Patience)
	desk.Close()
	host.Disconnect()
	<-s.caller.closed
	signal.Stop(signals)
	s.process.copyRest(s.file)
	return nil
}

// begin logs the start and sets the timers.
func (s *supervisor) begin(at time.Time) {
	started := exec.Frame{
		Type: exec.Started, At: at, Title: s.Title, Command: s.Command, OutputFile: s.file.Path,
		PID: s.process.cmd.Process.Pid, SupervisorPID: os.Getpid(),
	}
	s.mu.Lock() // an order may come as soon as the start is logged
	if s.Timeout > 0 {
		started.Timeout = s.Timeout.String()
		time.AfterFunc(s.Timeout-time.Since(at), func() { s.stop(exec.ByTimeout) })
	}
	s.journal.write(started)
	s.mu.Unlock()
	if s.YieldAfter == 0 {
		s.handOver()
	} else {
		time.AfterFunc(s.YieldAfter-time.Since(at), func() { s.handOver() })
	}
}

func (s *supervisor) hearCaller() {
	for r, ok := s.caller.next(); ok; r, ok = s.caller.next() {
		switch r.Kind {
		case sendSignal:
			s.mu.Lock()
			s.forwarded[r.Signal] = true
			if !s.exited {
				s.process.signal(r.Signal)
			}
			s.mu.Unlock()
		case closeStream:
			s.process.outlets[r.Stream].Close()
		case confirmExit:
			s.confirmed <- true
		}
	}
	s.confirmed <- false
	s.handOver()
}

func (s *supervisor) obey(_ context.Context, order protocol.OwnerRequest) error {
	if order.Task.TaskID != s.journal.task {
		return protocol.ErrRefused.Withf("this supervisor does not run task %.40q", order.Task.TaskID)
	}
	var obeyed bool
	switch order.Action {
	case protocol.ActionStop:
		obeyed = s.stop(exec.ByRequest)
	case protocol.ActionBackground:
		obeyed = s.handOver()
	}
	if !obeyed {
		return protocol.ErrRefused.Withf("task %s has just ended", s.journal.task)
	}
	return nil
}

// handOver lets the caller go, and reports false if the command has ended in the foreground.
func (s *supervisor) handOver() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.background || s.exited {
		return s.background
	}
	s.background = true
	close(s.caller.detached)
	s.journal.write(exec.Frame{Type: exec.Backgrounded, At: time.Now()})
	receipt := &Receipt{
		ID: stored.TaskID(s.journal.session, s.journal.task), TaskID: s.journal.task,
		OutputFile: s.file.Path, PID: s.process.cmd.Process.Pid,
	}
	// The log gets the task first, so that the caller's next command finds it.
	go func() { s.caller.hangUp(report{Receipt: receipt}, s.outbox.Flush(callerPatience)) }()
	return true
}

// stop begins to end the command, and reports false if it has ended by itself.
func (s *supervisor) stop(reason string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stoppedBy == "" && !s.exited {
		s.stoppedBy = reason
		s.stopping.Go(func() { s.process.terminate(s.KillAfter) })
	}
	return s.stoppedBy != ""
}

// finish delivers the outcome: to the caller if it is still waiting, and to the log.
func (s *supervisor) finish(exit shell.Exit, agent *agentReader, patience time.Duration) {
	ended := exec.Frame{Type: exec.Ended, At: time.Now(), ExitCode: &exit.Code, Signal: exit.SignalName()}
	s.mu.Lock()
	s.exited, ended.StoppedBy = true, s.stoppedBy
	if s.forwarded[exit.Signal] {
		ended.StoppedBy = cmp.Or(s.stoppedBy, exec.BySignal)
	}
	inline := !s.background
	s.mu.Unlock()

	s.stopping.Wait()
	s.process.drain()
	closed := stored.Closed{ExitCode: ended.ExitCode, Signal: ended.Signal}
	ended.Output, ended.OutputLoss = s.file.Finish()
	ended.Answer = agent.end(closed)
	if inline {
		s.caller.reports <- s.inlineReport(exit, ended.StoppedBy)
		if <-s.confirmed {
			patience = callerPatience
		} else {
			s.journal.write(exec.Frame{Type: exec.Backgrounded, At: ended.At}) // nobody has been told
		}
	}
	s.journal.write(ended)
	s.journal.close(closed)
	trouble := s.outbox.Close(patience)
	if inline {
		s.caller.hangUp(report{}, trouble)
	}
}

func (s *supervisor) inlineReport(exit shell.Exit, stoppedBy string) report {
	switch stoppedBy {
	case exec.ByTimeout:
		return report{Exit: &shell.Exit{Code: exitTimedOut}, Message: fmt.Sprintf("the command was stopped after %s", s.Timeout)}
	case exec.ByRequest:
		return report{Exit: &exit, Message: "the command was stopped on request"}
	}
	return report{Exit: &exit}
}
