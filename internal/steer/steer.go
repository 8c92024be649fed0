// Package steer carries a request to stop a task, or to move it to the background, to the process
// that owns it. A request names a task and one of two actions, so it can never start anything.
package steer

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/rpc"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// Action is what an owner is asked to do.
type Action string

// The actions.
const (
	Stop       Action = "stop"
	Background Action = "background"
)

// Ask goes to the service, which logs a stop request and passes it on to the task's owner.
// The reply is the task's view from before.
const Ask = rpc.Method[Request, tasklog.Task]("tasklog.admin.steer")

// Request names a task as a query does.
type Request struct {
	ID     string `json:"id"`
	Action Action `json:"action"`
}

// Probe is the action of an order that only asks whether the owner is there.
const Probe Action = "probe"

// Order is what the owner of a run is sent.
type Order struct {
	Action Action       `json:"action"`
	Task   tasklog.Task `json:"task"`
}

// Owner is the method that the live recorder of a run answers.
func Owner(run eventlog.Run) rpc.Method[Order, struct{}] {
	return rpc.Method[Order, struct{}]("tasklog.owner." + eventlog.Escape(run.Session) + "." + eventlog.Escape(run.ID))
}

// Own takes the orders for a run until ctx ends or stop is called. The run must have been opened with
// CanStop. To say why an order cannot be carried out, obey returns an [rpc.ErrRefused].
func Own(ctx context.Context, nc *nats.Conn, run eventlog.Run, obey func(context.Context, Order) error) (stop func(), err error) {
	return rpc.Answer(ctx, nc, Owner(run).Handle(func(ctx context.Context, order Order) (struct{}, error) {
		switch order.Action {
		case Probe:
			return struct{}{}, nil
		case Stop, Background:
			return struct{}{}, obey(ctx, order)
		}
		return struct{}{}, rpc.ErrInvalid.Withf("%.40q is not an action", order.Action)
	}))
}
