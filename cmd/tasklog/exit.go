package main

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

// These are the exit codes, besides 0 and those that `run` and `exec` pass on.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitCheckFailed = 3
	exitTimedOut    = 124
)

// exitError is an error that says how the process ends.
type exitError struct {
	status shell.Exit
	// cause is printed before the process ends. If it is nil, nothing is printed.
	cause error
}

func (e *exitError) Error() string { return fmt.Sprintf("exit %d: %v", e.status.Code, e.cause) }

// errCheckFailed ends a command whose output has already said what failed.
var errCheckFailed error = &exitError{status: shell.Exit{Code: exitCheckFailed}}

// exitf returns an error that ends the process with a code and a message.
func exitf(code int, format string, args ...any) error {
	return &exitError{status: shell.Exit{Code: code}, cause: fmt.Errorf(format, args...)}
}

// exitFor decides how the process ends after a command has returned err.
func (a *app) exitFor(err error) *exitError {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit
	}
	// While a bundle is open SIGPIPE is caught, so a closed pipe shows as an error. The command still ends as any other does.
	if errors.Is(err, syscall.EPIPE) && a.bundlePath != "" {
		return &exitError{status: shell.KilledBy(syscall.SIGPIPE)}
	}
	isUsageError := !a.commandLineValid || errors.Is(err, api.ErrInvalid) || errors.Is(err, ingest.ErrInvalid)
	if isUsageError {
		return &exitError{status: shell.Exit{Code: exitUsage}, cause: err}
	}
	return &exitError{status: shell.Exit{Code: exitFailure}, cause: err}
}
