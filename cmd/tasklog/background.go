package main

import (
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
)

func (a *app) backgroundCommand() *cobra.Command {
	return a.steerCommand(&cobra.Command{
		Use:   "background TASK...",
		Short: "Move running foreground tasks to the background",
		Long: "Ask the live owner of each foreground task to move it to the background, as Ctrl+B does in Claude\n" +
			"Code, so that whoever waits for it can go on. It works for `tasklog exec`, and for `tasklog run` of\n" +
			"an agent with --input-format stream-json.",
		Example: `  tasklog ls --all --status running
  tasklog background b6rbc7doi`,
	}, steering{
		ask: (*api.Client).Background, request: "move to the background",
		done: func(t *tasklog.Task) (string, bool) {
			if t.Background {
				return "is in the background", true
			}
			return string(t.Status), t.Finished
		},
	})
}
