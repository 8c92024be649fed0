package main

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

func (a *app) envCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the settings with which other clients reach the log",
		Example: `  eval "$(tasklog env)"
  nats sub 'tasklog.tasks.*.*.failed'
  curl -H "Authorization: Bearer $TASKLOG_TOKEN" "$TASKLOG_HTTP/v1/tasks"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			variables := map[string]string{"NATS_URL": a.link.URL}
			if endpoint := a.link.Endpoint(); endpoint != nil {
				// Other clients do not wait for a daemon that is starting, so this does.
				if _, err := client.List(cmd.Context(), tasklog.Filter{}, api.ListOptions{Limit: 1}); err != nil {
					return err
				}
				variables["NATS_URL"] = "nats://" + endpoint.Token + "@" + endpoint.NATS()
				variables["TASKLOG_HTTP"], variables["TASKLOG_TOKEN"] = endpoint.HTTP(), endpoint.Token
			} else {
				for ours, theirs := range natsVariables {
					if value := os.Getenv(ours); value != "" {
						variables[theirs] = value
					}
				}
			}
			if asJSON {
				return terminal.JSON(a.out, variables)
			}
			for _, name := range slices.Sorted(maps.Keys(variables)) {
				a.out.Printf("export %s='%s'", name, strings.ReplaceAll(variables[name], "'", `'\''`))
			}
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// natsVariables gives the names that the nats command has for the settings of an external log.
var natsVariables = map[string]string{
	"TASKLOG_CREDS": "NATS_CREDS", "TASKLOG_NKEY": "NATS_NKEY", "TASKLOG_NATS_TOKEN": "NATS_TOKEN",
	"TASKLOG_USER": "NATS_USER", "TASKLOG_PASSWORD": "NATS_PASSWORD",
	"TASKLOG_CA": "NATS_CA", "TASKLOG_CERT": "NATS_CERT", "TASKLOG_KEY": "NATS_KEY",
	"TASKLOG_HTTP": "TASKLOG_HTTP", "TASKLOG_TOKEN": "TASKLOG_TOKEN",
}
