package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/internal/followers"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

func (a *app) uninstallCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "uninstall",
		Short: "Stop recording this machine's agents, and keep the data",
		Long: "Undo `tasklog install`: stop the daemon, and neither start it at login nor have it record by itself.\n" +
			"The log and the settings stay in TASKLOG_HOME.",
		Example: "  tasklog uninstall",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.uninstall(cmd.Context()) },
	}
}

func (a *app) uninstall(ctx context.Context) error {
	if err := a.configure(); err != nil {
		return err
	}
	home := a.conn.Home
	if home == "" {
		return exitf(exitUsage, "set TASKLOG_HOME")
	}
	wasInstalled := home.Installed()
	if err := home.Uninstall(); err != nil {
		return err
	}
	service, err := a.loginService()
	if err != nil {
		return err
	}
	wasRegistered, err := service.Unregister(ctx)
	if err != nil {
		return err
	}
	pid, err := home.Stop(ctx)
	if err != nil {
		return err
	}

	if wasInstalled || wasRegistered {
		a.out.Printf("tasklog is uninstalled, and no longer records by itself.")
	} else {
		a.out.Printf("tasklog was not installed.")
	}
	if wasRegistered {
		a.out.Printf("Removed %s.", service.Path)
	}
	if pid != 0 {
		a.out.Printf("Stopped the daemon (pid %d).", pid)
	}
	for _, follower := range followers.Running(string(home)) {
		a.out.Printf("Process %d was started by hand to follow %s, and is still running.", follower.PID, follower.Name)
	}
	if wasInstalled {
		a.out.Printf("If you added `tasklog mcp` to an agent, remove it there, or it will start the daemon again.")
	}
	if home.Exists() {
		a.out.Printf("The log and the settings are kept in %s. To delete them: %s", home, shell.Quote([]string{"rm", "-r", string(home)}))
	}
	return nil
}
