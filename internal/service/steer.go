package service

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/codec"
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/rpc"
	"github.com/tasklog-dev/tasklog/internal/steer"
	"github.com/tasklog-dev/tasklog/internal/stored"
)

// steer passes a request on to a task's owner. The task's status changes only when its agent says so.
func (s *service) steer(ctx context.Context, request steer.Request) (task tasklog.Task, err error) {
	if request.Action != steer.Stop && request.Action != steer.Background {
		return task, rpc.ErrInvalid.Withf("%.40q is not an action", request.Action)
	}
	nc := s.js.Conn()
	if task, err = query.Get.Once(ctx, nc, query.Ref{ID: request.ID}); err != nil {
		return task, err
	}
	switch {
	case task.Finished:
		return task, rpc.ErrRefused.Withf("task %s is over: it is %s", task.TaskID, task.Status)
	case request.Action == steer.Background && task.Background:
		return task, rpc.ErrRefused.Withf("task %s is in the background already", task.TaskID)
	case !task.CanStop:
		return task, rpc.ErrRefused.Withf("the recorder of task %s takes no requests; those that do are `tasklog exec`, "+
			"`tasklog follow opencode`, and `tasklog run` of an agent with `--input-format stream-json`", task.TaskID)
	}
	session, err := query.Session.Once(ctx, nc, query.Ref{ID: task.Session})
	if err != nil {
		return task, err
	}
	order := steer.Order{Action: request.Action, Task: task}
	order.Task.Workflow, order.Task.EarlierLives = nil, nil
	// The run that spoke of the task last may be a second recording, which owns nothing.
	slices.Reverse(session.Runs)
	for _, id := range append([]string{task.Run}, session.Runs...) {
		run := eventlog.Run{Session: task.Session, ID: id}
		if _, err = steer.Owner(run).Once(ctx, nc, order); errors.Is(err, nats.ErrNoResponders) {
			continue
		}
		if err == nil && request.Action == steer.Stop {
			_, err = s.log.Judge(ctx, run, tasklog.EventStopRequested, 0, codec.MustMarshal(stored.StopRequested{Task: task.TaskID}))
		}
		return task, err
	}
	return task, rpc.ErrRefused.Withf("the recorder of task %s does not answer; it may have died", task.TaskID)
}
