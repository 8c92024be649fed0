package daemon

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/internal/backoff"
)

const (
	// stopSubject asks a daemon to stop. Unlike a signal, a request cannot reach the wrong process.
	stopSubject = "tasklog.daemon.stop"
	stopTimeout = time.Minute
)

// Stop asks the daemon to stop, and waits until it has. It returns the daemon's pid, or 0 if there was none.
func (h Home) Stop(ctx context.Context) (pid int, err error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	requested := false
	for {
		if running, err := h.Running(); !running {
			if h.Crashed() {
				// Clients restart a daemon that has crashed, but this one is meant to stay down.
				_ = os.Remove(h.Path(endpointFile))
			}
			return pid, err
		}
		// A daemon has no endpoint while it is starting or stopping.
		if endpoint, _ := h.Find(); endpoint != nil {
			if pid != 0 && endpoint.PID != pid {
				return pid, nil // Another command has already started the next daemon.
			}
			pid = endpoint.PID
			if !requested {
				requested = endpoint.requestStop(ctx) == nil
			}
		}
		if err := backoff.Sleep(ctx, pollInterval); err != nil {
			return pid, fmt.Errorf("the daemon (pid %d) did not stop: %w", pid, err)
		}
	}
}

func (e *Endpoint) requestStop(ctx context.Context) error {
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
