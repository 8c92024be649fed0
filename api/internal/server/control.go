package server

import (
	"context"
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

// controlTask passes a request on to a task's owner, which is the recorder that can reach its agent. It
// returns the view from before the request, because the status changes only when the agent reports it.
func (s *service) controlTask(ctx context.Context, request protocol.ControlRequest) (tasklog.Task, error) {
	if request.Action != protocol.ActionStop && request.Action != protocol.ActionBackground {
		return tasklog.Task{}, protocol.ErrInvalid.Withf("%.40q is not an action", request.Action)
	}
	task, err := decodedView[tasklog.Task](ctx, s, (*index.Index).Task, request.ID)
	if err != nil {
		return task, err
	}
	if err := checkControllable(&task, request); err != nil {
		return task, err
	}
	run, err := s.findOwner(ctx, &task)
	if err != nil {
		return task, err
	}

	// A stop is logged first, so that nothing is stopped without a trace.
	if request.Action == protocol.ActionStop {
		data := codec.MustMarshal(stored.StopRequested{Task: task.TaskID})
		if _, err := s.log.AppendServiceEvent(ctx, run, tasklog.EventStopRequested, 0, data); err != nil {
			return task, err
		}
	}
	// Any recorder can subscribe to these requests, so they hold the task's ids and none of its text.
	ids := tasklog.Task{
		ID:         task.ID,
		TaskID:     task.TaskID,
		Session:    task.Session,
		Run:        task.Run,
		ToolUseIDs: task.ToolUseIDs,
	}
	_, err = protocol.Owner(run).CallOnce(ctx, s.js.Conn(), protocol.OwnerRequest{Action: request.Action, Task: ids})
	return task, err
}

// checkControllable returns an error if the task's view shows that the request cannot succeed.
func checkControllable(task *tasklog.Task, request protocol.ControlRequest) error {
	switch {
	case task.Finished:
		return protocol.ErrRefused.Withf("task %s has finished already (%s)", task.TaskID, task.Status)
	case request.Action == protocol.ActionBackground && task.Background:
		return protocol.ErrRefused.Withf("task %s is in the background already", task.TaskID)
	case !task.CanStop:
		return protocol.ErrRefused.Withf("the recorder of task %s takes no requests; those that do are `tasklog exec`, "+
			"`tasklog follow opencode`, and `tasklog run` of an agent with `--input-format stream-json`, while its input is open", task.TaskID)
	}
	return nil
}

// probeTimeout is how long an owner that is connected may take to show that it is alive.
const probeTimeout = 3 * time.Second

// findOwner returns the run whose recorder answers for a task.
func (s *service) findOwner(ctx context.Context, task *tasklog.Task) (eventlog.Run, error) {
	session, err := decodedView[tasklog.Session](ctx, s, (*index.Index).Session, task.Session)
	if err != nil {
		return eventlog.Run{}, err
	}
	// The run that reported the task last may be a second recording, which owns nothing. So the session's
	// runs are tried after it, from the latest.
	slices.Reverse(session.Runs)
	candidates := append([]string{task.Run}, session.Runs...)

	// The probes are repeated because, after a restart of NATS, the owner may reconnect later than this service.
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	probe := protocol.OwnerRequest{Action: protocol.ActionProbe}
	var delay backoff.Delay
	for {
		if err := delay.Wait(ctx); err != nil {
			return eventlog.Run{}, protocol.ErrRefused.Withf("the recorder of task %s does not answer; it may have died", task.TaskID)
		}
		for _, id := range candidates {
			run := eventlog.Run{Session: task.Session, ID: id}
			if _, err := protocol.Owner(run).CallOnce(ctx, s.js.Conn(), probe); err == nil {
				return run, nil
			}
		}
	}
}

// decodedView is like service.getView, but it decodes the view.
func decodedView[View any](ctx context.Context, s *service, get viewGetter, ref string) (View, error) {
	var view View
	data, err := s.getView(ctx, get, ref)
	if err != nil {
		return view, err
	}
	err = codec.Unmarshal(data, &view)
	return view, err
}
