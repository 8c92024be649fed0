package mcpserver

import (
	"context"
	"errors"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/backoff"
)

const (
	getDescription  = "Get one task's status, command or prompt, error and summary. A subagent's summary is its report."
	waitDescription = "Wait until a task has ended, and get it as get_task does. " +
		"If the time runs out first, the reply has the task as it is then, with settled false."
)

const (
	defaultWaitSeconds = 30
	maxWaitSeconds     = 300
	// arrivalTimeout is how long an unknown task is looked for. An agent learns of its task before a follower does.
	arrivalTimeout = 2 * time.Second
)

type taskInput struct {
	Task string `json:"task" jsonschema:"an id or a task_id from list_tasks, or the id that the task had at its launch"`
}

type waitInput struct {
	taskInput
	TimeoutSeconds int `json:"timeout_seconds,omitempty" jsonschema:"default 30, at most 300"`
}

func (in waitInput) timeout() time.Duration {
	return time.Duration(clamp(in.TimeoutSeconds, defaultWaitSeconds, maxWaitSeconds)) * time.Second
}

func getTask(ctx context.Context, client *api.Client, input taskInput) (reply[fullTask], error) {
	task, err := find(ctx, client, input.Task)
	if err != nil {
		return reply[fullTask]{}, err
	}
	return describe(&task), nil
}

func waitForTask(ctx context.Context, client *api.Client, input waitInput) (reply[fullTask], error) {
	task, err := find(ctx, client, input.Task)
	if err != nil {
		return reply[fullTask]{}, err
	}
	waitCtx, cancel := context.WithTimeout(ctx, input.timeout())
	defer cancel()
	tasks, err := client.Wait(waitCtx, task.ID)
	timedOut := errors.Is(err, context.DeadlineExceeded)
	if err != nil && !timedOut {
		return reply[fullTask]{}, err
	}
	if len(tasks) > 0 {
		task = tasks[0]
	}
	answer := describe(&task)
	if timedOut {
		answer.notef("The task had not settled after %.0f seconds. Call again to wait longer.", input.timeout().Seconds())
	}
	return answer, nil
}

// find is like [api.Client.Get], but gives a task that has only just started the time to reach the log.
func find(ctx context.Context, client *api.Client, name string) (tasklog.Task, error) {
	deadline := time.Now().Add(arrivalTimeout)
	var delay backoff.Delay
	for {
		task, err := client.Get(ctx, name)
		if !errors.Is(err, api.ErrNotFound) || time.Now().After(deadline) {
			return task, err
		}
		if err := delay.Wait(ctx); err != nil {
			return task, err
		}
	}
}

func describe(task *tasklog.Task) reply[fullTask] {
	answer := reply[fullTask]{Data: full(task)}
	switch task.Status {
	case tasklog.StatusWaiting:
		answer.notef("The task is waiting for a person, such as for a permission.")
	case tasklog.StatusEnded:
		answer.notef("The task is over, and nobody reported its outcome. Do not take it for a success.")
	}
	if len(plain(task.Summary)) > maxSummary {
		answer.notef("The summary is cut. The command `tasklog show` prints all of it.")
	}
	return answer
}
