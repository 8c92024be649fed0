package protocol

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/backoff"
)

// StatusRequest asks how the log and its views are doing.
type StatusRequest struct {
	// Wait first lets the views catch up with the log, within the usual bound.
	Wait bool `json:"wait,omitzero"`
}

// AwaitViews waits until there are views to read. It waits for as long as a rebuild is running, and otherwise
// for as long as a failover may take.
func AwaitViews(ctx context.Context, nc *nats.Conn) error {
	delay := backoff.Delay{Max: 20 * time.Millisecond}
	deadline := time.Now().Add(retryFor)
	for {
		health, err := Status.CallRetrying(ctx, nc, StatusRequest{Wait: true})
		switch {
		case err != nil:
			return err
		case IsRebuilding(&health):
			deadline = time.Now().Add(retryFor)
		case health.ViewsBytes > 0:
			return nil
		case time.Now().After(deadline):
			return errors.New("no projector is building views; see `tasklog status`")
		}
		if err := delay.Wait(ctx); err != nil {
			return err
		}
	}
}

// IsRebuilding reports whether the projector is building views.
func IsRebuilding(health *tasklog.Health) bool {
	projector := health.Projector
	return projector != nil && projector.Rebuild != nil && !projector.Rebuild.Done
}
