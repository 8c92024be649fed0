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
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

func addAtFlag(cmd *cobra.Command, at *tasklog.Point) {
	const usage = "show the state at an earlier `point`: an event's sequence, a time, a date, or a duration ago"
	cmd.Flags().Func("at", usage, func(text string) (err error) {
		*at, err = history.ParsePoint(text, time.Now())
		return err
	})
}

// showPast implements `show --at` and `show --why`. It folds the task's session again from the log, up to
// the point of --at or else to the end.
func (a *app) showPast(ctx context.Context, current *tasklog.Task, options showOptions) error {
	timeline := history.Timeline{Task: fold.KeyOf(current)}
	session, err := history.At(ctx, eventlog.Open(a.conn.JS), current.Session, options.at, timeline.Note, current.ID)
	if err != nil {
		return err
	}
	inThePast := !options.at.IsZero()
	task := session.Task(timeline.Task)
	if task == nil && inThePast {
		return fmt.Errorf("task %s did not exist yet at %s; --why shows when it began", current.TaskID, textfmt.Point(options.at))
	}
	if task == nil {
		return fmt.Errorf("task %s is no longer in the log", current.ID)
	}
	task.SameAs = current.SameAs // only the index links a copy to its original, so a fold lacks this
	if inThePast {
		a.out.Now = func() time.Time { return session.Now }
	}

	switch {
	case options.asJSON && options.why:
		return terminal.JSON(a.out, timeline.Changes)
	case options.asJSON:
		return terminal.JSON(a.out, task)
	case options.why:
		a.out.Why(task, timeline.Changes)
	default:
		a.out.Task(task, terminal.Previews)
	}
	if inThePast {
		a.messages.Printf("As it stood at %s. Its status now is %s.", textfmt.Point(options.at), current.Status)
	}
	return nil
}

// listPast implements `ls --at`. It also sets the clock of the output to that point, so that elapsed times
// are as they were then.
func (a *app) listPast(ctx context.Context, client *api.Client, options lsOptions) (*api.TaskList, error) {
	list, err := client.List(ctx, options.filter, options.list)
	if err != nil {
		return nil, err
	}
	pointTime := list.At
	a.out.Now = func() time.Time { return pointTime }
	if options.stalled == 0 {
		return list, nil
	}
	// --stalled counts back from the time of the point. The point may be a sequence, so its time is known
	// only from the first list, and a second one is needed.
	if pointTime.IsZero() {
		return nil, fmt.Errorf("the frames up to %s have no times, so --stalled cannot tell how long a task was silent",
			textfmt.Point(options.list.At))
	}
	return client.List(ctx, options.filterAt(pointTime), options.list)
}
