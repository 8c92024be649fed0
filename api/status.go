package api

import (
	"context"
	"errors"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api/internal/server"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Status returns the health of the log and its views, once the views have had time to catch up.
// Unlike other reads, it does not wait for a query service that is away: it then reports what NATS and
// the projector can tell, and sets [tasklog.Health.Unserved].
func (c *Client) Status(ctx context.Context) (*tasklog.Health, error) {
	health, err := protocol.Status.CallHedged(ctx, c.js.Conn(), protocol.StatusRequest{Wait: true})
	if errors.Is(err, ErrUnavailable) {
		health, err = server.StatusUnserved(ctx, c.js)
	}
	if err != nil {
		return nil, err
	}
	return &health, nil
}
