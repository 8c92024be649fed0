package main

import (
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
)

func (a *app) stopCommand() *cobra.Command {
	return a.steerCommand(&cobra.Command{
		Use:   "stop TASK...",
		Short: "Ask for tasks to be stopped",
		Long: "Ask the live owner of each task to stop it: the supervisor of `tasklog exec`, `tasklog run` of an\n" +
			"agent with --input-format stream-json, or `tasklog follow opencode`. The request is logged, and the\n" +
			"status changes when the owner reports it. It exits 1, and says why, if a task cannot be stopped.",
		Example: `  tasklog stop b6rbc7doi
  tasklog stop --wait 30s --json x4kq7mzt2ab`,
	}, steering{
		ask: (*api.Client).Stop, request: "stop",
		done: func(t *tasklog.Task) (string, bool) { return string(t.Status), t.Settled },
	})
}
