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
	"github.com/nats-io/nats.go"
)

const (
	poll = 5 * time.Millisecond
	// stopSubject asks a daemon to stop. Unlike a signal, a request cannot reach the wrong process.
	stopSubject = "tasklog.daemon.stop"
	stopTimeout = time.Minute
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
	if _, err := lock.TryLockContext(ctx, poll); err != nil {
		return nil, fmt.Errorf("wait for the daemon to start: %w", err)
	}
	defer lock.Close()

	var exited <-chan error
	for {
		endpoint, err := h.Find()
		switch {
		case err != nil:
			return nil, fmt.Errorf("find the daemon: %w", err)
		case endpoint != nil && (!endpoint.outdated() || exited != nil):
			return endpoint, nil
		case endpoint != nil:
			if _, err := h.Stop(ctx); err != nil {
				return nil, fmt.Errorf("replace the daemon of an older tasklog: %w", err)
			}
		}
		if running, _ := h.Running(); !running && exited == nil { // Find has reported any error
			if exited, err = h.spawn(); err != nil {
				return nil, fmt.Errorf("start the daemon: %w", err)
			}
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case err := <-exited:
			// It may have lost the lock to a `tasklog serve`, which will do as well.
			if running, _ := h.Running(); !running {
				return nil, fmt.Errorf("the daemon did not start (%w): %s", cmp.Or(err, errors.New("it exited")), h.lastWords())
			}
			exited = nil
		}
	}
}

// spawn starts a daemon that shares nothing with this process: no terminal, pipe or folder.
func (h Home) spawn() (exited <-chan error, err error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := os.Remove(h.Path(endpointFile)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	if info, err := os.Stat(h.Path(logFile)); err == nil && info.Size() > maxLogBytes {
		_ = os.Rename(h.Path(logFile), h.Path(logFile+".old")) // failing that, it grows
	}
	log, err := os.OpenFile(h.Path(logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(binary, "serve", "--on-demand")
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	// It outlives this command, so it gets none of the secrets in the environment.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return !strings.HasPrefix(entry, "GO") && !strings.HasPrefix(entry, "TASKLOG_") && !strings.HasPrefix(entry, "HOME=")
	})
	cmd.Env = append(cmd.Env, "TASKLOG_HOME="+string(h))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	return done, nil
}

// lastWords returns the end of the daemon's log.
func (h Home) lastWords() string {
	data, _ := os.ReadFile(h.Path(logFile)) // the path alone still helps
	data = bytes.TrimSpace(data)
	return fmt.Sprintf("%.500s (see %s)", data[bytes.LastIndexByte(data, '\n')+1:], h.Path(logFile))
}

// Stop asks the daemon to stop, and waits until it has. It returns its pid, or 0 if there was none.
func (h Home) Stop(ctx context.Context) (pid int, err error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	for asked := false; ; {
		if running, err := h.Running(); !running {
			if h.Crashed() { // so that nobody restarts it on that account
				_ = os.Remove(h.Path(endpointFile))
			}
			return pid, err
		}
		if endpoint, _ := h.Find(); endpoint != nil { // without one, it is starting or stopping
			if pid != 0 && endpoint.PID != pid {
				return pid, nil // another command has started the next one
			}
			if pid = endpoint.PID; !asked {
				asked = endpoint.askToStop(ctx) == nil
			}
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			return pid, fmt.Errorf("the daemon (pid %d) did not stop: %w", pid, context.Cause(ctx))
		}
	}
}

func (e *Endpoint) askToStop(ctx context.Context) error {
	nc, err := nats.Connect(e.NATS(), nats.Token(e.Token), nats.NoReconnect())
	if err != nil {
		return err
	}
	defer nc.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err = nc.RequestWithContext(ctx, stopSubject, nil)
	return err
}
