package main

import "github.com/spf13/cobra"

func (a *app) followClaudeCommand() *cobra.Command {
	return &cobra.Command{Use: "claude", Hidden: true}
}
