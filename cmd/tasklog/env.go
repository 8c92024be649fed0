package main

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

// exportedNames maps each variable that configures an external log to the name under which `env` prints it.
// The NATS_ names are those that the nats command reads.
var exportedNames = map[string]string{
	"TASKLOG_CREDS":      "NATS_CREDS",
	"TASKLOG_NKEY":       "NATS_NKEY",
	"TASKLOG_NATS_TOKEN": "NATS_TOKEN",
	"TASKLOG_USER":       "NATS_USER",
	"TASKLOG_PASSWORD":   "NATS_PASSWORD",
	"TASKLOG_CA":         "NATS_CA",
	"TASKLOG_CERT":       "NATS_CERT",
	"TASKLOG_KEY":        "NATS_KEY",
	"TASKLOG_HTTP":       "TASKLOG_HTTP",
	"TASKLOG_TOKEN":      "TASKLOG_TOKEN",
}

func (a *app) envCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the settings that other clients need to reach the log",
		Example: `  eval "$(tasklog env)"
  nats sub 'tasklog.tasks.*.*.failed'
  curl -H "Authorization: Bearer $TASKLOG_TOKEN" "$TASKLOG_HTTP/v1/tasks"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			variables, err := a.clientVariables(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return terminal.JSON(a.out, variables)
			}
			for _, name := range slices.Sorted(maps.Keys(variables)) {
				escaped := strings.ReplaceAll(variables[name], "'", `'\''`)
				a.out.Printf("export %s='%s'", name, escaped)
			}
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// clientVariables connects, and returns the environment variables with which other clients reach the log.
func (a *app) clientVariables(ctx context.Context) (map[string]string, error) {
	client, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	endpoint := a.conn.Endpoint()
	if endpoint == nil {
		return externalVariables(a.conn.URL), nil
	}
	// Other clients do not wait for a daemon that is starting, so this query waits on their behalf.
	if _, err := client.List(ctx, tasklog.Filter{}, api.ListOptions{Limit: 1}); err != nil {
		return nil, err
	}
	return map[string]string{
		"NATS_URL":      "nats://" + endpoint.Token + "@" + endpoint.NATS(),
		"TASKLOG_HTTP":  endpoint.HTTP(),
		"TASKLOG_TOKEN": endpoint.Token,
	}, nil
}

// externalVariables returns this process's own settings for an external log, under their exported names.
func externalVariables(url string) map[string]string {
	variables := map[string]string{"NATS_URL": url}
	for name, exportedName := range exportedNames {
		if value := os.Getenv(name); value != "" {
			variables[exportedName] = value
		}
	}
	return variables
}
