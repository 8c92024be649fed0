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

// steering is a request that a task's owner can be sent.
type steering struct {
	ask func(*api.Client, context.Context, string) (tasklog.Task, error)
	// request completes "was asked to".
	request string
	// done says what has become of a task, and whether that is the end of the matter.
	done func(*tasklog.Task) (string, bool)
}

// steerCommand completes a command that sends a request and then waits a little to see it take effect.
func (a *app) steerCommand(cmd *cobra.Command, s steering) *cobra.Command {
	var patience time.Duration
	var asJSON bool
	cmd.Flags().DurationVar(&patience, "wait", 3*time.Second, "how long to wait for the owner's report; it is no error if none comes")
	addJSONFlag(cmd, &asJSON)
	cmd.Args, cmd.ValidArgsFunction = cobra.MinimumNArgs(1), a.completeTasks
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		ctx := cmd.Context()
		client, err := a.connect(ctx)
		if err != nil {
			return err
		}
		tasks := []tasklog.Task{}
		var refused error
		for _, name := range names {
			a.awaitRecord(ctx, client, name)
			if task, err := s.ask(client, ctx, name); err != nil {
				refused = errors.Join(refused, err)
			} else {
				tasks = append(tasks, task)
			}
		}
		s.await(ctx, client, tasks, patience)
		if asJSON {
			return errors.Join(refused, terminal.JSON(a.out, tasks))
		}
		for i, name := range textfmt.Names(tasks) {
			if state, done := s.done(&tasks[i]); done {
				a.out.Printf("%s %s", name, state)
			} else {
				a.out.Printf("%s was asked to %s, and has not reported it yet", name, s.request)
			}
		}
		return refused
	}
	return cmd
}

// await updates the views until all are done, or the time is up.
func (s steering) await(ctx context.Context, client *api.Client, tasks []tasklog.Task, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// Each has a watch of its own, so that one that never reports does not hide the others.
	var watches sync.WaitGroup
	for i := range tasks {
		watches.Go(func() {
			for change := range client.Watch(ctx, tasklog.Filter{IDs: []string{tasks[i].ID}}, "") { // an error ends it
				if change.Task != nil {
					tasks[i] = *change.Task
				}
				if _, done := s.done(&tasks[i]); done {
					return
				}
			}
		})
	}
	watches.Wait()
}
