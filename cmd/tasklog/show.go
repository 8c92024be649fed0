package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

type showOptions struct {
	follow bool
	at     tasklog.Point
	why    bool
	asJSON bool
}

func (a *app) showCommand() *cobra.Command {
	var options showOptions
	cmd := &cobra.Command{
		Use:   "show TASK|RUN",
		Short: "Show one task with its phases and agents, or one run",
		Long: "Show one task. Name it by tasklog's id for it, the agent's id, an alias, or a prefix that is unique.\n" +
			"A name that fits no task is taken for the id of a run, or a prefix of one.",
		Example: `  tasklog show w45xviope
  tasklog show -f w45
  tasklog show w45 --why
  tasklog show 3f2a9c --bundle release.tasklog
  tasklog show w45 --at 2026-03-01T14:30:00Z
  tasklog show w45 --json | jq '.workflow.agents[] | select(.state == "failed")'`,
		Args:              cobra.MatchAll(needsArgument, atMostOneArgument),
		ValidArgsFunction: a.completeTasks,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.show(cmd.Context(), args[0], options) },
	}
	cmd.Flags().BoolVarP(&options.follow, "follow", "f", false,
		"keep the display up to date until the task has settled; in a pipe, print a JSON line for each change")
	addAtFlag(cmd, &options.at)
	cmd.Flags().BoolVar(&options.why, "why", false, "list each change of the task's status, with the event that caused it")
	a.addBundleFlag(cmd, "follow")
	addJSONFlag(cmd, &options.asJSON)
	cmd.MarkFlagsMutuallyExclusive("follow", "at")
	cmd.MarkFlagsMutuallyExclusive("follow", "why")
	return cmd
}

func (a *app) show(ctx context.Context, name string, options showOptions) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	task, err := client.Get(ctx, name)
	if errors.Is(err, api.ErrNotFound) {
		return a.showRun(ctx, client, name, options, err)
	}
	if errors.Is(err, api.ErrAmbiguous) {
		return fmt.Errorf("%w\nThe newest is first. To list them all: tasklog ls --all --text %s", err, shell.Quote([]string{name}))
	}
	if err != nil {
		return err
	}
	canRedraw := a.out.Interactive && !options.asJSON
	switch {
	case options.why || !options.at.IsZero():
		return a.showPast(ctx, &task, options)
	case options.follow && !canRedraw:
		return followTask(ctx, client, task.ID, func(view *tasklog.Task) error { return terminal.JSONLine(a.out, view) })
	case options.follow && !task.Settled:
		return a.showLive(ctx, client, &task)
	case options.asJSON:
		return terminal.JSON(a.out, &task)
	}
	a.out.Task(&task, terminal.Previews)
	return nil
}

// followTask calls onChange with each view of a task, until the task has settled. It fails if the task
// disappears from the log.
func followTask(ctx context.Context, client *api.Client, id string, onChange func(*tasklog.Task) error) error {
	filter := tasklog.Filter{IDs: []string{id}}
	// A watch sends a reset, the tasks that exist, and then a synced mark, and starts over when the views are
	// replaced. A task that went in between gets no removal, and shows only by its absence.
	seenSinceReset := false
	for change, err := range client.Watch(ctx, filter, "") {
		switch {
		case err != nil:
			return err
		case change.Type == tasklog.ChangeReset:
			seenSinceReset = false
		case change.Type == tasklog.ChangeRemoved:
			return fmt.Errorf("task %s was pruned", id)
		case change.Type == tasklog.ChangeSynced && !seenSinceReset:
			if surelyMatchesNothing(ctx, client, filter) {
				return fmt.Errorf("task %s was pruned, or is lost from the log", id)
			}
		case change.Task != nil:
			seenSinceReset = true
			if err := onChange(change.Task); err != nil {
				return err
			}
			if change.Task.Settled {
				return nil
			}
		}
	}
	return nil
}

// surelyMatchesNothing reports whether views that have caught up with the log hold no task that passes a filter.
func surelyMatchesNothing(ctx context.Context, client *api.Client, filter tasklog.Filter) bool {
	list, err := client.List(ctx, filter, api.ListOptions{})
	return err == nil && len(list.Tasks) == 0 && list.Behind == 0
}

// showLive redraws a task until it has settled, with as much detail as fits. It then prints the task in full.
func (a *app) showLive(ctx context.Context, client *api.Client, task *tasklog.Task) error {
	layout := func(detail terminal.Detail) func(*terminal.Printer) {
		return func(out *terminal.Printer) {
			out.Task(task, detail)
			a.noteIfDisconnected(out)
		}
	}
	screen := a.out.Screen(layout(terminal.Previews), layout(terminal.Agents), layout(terminal.Unfinished))
	err := followTask(ctx, client, task.ID, func(view *tasklog.Task) error {
		screen.Update(func() { task = view })
		return nil
	})
	screen.Close()
	a.out.Task(task, terminal.Previews)
	return err
}

// noteIfDisconnected adds a line to a live display while the connection is down.
func (a *app) noteIfDisconnected(out *terminal.Printer) {
	if !a.conn.JS.Conn().IsConnected() {
		out.Note("The connection is lost. The display will catch up once the log is back.")
	}
}
