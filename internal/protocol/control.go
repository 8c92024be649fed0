package protocol

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"

	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// Action is what an owner is asked to do.
type Action string

// The actions.
const (
	ActionStop       Action = "stop"
	ActionBackground Action = "background"
)

// Control goes to the service, which logs a stop request and passes it on to the task's owner.
// The reply is the task's view from before.
const Control = Method[ControlRequest, tasklog.Task]("tasklog.admin.steer")

// ControlRequest names a task as a query does.
type ControlRequest struct {
	ID     string `json:"id"`
	Action Action `json:"action"`
}

// ActionProbe is the action of an order that only asks whether the owner is there.
const ActionProbe Action = "probe"

// OwnerRequest is what the owner of a run is sent.
type OwnerRequest struct {
	Action Action       `json:"action"`
	Task   tasklog.Task `json:"task"`
}

// Owner is the method that the live recorder of a run answers.
func Owner(run eventlog.Run) Method[OwnerRequest, struct{}] {
	return Method[OwnerRequest, struct{}]("tasklog.owner." + eventlog.Escape(run.Session) + "." + eventlog.Escape(run.ID))
}

// ServeOwner takes the orders for a run until ctx ends or stop is called. The run must have been opened with
// CanStop. To say why an order cannot be carried out, obey returns an [ErrRefused].
func ServeOwner(ctx context.Context, nc *nats.Conn, run eventlog.Run, obey func(context.Context, OwnerRequest) error) (stop func(), err error) {
	return ServeEndpoint(ctx, nc, Owner(run).Handle(func(ctx context.Context, order OwnerRequest) (struct{}, error) {
		switch order.Action {
		case ActionProbe:
			return struct{}{}, nil
		case ActionStop, ActionBackground:
			return struct{}{}, obey(ctx, order)
		}
		return struct{}{}, ErrInvalid.Withf("%.40q is not an action", order.Action)
	}))
}
