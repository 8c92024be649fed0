package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/audit/history"
	"github.com/tasklog-dev/tasklog/internal/index"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/terminal"
)

func addAtFlag(cmd *cobra.Command, at *history.Point) {
	cmd.Flags().Func("at", "go back to a `point`: an event's sequence, a time, a date, or a duration ago", func(text string) (err error) {
		*at, err = history.ParsePoint(text, time.Now())
		return err
	})
}

// travel folds a session up to a point, and sets the output's clock to it.
func (a *app) travel(ctx context.Context, session string, to history.Point, visit func(history.Step)) (history.Past, error) {
	past, err := history.At(ctx, eventlog.Open(a.link.JS), session, to, visit)
	if !to.IsZero() {
		a.out.Now = func() time.Time { return past.Now }
	}
	return past, err
}

// showPast is `show --at` and `show --why`.
func (a *app) showPast(ctx context.Context, task *tasklog.Task, o showOptions) error {
	story := history.Timeline{Task: task.TaskID}
	past, err := a.travel(ctx, task.Session, o.at, story.Note)
	if err != nil {
		return err
	}
	then := past.Task(task.TaskID)
	switch {
	case then == nil && o.at.IsZero():
		return fmt.Errorf("task %s is no longer in the log", task.ID)
	case then == nil:
		return fmt.Errorf("task %s did not exist yet at %s; --why shows when it began", task.TaskID, o.at)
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
		a.messages.Printf("As it stood at %s. Its status now is %s.", o.at, task.Status)
	}
	return nil
}

// listPast is `ls --at`.
func (a *app) listPast(ctx context.Context, client *api.Client, o lsOptions) (*api.TaskList, error) {
	session, err := sessionOf(ctx, client, &o.filter)
	if err != nil {
		return nil, err
	}
	past, err := a.travel(ctx, session, o.at, nil)
	if err != nil {
		return nil, err
	}
	if o.stalled > 0 && past.Now.IsZero() {
		return nil, fmt.Errorf("the frames up to %s have no times, so --stalled cannot tell", o.at)
	}
	list := &api.TaskList{}
	list.Tasks, list.Total, list.Hidden, err = index.ListFolded(past.Session, o.filterAt(past.Now), string(o.list.Sort), o.list.Limit)
	return list, err
}

// sessionOf returns the one session that a filter's run or session names.
func sessionOf(ctx context.Context, client *api.Client, filter *tasklog.Filter) (string, error) {
	if filter.Run != "" {
		run, err := client.Run(ctx, filter.Run)
		return run.Session, err
	}
	session, err := client.Session(ctx, filter.Session)
	return session.ID, err
}
