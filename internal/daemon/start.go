package daemon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const (
	// pollInterval is how often a process that waits for a lock or a file looks again.
	pollInterval = 5 * time.Millisecond
	// maxLogBytes is the size above which the daemon's log is rotated at the next start.
	maxLogBytes = 4 << 20
)

// Ensure returns the daemon, after starting one if there is none or replacing one of an older binary.
// It waits for as long as a daemon is starting, since recovering a large store takes a while.
func (h Home) Ensure(ctx context.Context) (*Endpoint, error) {
	if endpoint, err := h.Find(); err == nil && endpoint != nil && !endpoint.outdated() {
		return endpoint, nil
	}
	if err := h.Prepare(); err != nil {
		return nil, err
	}
	lock := flock.New(h.Path(startFile))
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return nil, fmt.Errorf("wait for the daemon to start: %w", err)
	}
	defer lock.Close()

	// exited is non-nil while a daemon that this call has spawned may be running.
	var exited <-chan error
	for {
		spawned := exited != nil
		endpoint, err := h.Find()
		switch {
		case err != nil:
			return nil, fmt.Errorf("find the daemon: %w", err)
		case endpoint != nil && (!endpoint.outdated() || spawned):
			return endpoint, nil
		case endpoint != nil:
			if _, err := h.Stop(ctx); err != nil {
				return nil, fmt.Errorf("replace the daemon of an older tasklog: %w", err)
			}
		}
		if running, _ := h.Running(); !running && !spawned { // Find has reported any error.
			exited, err = h.spawn()
			if err != nil {
				return nil, fmt.Errorf("start the daemon: %w", err)
			}
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case err := <-exited:
			// The child may have lost the lock to a `tasklog serve`. That daemon is just as good.
			if running, _ := h.Running(); !running {
				return nil, fmt.Errorf("the daemon did not start (%w): %s", cmp.Or(err, errors.New("it exited")), h.lastLogLine())
			}
			exited = nil
		}
	}
}

// spawn starts a daemon that shares nothing with this process: no terminal, pipe or working directory.
// The channel receives the result of the daemon's process when that ends.
func (h Home) spawn() (exited <-chan error, err error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := os.Remove(h.Path(endpointFile)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	log, err := h.OpenLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(binary, "serve", "--on-demand")
	cmd.Dir = "/"
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.Env = h.daemonEnv()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	return done, nil
}

// inheritedVariables say who the user is, where opencode's service is, and how an alert reaches a program or the desktop.
var inheritedVariables = []string{
	"HOME", "USER", "LOGNAME", "LANG", "TZ", "PATH", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY",
}

// daemonEnv returns the environment of a spawned daemon. The daemon outlives the command, so it inherits
// only the variables that it needs, and none of the other programs' secrets.
func (h Home) daemonEnv() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		needed := strings.HasPrefix(name, "GO") || strings.HasPrefix(name, "TASKLOG_") || slices.Contains(inheritedVariables, name)
		return !needed
	})
	return append(env, "TASKLOG_HOME="+string(h))
}

// OpenLog opens the daemon's log for appending, after rotating it if it has grown too large.
func (h Home) OpenLog() (*os.File, error) {
	path := h.Path(logFile)
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogBytes {
		_ = os.Rename(path, path+".old") // If this fails, the log just keeps growing.
	}
	return os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// lastLogLine returns the last line of the daemon's log and the log's path, for an error message.
func (h Home) lastLogLine() string {
	data, _ := os.ReadFile(h.Path(logFile)) // If the log cannot be read, its path alone still helps.
	data = bytes.TrimSpace(data)
	line := data[bytes.LastIndexByte(data, '\n')+1:]
	return fmt.Sprintf("%.500s (see %s)", line, h.Path(logFile))
}
