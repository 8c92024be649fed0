package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

type showOptions struct {
	follow bool
	at     tasklog.Point
	why    bool
	asJSON bool
}

func (a *app) showCommand() *cobra.Command {
	var o showOptions
	cmd := &cobra.Command{
		Use:   "show TASK",
		Short: "Show one task, with its phases and agents",
		Long:  "Show one task. Name it by its id, the agent's id or an alias, or by a prefix that fits no other.",
		Example: `  tasklog show w45xviope
  tasklog show -f w45
  tasklog show w45 --why
  tasklog show w45 --at 2026-03-01T14:30:00Z
  tasklog show w45 --json | jq '.workflow.agents[] | select(.state == "failed")'`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeTasks,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.show(cmd.Context(), args[0], o) },
	}
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "keep it up to date until it has settled; in a pipe, print a JSON line for each change")
	addAtFlag(cmd, &o.at)
	cmd.Flags().BoolVar(&o.why, "why", false, "list each change of its status, with the event behind it")
	addJSONFlag(cmd, &o.asJSON)
	cmd.MarkFlagsMutuallyExclusive("follow", "at")
	cmd.MarkFlagsMutuallyExclusive("follow", "why")
	return cmd
}

func (a *app) show(ctx context.Context, name string, o showOptions) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	task, err := client.Get(ctx, name)
	switch {
	case err != nil:
		return err
	case o.why || !o.at.IsZero():
		return a.showPast(ctx, &task, o)
	case o.follow && (o.asJSON || !a.out.Interactive):
		return followTask(ctx, client, task.ID, func(t *tasklog.Task) error { return terminal.JSONLine(a.out, t) })
	case o.follow && !task.Settled:
		return a.showLive(ctx, client, &task)
	case o.asJSON:
		return terminal.JSON(a.out, &task)
	}
	a.out.Task(&task, terminal.Previews)
	return nil
}

// followTask calls changed with each view of a task, until it has settled.
func followTask(ctx context.Context, client *api.Client, id string, changed func(*tasklog.Task) error) error {
	filter := tasklog.Filter{IDs: []string{id}}
	// No removal comes for a task that went before a snapshot, so it shows only by its absence from that.
	inSnapshot := false
	for change, err := range client.Watch(ctx, filter, "") {
		switch {
		case err != nil:
			return err
		case change.Type == tasklog.ChangeReset:
			inSnapshot = false
		case change.Type == tasklog.ChangeRemoved:
			return fmt.Errorf("task %s was pruned", id)
		case change.Type == tasklog.ChangeSynced && !inSnapshot:
			if list, err := client.List(ctx, filter, api.ListOptions{}); err == nil && len(list.Tasks) == 0 && list.Behind == 0 {
				return fmt.Errorf("task %s was pruned, or is lost from the log", id)
			}
		case change.Task != nil:
			inSnapshot = true
			if err := changed(change.Task); err != nil || change.Task.Settled {
				return err
			}
		}
	}
	return nil
}

func (a *app) showLive(ctx context.Context, client *api.Client, task *tasklog.Task) error {
	draw := func(detail terminal.Detail) func(*terminal.Printer) {
		return func(p *terminal.Printer) { p.Task(task, detail); a.noteDisconnected(p) }
	}
	screen := a.out.Screen(draw(terminal.Previews), draw(terminal.Agents), draw(terminal.Unfinished))
	err := followTask(ctx, client, task.ID, func(t *tasklog.Task) error {
		screen.Update(func() { task = t })
		return nil
	})
	screen.Close()
	a.out.Task(task, terminal.Previews)
	return err
}

func (a *app) noteDisconnected(p *terminal.Printer) {
	if !a.link.JS.Conn().IsConnected() {
		p.Note("The connection is lost; this goes on from where it stopped once the log is back.")
	}
}
