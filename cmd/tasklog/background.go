package main

import "github.com/spf13/cobra"

func (a *app) backgroundCommand() *cobra.Command {
	return &cobra.Command{Use: "background", Hidden: true}
}
