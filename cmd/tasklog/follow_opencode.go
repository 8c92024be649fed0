package main

import "github.com/spf13/cobra"

func (a *app) followOpencodeCommand() *cobra.Command {
	return &cobra.Command{Use: "opencode", Hidden: true}
}
