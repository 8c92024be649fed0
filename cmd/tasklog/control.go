package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// controlRequest is a kind of request to the process that runs a task. It is all that differs between
// `stop` and `background`.
type controlRequest struct {
	// send sends the request for a named task, and returns that task's view.
	send func(*api.Client, context.Context, string) (tasklog.Task, error)
	// verb completes the phrase "was asked to".
	verb string
	// done reports whether the request has taken effect, or no longer can.
	done func(*tasklog.Task) bool
	// describe says what became of a task that is done.
	describe func(*tasklog.Task) string
}

type controlOptions struct {
	wait   time.Duration
	asJSON bool
}

// controlCommand gives cmd the flags and the behaviour of a command that sends a request to tasks.
func (a *app) controlCommand(cmd *cobra.Command, request controlRequest) *cobra.Command {
	var options controlOptions
	cmd.Flags().DurationVar(&options.wait, "wait", 3*time.Second, "wait this long for the request to take effect; it is not an error if it has not by then")
	addJSONFlag(cmd, &options.asJSON)
	cmd.Args = needsArgument
	cmd.ValidArgsFunction = a.completeTasks
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return a.control(cmd.Context(), names, request, options)
	}
	return cmd
}

// control sends a request for each named task, waits a little to see it take effect, and prints the outcomes.
// A refusal for one task does not keep the request from the others.
func (a *app) control(ctx context.Context, names []string, request controlRequest, options controlOptions) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	var tasks []tasklog.Task
	var refusals error
	for _, name := range names {
		a.awaitExecTask(ctx, client, name)
		task, err := request.send(client, ctx, name)
		if err != nil {
			refusals = errors.Join(refusals, err)
			continue
		}
		tasks = append(tasks, task)
	}
	request.awaitAll(ctx, client, tasks, options.wait)

	if options.asJSON {
		return errors.Join(refusals, terminal.JSON(a.out, nonNil(tasks)))
	}
	for i, name := range textfmt.Names(tasks) {
		if request.done(&tasks[i]) {
			a.out.Printf("%s %s", name, request.describe(&tasks[i]))
		} else {
			a.out.Printf("%s was asked to %s, and has not reported it yet", name, request.verb)
		}
	}
	return refusals
}

// awaitAll updates tasks in place until all are done, or the timeout has passed. Each task has a watch of
// its own, so that one that never reports does not hide the others.
func (r controlRequest) awaitAll(ctx context.Context, client *api.Client, tasks []tasklog.Task, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var watches sync.WaitGroup
	for i := range tasks {
		watches.Go(func() { r.await(ctx, client, &tasks[i]) })
	}
	watches.Wait()
}

// await updates a task in place until it is done. An error ends the watch, and leaves the latest view.
func (r controlRequest) await(ctx context.Context, client *api.Client, task *tasklog.Task) {
	for change := range client.Watch(ctx, tasklog.Filter{IDs: []string{task.ID}}, "") {
		if change.Task != nil {
			*task = *change.Task
		}
		if r.done(task) {
			return
		}
	}
}
