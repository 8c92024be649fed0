package server

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"

	"github.com/tasklog-dev/tasklog/api/internal/index"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// controlTask passes a request on to a task's owner. The task's status changes only when its agent says so.
func (s *service) controlTask(ctx context.Context, request protocol.ControlRequest) (task tasklog.Task, err error) {
	if request.Action != protocol.ActionStop && request.Action != protocol.ActionBackground {
		return task, protocol.ErrInvalid.Withf("%.40q is not an action", request.Action)
	}
	task, err = lookUp[tasklog.Task](ctx, s.getter((*index.Index).Task), request.ID)
	if err != nil {
		return task, err
	}
	switch {
	case task.Finished:
		return task, protocol.ErrRefused.Withf("task %s has finished already (%s)", task.TaskID, task.Status)
	case request.Action == protocol.ActionBackground && task.Background:
		return task, protocol.ErrRefused.Withf("task %s is in the background already", task.TaskID)
	case !task.CanStop:
		return task, protocol.ErrRefused.Withf("the recorder of task %s takes no requests; those that do are `tasklog exec`, "+
			"`tasklog follow opencode`, and `tasklog run` of an agent with `--input-format stream-json`, while its input is open", task.TaskID)
	}
	run, err := s.owner(ctx, &task)
	if err != nil {
		return task, err
	}
	// The request is logged first, so that nothing is stopped without a trace.
	if request.Action == protocol.ActionStop {
		if _, err := s.log.AppendServiceEvent(ctx, run, tasklog.EventStopRequested, 0, codec.MustMarshal(stored.StopRequested{Task: task.TaskID})); err != nil {
			return task, err
		}
	}
	// Any recorder can listen in on orders, so they hold ids and no text.
	order := protocol.OwnerRequest{Action: request.Action, Task: tasklog.Task{
		ID: task.ID, TaskID: task.TaskID, Session: task.Session, Run: task.Run, ToolUseIDs: task.ToolUseIDs,
	}}
	_, err = protocol.Owner(run).CallOnce(ctx, s.js.Conn(), order)
	return task, err
}

// probeTimeout is how long an owner that is connected may take to show that it is alive.
const probeTimeout = 3 * time.Second

// owner returns the run whose recorder answers for a task.
func (s *service) owner(ctx context.Context, task *tasklog.Task) (eventlog.Run, error) {
	session, err := lookUp[tasklog.Session](ctx, s.getter((*index.Index).Session), task.Session)
	if err != nil {
		return eventlog.Run{}, err
	}
	// The run that spoke of the task last may be a second recording, which owns nothing.
	slices.Reverse(session.Runs)
	probing, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// After a restart of the server, the owner may take a moment longer than this service to be back.
	for delay := (backoff.Delay{}); delay.Wait(probing) == nil; {
		for _, id := range append([]string{task.Run}, session.Runs...) {
			run := eventlog.Run{Session: task.Session, ID: id}
			if _, err := protocol.Owner(run).CallOnce(probing, s.js.Conn(), protocol.OwnerRequest{Action: protocol.ActionProbe}); err == nil {
				return run, nil
			}
		}
	}
	return eventlog.Run{}, protocol.ErrRefused.Withf("the recorder of task %s does not answer; it may have died", task.TaskID)
}

// lookUp decodes the view with which one of this service's own getters answers.
func lookUp[View any](ctx context.Context, get func(context.Context, protocol.Ref) (json.RawMessage, error), name string) (View, error) {
	var view View
	data, err := get(ctx, protocol.Ref{ID: name})
	if err != nil {
		return view, err
	}
	err = codec.Unmarshal(data, &view)
	return view, err
}
