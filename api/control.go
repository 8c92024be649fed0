package api

import (
	"context"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Stop asks the live owner of a task to stop it, and returns the task's view from before. The request
// is logged, but the status changes only when the agent reports it: use [Client.Wait] to see that.
// If the task cannot be stopped, the error is an [ErrRefused].
func (c *Client) Stop(ctx context.Context, name string) (tasklog.Task, error) {
	return protocol.Control.CallRetrying(ctx, c.js.Conn(), protocol.ControlRequest{ID: name, Action: protocol.ActionStop})
}

// Background is like [Client.Stop], and asks for a running foreground task to be moved to the background.
func (c *Client) Background(ctx context.Context, name string) (tasklog.Task, error) {
	return protocol.Control.CallRetrying(ctx, c.js.Conn(), protocol.ControlRequest{ID: name, Action: protocol.ActionBackground})
}
