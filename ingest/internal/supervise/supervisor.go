package supervise

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
	"github.com/tasklog-dev/tasklog/internal/outfile"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/shell"
	"github.com/tasklog-dev/tasklog/internal/source/exec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

const (
	// callerFlushTimeout is the longest that a caller is kept waiting for the log.
	callerFlushTimeout = 3 * time.Second
	// exitTimedOut is the exit code for a command that ran out of time, as in timeout(1).
	exitTimedOut = 124
)

// supervisor is the state of [Serve].
type supervisor struct {
	// These fields are set before the start is logged, and do not change afterwards.
	job        Job
	taskID     string
	options    decode.Options
	startedAt  time.Time
	caller     *callerConn
	group      *processGroup
	outputFile *outfile.File
	sink       *spool.Sink
	agent      *agentReader
	// journal is used under mu until exited is set, and only by deliverOutcome afterwards.
	journal *journal

	// exitConfirmed receives true when the caller confirms the exit status, and false when the caller
	// disconnects. It has room for both, and only the first value counts.
	exitConfirmed chan bool
	// terminating waits for the goroutine that stop starts.
	terminating sync.WaitGroup

	mu sync.Mutex
	// background and exited decide who gets the outcome. Once exited is set, background does not change.
	background, exited bool
	// stoppedBy is the reason for the first stop, or "" if there was none.
	stoppedBy string
	// forwarded holds the signals that the caller has forwarded.
	forwarded map[syscall.Signal]bool
}

func newSupervisor(job Job, caller *callerConn) *supervisor {
	return &supervisor{
		job:           job,
		taskID:        newTaskID(),
		caller:        caller,
		exitConfirmed: make(chan bool, 2),
		forwarded:     map[syscall.Signal]bool{},
	}
}

// prepare gets the recording options and creates the output file.
func (s *supervisor) prepare(config ServeConfig) (err error) {
	s.options, err = config.Options(s.job)
	if err != nil {
		return err
	}
	s.outputFile, err = config.Output.Create(s.taskID, s.job.MaxOutput)
	return err
}

// startCommand starts the command, and gives it this process's standard input.
func (s *supervisor) startCommand(errorStream int) (err error) {
	s.startedAt = time.Now()
	s.group, err = startProcessGroup(s.job.Argv, os.Stdin, errorStream)
	if err != nil {
		return err
	}
	// With this copy open, whoever writes to the input would not notice when the command closes it.
	os.Stdin.Close()
	return nil
}

// recordStart logs the command's start, and sets the timer for its time-out.
func (s *supervisor) recordStart() {
	started := exec.Frame{
		Type:          exec.Started,
		At:            s.startedAt,
		Title:         s.job.Title,
		Command:       s.job.Command,
		OutputFile:    s.outputFile.Path,
		PID:           s.group.pid(),
		SupervisorPID: os.Getpid(),
	}
	// A control request may arrive as soon as the start is in the log, before write has returned.
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.job.Timeout > 0 {
		started.Timeout = s.job.Timeout.String()
		time.AfterFunc(s.job.Timeout-time.Since(s.startedAt), func() { s.stop(exec.ByTimeout) })
	}
	s.journal.write(started)
}

// scheduleBackground moves the command to the background after YieldAfter. If that is 0, it uses no timer,
// so that even a command that exits at once gets a receipt.
func (s *supervisor) scheduleBackground() {
	if s.job.YieldAfter == 0 {
		s.moveToBackground()
		return
	}
	time.AfterFunc(s.job.YieldAfter-time.Since(s.startedAt), func() { s.moveToBackground() })
}

func (s *supervisor) handleOutput(stream int, data []byte) {
	_, _ = s.outputFile.Write(data) // It never fails.
	s.caller.sendOutput(stream, data)
	if stream == stdoutStream {
		s.agent.write(data)
	}
}

// handleCallerRequests serves the caller until it disconnects, and then moves the command to the background.
func (s *supervisor) handleCallerRequests() {
	for {
		next, ok := s.caller.receive()
		if !ok {
			break
		}
		switch next.Kind {
		case sendSignal:
			s.forwardSignal(next.Signal)
		case closeStream:
			s.group.pipes[next.Stream].Close()
		case confirmExit:
			s.exitConfirmed <- true
		}
	}
	s.exitConfirmed <- false
	s.moveToBackground()
}

