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

// Exit is how a process ended.
type Exit struct {
	// Code is the exit status as a shell gives it: 128 plus the number of a fatal signal.
	Code int
	// Signal is the fatal signal, or 0.
	Signal syscall.Signal
}

// ExitOf returns how a process ended.
func ExitOf(state *os.ProcessState) Exit {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return Exit{128 + int(status.Signal()), status.Signal()}
	}
	return Exit{Code: state.ExitCode()}
}

// SignalName returns a name like "SIGTERM", or "" if the process exited by itself.
func (e Exit) SignalName() string { return unix.SignalName(e.Signal) }

// StartFailure returns the exit status that a shell gives a command that could not be started.
func StartFailure(err error) Exit {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return Exit{Code: 127}
	}
	return Exit{Code: 126}
}

// Mimic ends this process as the child ended. Where the Go runtime would answer the signal with a
// stack trace, it exits with the code that a shell gives instead.
func (e Exit) Mimic() {
	switch e.Signal {
	case unix.SIGHUP, unix.SIGINT, unix.SIGTERM, unix.SIGKILL:
		signal.Reset(e.Signal)
		_ = unix.Kill(os.Getpid(), e.Signal) // failing that, the code follows
		time.Sleep(time.Second)              // delivery takes a moment
	}
	os.Exit(e.Code)
}
