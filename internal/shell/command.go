// Package shell starts commands, quotes them and reports how they ended in the way that a POSIX shell
// does, so that a command behaves the same with tasklog in front of it.
package shell

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"

	"golang.org/x/sys/unix"
)

// Command finds a program as a shell would.
func Command(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // the user's PATH says so
	}
	return cmd
}

// Replace replaces this process with a command. It returns only if that fails.
func Replace(argv []string) error {
	cmd := Command(argv)
	if cmd.Err != nil {
		return cmd.Err
	}
	return &fs.PathError{Op: "exec", Path: cmd.Path, Err: unix.Exec(cmd.Path, argv, os.Environ())}
}

// ForwardedSignals are those that a wrapper catches for its child. SIGPIPE is among them only so that a write
// fails instead.
var ForwardedSignals = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGPIPE}

// Catch sends signals to a channel. One that was ignored, as under nohup, stays so for any child.
func Catch(to chan<- os.Signal, signals ...os.Signal) {
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(to, sig)
		}
	}
}

// InForeground reports whether this process is in the foreground of its terminal.
func InForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}
