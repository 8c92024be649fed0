package main

import (
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
)

func (a *app) backgroundCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "background TASK...",
		Short: "Move running foreground tasks to the background",
		Long: "Ask the process that runs each foreground task to move it to the background, as Ctrl+B does in\n" +
			"Claude Code, so that whoever waits for the task can go on. This works for `tasklog exec`,\n" +
			"for `tasklog follow opencode`, and for `tasklog run` of an agent with --input-format stream-json.",
		Example: `  tasklog ls --all --status running
  tasklog background b6rbc7doi`,
	}
	return a.controlCommand(cmd, controlRequest{
		send: (*api.Client).Background,
		verb: "move to the background",
		done: func(task *tasklog.Task) bool { return task.Background || task.Finished },
		describe: func(task *tasklog.Task) string {
			if task.Background {
				return "is in the background"
			}
			return string(task.Status)
		},
	})
}
