// Package shell starts commands, quotes them and reports how they ended in the way that a POSIX shell
// does, so that a command behaves the same with tasklog in front of it.
package shell

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// Command returns a command for argv, which must not be empty. Unlike [exec.Command], and like a shell,
// it accepts a program that is found through a relative entry of PATH, such as ".".
func Command(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil
	}
	return cmd
}

// Replace replaces this process with a command, as a shell's exec does. It returns only if that fails.
func Replace(argv []string) error {
	cmd := Command(argv)
	if cmd.Err != nil {
		return cmd.Err
	}
	err := unix.Exec(cmd.Path, argv, os.Environ())
	return &fs.PathError{Op: "exec", Path: cmd.Path, Err: err}
}
