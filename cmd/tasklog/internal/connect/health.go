package connect

import (
	"context"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Health asks the query service for the health of the log. Unlike the Status method of the public client,
// it waits for a service that is away, and does not wait for the views to catch up.
func (c *Conn) Health(ctx context.Context) (tasklog.Health, error) {
	return protocol.Status.CallRetrying(ctx, c.JS.Conn(), protocol.StatusRequest{})
}

// AwaitDaemon returns once the daemon's query service answers, which takes a moment after its server has
// started. On an external log it returns at once.
func (c *Conn) AwaitDaemon(ctx context.Context) error {
	if !c.Private() {
		return nil
	}
	_, err := c.Health(ctx)
	return err
}

// AwaitViews returns once the projector has views. If it has to build them, that takes as long as the rebuild.
func (c *Conn) AwaitViews(ctx context.Context) error {
	return protocol.AwaitViews(ctx, c.JS.Conn())
}
