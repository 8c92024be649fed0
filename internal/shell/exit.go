package shell

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// These are the exit codes to which POSIX shells give a meaning.
const (
	codeCannotExecute = 126
	codeNotFound      = 127
	codeSignalBase    = 128
)

// Exit is how a process ended.
type Exit struct {
	// Code is the exit status as a shell gives it. For a fatal signal, that is 128 plus the signal's number.
	Code int
	// Signal is the fatal signal, or 0.
	Signal syscall.Signal
}

// ExitOf returns how a process ended.
func ExitOf(state *os.ProcessState) Exit {
	status, ok := state.Sys().(syscall.WaitStatus)
	if ok && status.Signaled() {
		return KilledBy(status.Signal())
	}
	return Exit{Code: state.ExitCode()}
}

// KilledBy returns the exit of a process that a signal ended.
func KilledBy(sig syscall.Signal) Exit { return Exit{Code: codeSignalBase + int(sig), Signal: sig} }

// StartFailure returns the exit status that a shell gives a command that could not be started:
// 127 if the program was not found, and 126 otherwise.
func StartFailure(err error) Exit {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return Exit{Code: codeNotFound}
	}
	return Exit{Code: codeCannotExecute}
}

// SignalName returns a name like "SIGTERM", or "" if the process exited by itself.
func (e Exit) SignalName() string { return unix.SignalName(e.Signal) }

// Mimic ends this process in the way that e describes, and never returns. It raises the fatal signal only
// if the Go runtime dies of that signal quietly. For any other, such as SIGQUIT, which would print a stack
// trace, it exits with e.Code.
func (e Exit) Mimic() {
	switch e.Signal {
	case unix.SIGHUP, unix.SIGINT, unix.SIGTERM, unix.SIGKILL:
		signal.Reset(e.Signal)
		// Delivery is asynchronous. If the signal fails or is ignored, the exit code stands in for it.
		_ = unix.Kill(os.Getpid(), e.Signal)
		time.Sleep(time.Second)
	}
	os.Exit(e.Code)
}
