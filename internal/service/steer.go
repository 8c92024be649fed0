package service

import (
	"context"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/rpc"
	"github.com/tasklog-dev/tasklog/internal/steer"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// steer passes a request on to a task's owner. The task's status changes only when its agent says so.
func (s *service) steer(ctx context.Context, request steer.ControlRequest) (task tasklog.Task, err error) {
	if request.Action != steer.ActionStop && request.Action != steer.ActionBackground {
		return task, rpc.ErrInvalid.Withf("%.40q is not an action", request.Action)
	}
	nc := s.js.Conn()
	if task, err = query.Get.CallOnce(ctx, nc, query.Ref{ID: request.ID}); err != nil {
		return task, err
	}
	switch {
	case task.Finished:
		return task, rpc.ErrRefused.Withf("task %s has finished already (%s)", task.TaskID, task.Status)
	case request.Action == steer.ActionBackground && task.Background:
		return task, rpc.ErrRefused.Withf("task %s is in the background already", task.TaskID)
	case !task.CanStop:
		return task, rpc.ErrRefused.Withf("the recorder of task %s takes no requests; those that do are `tasklog exec`, "+
			"`tasklog follow opencode`, and `tasklog run` of an agent with `--input-format stream-json`, while its input is open", task.TaskID)
	}
	run, err := s.owner(ctx, &task)
	if err != nil {
		return task, err
	}
	// The request is logged first, so that nothing is stopped without a trace.
	if request.Action == steer.ActionStop {
		if _, err := s.log.AppendServiceEvent(ctx, run, tasklog.EventStopRequested, 0, codec.MustMarshal(stored.StopRequested{Task: task.TaskID})); err != nil {
			return task, err
		}
	}
	// Any recorder can listen in on orders, so they hold ids and no text.
	order := steer.OwnerRequest{Action: request.Action, Task: tasklog.Task{
		ID: task.ID, TaskID: task.TaskID, Session: task.Session, Run: task.Run, ToolUseIDs: task.ToolUseIDs,
	}}
	_, err = steer.Owner(run).CallOnce(ctx, nc, order)
	return task, err
}

// probeTimeout is how long an owner that is connected may take to show that it is alive.
const probeTimeout = 3 * time.Second

// owner returns the run whose recorder answers for a task.
func (s *service) owner(ctx context.Context, task *tasklog.Task) (eventlog.Run, error) {
	session, err := query.Session.CallOnce(ctx, s.js.Conn(), query.Ref{ID: task.Session})
	if err != nil {
		return eventlog.Run{}, err
	}
	// The run that spoke of the task last may be a second recording, which owns nothing.
	slices.Reverse(session.Runs)
	probing, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// After a restart of the server, the owner may take a moment longer than this service to be back.
	for backoff := (stream.Backoff{}); backoff.Wait(probing) == nil; {
		for _, id := range append([]string{task.Run}, session.Runs...) {
			run := eventlog.Run{Session: task.Session, ID: id}
			if _, err := steer.Owner(run).CallOnce(probing, s.js.Conn(), steer.OwnerRequest{Action: steer.ActionProbe}); err == nil {
				return run, nil
			}
		}
	}
	return eventlog.Run{}, rpc.ErrRefused.Withf("the recorder of task %s does not answer; it may have died", task.TaskID)
}
