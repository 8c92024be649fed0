package main

import (
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
)

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop TASK...",
		Short: "Ask for tasks to be stopped",
		Long: "Ask the process that runs each task to stop it. This works for `tasklog exec`, for `tasklog run` of\n" +
			"an agent with --input-format stream-json, and for `tasklog follow opencode`. The request is logged,\n" +
			"and the task's status changes when that process reports the stop. If a task cannot be stopped, the\n" +
			"command says why and exits 1.",
		Example: `  tasklog stop b6rbc7doi
  tasklog stop --wait 30s --json x4kq7mzt2ab`,
	}
	return a.controlCommand(cmd, controlRequest{
		send:     (*api.Client).Stop,
		verb:     "stop",
		done:     func(task *tasklog.Task) bool { return task.Settled },
		describe: func(task *tasklog.Task) string { return string(task.Status) },
	})
}
