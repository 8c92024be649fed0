package connect

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
)

// OnDenied sets the handler for operations that the server refuses for lack of a permission.
// The handler runs on a goroutine of the NATS client.
func (c *Conn) OnDenied(handler func(error)) { c.deniedHandler.Store(&handler) }

// UntilDenied returns a context for work that the credentials may not allow. Until stop is called, a denial
// cancels that context and does not reach the handler of [Conn.OnDenied].
//
// A denial does not say which request caused it, so calls may nest but must not otherwise overlap.
func (c *Conn) UntilDenied(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	handler := func(err error) { cancel(err) }
	previous := c.deniedHandler.Swap(&handler)
	return ctx, func() {
		c.deniedHandler.Store(previous)
		cancel(nil)
	}
}

// handleAsyncError passes permission violations to the current handler, and drops other errors.
func (c *Conn) handleAsyncError(_ *nats.Conn, _ *nats.Subscription, err error) {
	handler := c.deniedHandler.Load()
	if handler != nil && errors.Is(err, nats.ErrPermissionViolation) {
		(*handler)(fmt.Errorf("these NATS credentials lack a permission: %w", err))
	}
}
