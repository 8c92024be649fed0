package shell

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// ForwardedSignals are the signals that a wrapper catches on behalf of its child. SIGPIPE is not meant to be
// passed on: it is caught so that a write to a closed pipe returns an error instead of killing the wrapper.
var ForwardedSignals = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGPIPE}

// Catch is like [signal.Notify], but skips the signals that this process ignores, as it does under nohup.
// A child inherits an ignored signal only if its parent has no handler for it.
func Catch(to chan<- os.Signal, signals ...os.Signal) {
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(to, sig)
		}
	}
}

// InForeground reports whether this process is in the foreground process group of its terminal.
// It reports false if the process has no terminal.
func InForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foregroundGroup, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foregroundGroup == unix.Getpgrp()
}
