package main

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Stop the private daemon",
		Long: "Stop the private daemon, and wait until it has exited. Its store is kept, and the next command starts\n" +
			"the daemon again.",
		Example: "  tasklog down && cp -a ~/.tasklog ~/tasklog-backup",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.down(cmd.Context()) },
	}
}

func (a *app) down(ctx context.Context) error {
	if err := a.configure(); err != nil {
		return err
	}
	pid, err := a.conn.Home.Stop(ctx)
	if err != nil {
		return err
	}
	if pid == 0 {
		a.messages.Printf("No daemon is running.")
	} else {
		a.messages.Printf("Stopped the daemon (pid %d).", pid)
	}
	return nil
}
