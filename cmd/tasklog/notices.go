package main

import "github.com/spf13/cobra"

func (a *app) noticesCommand() *cobra.Command { return &cobra.Command{Use: "notices", Hidden: true} }
