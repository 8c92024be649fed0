package main

import "github.com/spf13/cobra"

func (a *app) followCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "follow claude|opencode",
		Short:   "Record live sessions that nobody wrapped",
		Example: "  tasklog follow claude\n  tasklog follow opencode",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return exitf(exitUsage, "say what to follow: claude or opencode")
		},
	}
	cmd.AddCommand(a.followClaudeCommand(), a.followOpencodeCommand())
	return cmd
}
