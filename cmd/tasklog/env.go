package main

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

// exportedNames maps each variable that configures an external log to the name under which `env` prints it.
// The NATS_ names are those that the nats command reads, except that it takes the domain only as a flag.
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
	"TASKLOG_READ_TOKEN": "TASKLOG_READ_TOKEN",
	"TASKLOG_DOMAIN":     "NATS_JS_DOMAIN",
}

// defaultInboxPrefix is that of a NATS client which is given none.
const defaultInboxPrefix = "_INBOX"

func (a *app) envCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the settings that other clients need to reach the log",
		Long: "Print the settings that other clients need to reach the log.\n\n" +
			"The nats command reads the NATS_ variables, except NATS_INBOX_PREFIX and NATS_JS_DOMAIN, which it takes as\n" +
			"--inbox-prefix and --js-domain. A client library reads none by itself: pass it the URL, the credentials\n" +
			"and the inbox prefix. TASKLOG_READ_TOKEN is for HTTP clients that must not stop or record.",
		Example: `  eval "$(tasklog env)"
  nats sub 'tasklog.tasks.*.*.failed'
  nats --inbox-prefix "$NATS_INBOX_PREFIX" req tasklog.query.list '{"since": "7d"}'
  curl -H "Authorization: Bearer $TASKLOG_READ_TOKEN" "$TASKLOG_HTTP/v1/tasks"`,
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
			if variables["NATS_INBOX_PREFIX"] != defaultInboxPrefix {
				a.messages.Printf(`Replies need the inbox prefix: nats --inbox-prefix "$NATS_INBOX_PREFIX" …`)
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
		return externalVariables(a.conn.JS.Conn(), a.conn.URL), nil
	}
	// Other clients do not wait for a daemon that is starting, so this query waits on their behalf.
	if _, err := client.List(ctx, tasklog.Filter{}, api.ListOptions{Limit: 1}); err != nil {
		return nil, err
	}
	return map[string]string{
		"NATS_URL":           "nats://" + endpoint.Token + "@" + endpoint.NATS(),
		"NATS_TOKEN":         endpoint.Token,
		"NATS_INBOX_PREFIX":  defaultInboxPrefix,
		"TASKLOG_READ_TOKEN": endpoint.ReadToken(),
		"TASKLOG_HTTP":       endpoint.HTTP(),
		"TASKLOG_TOKEN":      endpoint.Token,
	}, nil
}

// externalVariables returns this process's own settings for an external log, under their exported names.
func externalVariables(nc *nats.Conn, servers string) map[string]string {
	variables := map[string]string{"NATS_URL": servers, "NATS_INBOX_PREFIX": cmp.Or(nc.Opts.InboxPrefix, defaultInboxPrefix)}
	for name, exportedName := range exportedNames {
		if value := os.Getenv(name); value != "" {
			variables[exportedName] = value
		}
	}
	// Some clients ignore the credentials in a URL. Here those win over the variables, as they did on connecting.
	if server, err := url.Parse(nc.ConnectedUrl()); err == nil && server.User != nil {
		if password, has := server.User.Password(); has {
			variables["NATS_USER"] = server.User.Username()
			variables["NATS_PASSWORD"] = password
		} else {
			variables["NATS_TOKEN"] = server.User.Username()
		}
	}
	return variables
}
