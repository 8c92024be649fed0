package main

import "github.com/spf13/cobra"

func (a *app) downCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "down",
		Short:   "Stop the private daemon",
		Long:    "Stop the private daemon, and wait until it has. The store stays, and the next command starts it again.",
		Example: "  tasklog down && cp -a ~/.tasklog ~/tasklog-backup",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.configure(); err != nil {
				return err
			}
			pid, err := a.link.Home.Stop(cmd.Context())
			if err != nil {
				return err
			}
			if pid == 0 {
				a.messages.Printf("No daemon is running.")
			} else {
				a.messages.Printf("Stopped the daemon (pid %d).", pid)
			}
			return nil
		},
	}
}
