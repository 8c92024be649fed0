package protocol

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// Action is what the owner of a run, its live recorder, is asked to do with a task.
type Action string

// These are the actions that a user can ask for.
const (
	ActionStop       Action = "stop"
	ActionBackground Action = "background"
)

// Control goes to the service, which logs a stop request and passes it on to the task's owner.
// The reply is the task's view from before the action. The subject is released, and so keeps its name.
const Control = Method[ControlRequest, tasklog.Task]("tasklog.admin.steer")

// ControlRequest asks for an action on a task. Its ID is resolved like that of a [Ref].
type ControlRequest struct {
	ID     string `json:"id"`
	Action Action `json:"action"`
}

// ActionProbe only asks whether the owner is listening.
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

// ServeOwner answers the requests for a run until ctx ends or stop is called. The run must have been opened
// with CanStop. handle is called for [ActionStop] and [ActionBackground]. To say why it cannot carry out a
// request, it returns an [ErrRefused].
func ServeOwner(ctx context.Context, nc *nats.Conn, run eventlog.Run, handle func(context.Context, OwnerRequest) error) (stop func(), err error) {
	endpoint := Owner(run).Handle(func(ctx context.Context, request OwnerRequest) (struct{}, error) {
		switch request.Action {
		case ActionProbe:
			return struct{}{}, nil
		case ActionStop, ActionBackground:
			return struct{}{}, handle(ctx, request)
		}
		return struct{}{}, ErrInvalid.Withf("%.40q is not an action", request.Action)
	})
	return serveEndpoint(ctx, nc, endpoint)
}
