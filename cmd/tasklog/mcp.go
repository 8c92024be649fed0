package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/config"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/connect"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/mcpserver"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/project"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
)

// installedLogFlag makes `mcp` read the log that the settings name.
const installedLogFlag = "installed-log"

func (a *app) mcpCommand() *cobra.Command {
	var installedLog bool
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Let an agent ask about its tasks, as an MCP server",
		Long: "Serve the Model Context Protocol on standard input and output, so that an agent can find what it started\n" +
			"before /clear or a restart. The tools are list_tasks, get_task, wait_for_task and read_output. They only\n" +
			"read, and a list is of the project in which the agent starts this command.",
		Example: `  claude mcp add --scope user tasklog -- tasklog mcp
  codex mcp add tasklog -- tasklog mcp`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.mcp(cmd.Context(), installedLog) },
	}
	cmd.Flags().BoolVar(&installedLog, installedLogFlag, false, "read the log that 'tasklog install' records into, whatever TASKLOG_URL says")
	return cmd
}

func (a *app) mcp(ctx context.Context, installedLog bool) error {
	log, err := a.logForMCP(installedLog)
	if err != nil {
		return err
	}
	folders, _, err := project.Current()
	if err != nil {
		return err
	}
	if terminal.IsTerminal(a.stdin) {
		a.messages.Printf("Waiting for an MCP client on standard input. `tasklog mcp --help` shows how to add this to an agent.")
	}
	server := mcpserver.Config{
		Version:    version(),
		Log:        log,
		Project:    folders,
		OpenOutput: a.openOutput,
		Redact:     outputConfig(a.conn.Home, nil).Redact,
	}
	return mcpserver.Serve(ctx, server, a.stdin, a.stdout)
}

// logForMCP returns the log that the environment names or, with --installed-log, the one in the settings. An agent
// passes on few variables, and a team's credentials should not be copied into its settings.
func (a *app) logForMCP(installed bool) (connect.Settings, error) {
	if err := a.configure(); err != nil || !installed {
		return a.conn.Settings, err
	}
	settings, _, err := config.Load(a.conn.Home)
	if err != nil {
		return connect.Settings{}, err
	}
	return settings.TeamSettings(a.conn.Home)
}
