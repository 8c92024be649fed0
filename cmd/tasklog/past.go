package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/audit/history"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

func addAtFlag(cmd *cobra.Command, at *tasklog.Point) {
	cmd.Flags().Func("at", "go back to a `point`: an event's sequence, a time, a date, or a duration ago", func(text string) (err error) {
		*at, err = history.ParsePoint(text, time.Now())
		return err
	})
}

// showPast is `show --at` and `show --why`.
func (a *app) showPast(ctx context.Context, task *tasklog.Task, o showOptions) error {
	story := history.Timeline{Task: task.TaskID}
	past, err := history.At(ctx, eventlog.Open(a.link.JS), task.Session, o.at, story.Note)
	if err != nil {
		return err
	}
	if !o.at.IsZero() {
		a.out.Now = func() time.Time { return past.Now }
	}
	then := past.Task(task.TaskID)
	switch {
	case then == nil && o.at.IsZero():
		return fmt.Errorf("task %s is no longer in the log", task.ID)
	case then == nil:
		return fmt.Errorf("task %s did not exist yet at %s; --why shows when it began", task.TaskID, textfmt.Point(o.at))
	}
	then.SameAs = task.SameAs // only the index links a copy to its original
	switch {
	case o.asJSON && o.why:
		return terminal.JSON(a.out, story.Changes)
	case o.asJSON:
		return terminal.JSON(a.out, then)
	case o.why:
		a.out.Why(then, story.Changes)
	default:
		a.out.Task(then, terminal.Previews)
	}
	if !o.at.IsZero() {
		a.messages.Printf("As it stood at %s. Its status now is %s.", textfmt.Point(o.at), task.Status)
	}
	return nil
}

// listPast is `ls --at`. It sets the output's clock to that point.
func (a *app) listPast(ctx context.Context, client *api.Client, o lsOptions) (*api.TaskList, error) {
	list, err := client.List(ctx, o.filter, o.list)
	if err != nil {
		return nil, err
	}
	then := list.At
	a.out.Now = func() time.Time { return then }
	switch {
	case o.stalled == 0:
		return list, nil
	case then.IsZero():
		return nil, fmt.Errorf("the frames up to %s have no times, so --stalled cannot tell", textfmt.Point(o.list.At))
	}
	// Silence counts back from the time of the point, which only a first list could tell.
	return client.List(ctx, o.filterAt(then), o.list)
}
