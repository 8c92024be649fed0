package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// showRun implements `show` for a name that fits no task. noTask is the error of looking for one.
func (a *app) showRun(ctx context.Context, client *api.Client, name string, options showOptions, noTask error) error {
	run, err := client.Run(ctx, name)
	if errors.Is(err, api.ErrNotFound) {
		return fmt.Errorf("%w, and no run does", noTask)
	}
	if err != nil {
		return err
	}
	short := textfmt.Short(run.ID)
	if options.follow || options.why || !options.at.IsZero() {
		return exitf(exitUsage, "%s is a run, and --follow, --why and --at are for a task; try `tasklog watch --run %[1]s` or `tasklog ls --run %[1]s --at POINT`", short)
	}
	if options.asJSON {
		return terminal.JSON(a.out, &run)
	}

	// `runs` presents a session on disk by one of its runs, so that one stands for the session here too.
	filter := tasklog.Filter{Run: run.ID}
	flag := "--run " + short
	var files []tasklog.Run
	if run.OnDisk {
		filter = tasklog.Filter{Session: run.Session}
		flag = "--session " + textfmt.Short(run.Session)
		files, err = runsOnDisk(ctx, client, tasklog.RunFilter{}, run.Session)
		if err != nil {
			return err
		}
	}
	list, err := client.List(ctx, filter, api.ListOptions{})
	if err != nil {
		return err
	}
	a.warnIfBehind(list.Behind)
	a.out.Run(&run)
	if len(files) > 1 {
		a.out.Blank()
		a.out.Note("The runs and the tasks of its session:")
		a.out.Runs(files)
	}
	if len(list.Tasks) > 0 {
		a.out.Blank()
		a.out.Tasks(list.Tasks)
	}
	if more := list.Total - len(list.Tasks) + list.Hidden; more > 0 {
		a.messages.Printf("%s; `tasklog ls --all --limit 0 %s` lists all.", textfmt.Count(more, "more task"), flag)
	}
	return nil
}