func (s *supervisor) forwardSignal(sig syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forwarded[sig] = true
	if !s.exited {
		s.group.signal(sig)
	}
}

// handleControl carries out a request from the log's service to stop the command or move it to the background.
func (s *supervisor) handleControl(_ context.Context, control protocol.OwnerRequest) error {
	if control.Task.TaskID != s.taskID {
		return protocol.ErrRefused.Withf("this supervisor does not run task %.40q", control.Task.TaskID)
	}
	var accepted bool
	switch control.Action {
	case protocol.ActionStop:
		accepted = s.stop(exec.ByRequest)
	case protocol.ActionBackground:
		accepted = s.moveToBackground()
	}
	if !accepted {
		return protocol.ErrRefused.Withf("task %s has just ended", s.taskID)
	}
	return nil
}

// moveToBackground releases the caller with a receipt. It reports false if the command has already ended
// in the foreground. Calling it again changes nothing.
func (s *supervisor) moveToBackground() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.background {
		return true
	}
	if s.exited {
		return false
	}
	s.background = true
	s.caller.detach()
	s.journal.write(exec.Frame{Type: exec.Backgrounded, At: time.Now()})
	receipt := &Receipt{
		ID:         stored.TaskID(s.journal.session, s.taskID),
		TaskID:     s.taskID,
		OutputFile: s.outputFile.Path,
		PID:        s.group.pid(),
	}
	go func() {
		// The log gets the task before the caller gets the receipt, so that the caller's next command finds it.
		flushErr := s.sink.Flush(callerFlushTimeout)
		s.caller.sendLast(report{Receipt: receipt}, flushErr)
	}()
	return true
}

// stop starts to terminate the command, and does not wait for it. It reports false if the command has
// already ended by itself. Only the first call's reason is recorded.
func (s *supervisor) stop(reason string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stoppedBy != "" {
		return true
	}
	if s.exited {
		return false
	}
	s.stoppedBy = reason
	s.terminating.Go(func() { s.group.terminate(s.job.KillAfter) })
	return true
}

// markExited makes the decision between foreground and background final. It also returns why the command
// was stopped, or "" if it ended by itself. Dying of a signal that the caller forwarded counts as a stop.
func (s *supervisor) markExited(exit shell.Exit) (stoppedBy string, foreground bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exited = true
	stoppedBy = s.stoppedBy
	if stoppedBy == "" && s.forwarded[exit.Signal] {
		stoppedBy = exec.BySignal
	}
	return stoppedBy, !s.background
}

// deliverOutcome gives the outcome to the caller, if that is still waiting, and then to the log.
// The flushTimeout applies only if no caller is waiting.
func (s *supervisor) deliverOutcome(exit shell.Exit, flushTimeout time.Duration) {
	ended := exec.Frame{Type: exec.Ended, At: time.Now(), ExitCode: &exit.Code, Signal: exit.SignalName()}
	closed := stored.Closed{ExitCode: ended.ExitCode, Signal: ended.Signal}
	stoppedBy, foreground := s.markExited(exit)
	ended.StoppedBy = stoppedBy

	s.terminating.Wait()
	s.group.drainOutput()
	ended.Output, ended.OutputLoss = s.outputFile.Finish()
	ended.Answer = s.agent.close(closed)

	if foreground {
		s.caller.send(exitReport(exit, stoppedBy, s.job.Timeout))
		confirmed := <-s.exitConfirmed
		if confirmed {
			flushTimeout = callerFlushTimeout
		} else {
			// The caller left without the outcome. Only a task in the background gets a notice, so it becomes one.
			s.journal.write(exec.Frame{Type: exec.Backgrounded, At: ended.At})
		}
	}
	s.journal.write(ended)
	s.journal.close(closed)
	flushErr := s.sink.Close(flushTimeout)
	if foreground {
		s.caller.sendLast(report{}, flushErr)
	}
}

// exitReport returns the report that tells a waiting caller how its command ended.
func exitReport(exit shell.Exit, stoppedBy string, timeout time.Duration) report {
	switch stoppedBy {
	case exec.ByTimeout:
		return report{Exit: &shell.Exit{Code: exitTimedOut}, Message: fmt.Sprintf("the command was stopped after %s", timeout)}
	case exec.ByRequest:
		return report{Exit: &exit, Message: "the command was stopped on request"}
	default:
		return report{Exit: &exit}
	}
}
