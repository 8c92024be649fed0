package wrap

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

// Catch sends signals to a channel. One that was ignored, as under nohup, stays so for any child.
func Catch(to chan<- os.Signal, signals ...os.Signal) {
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(to, sig)
		}
	}
}
