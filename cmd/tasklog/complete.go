package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/terminal"
)

const completionTimeout = 2 * time.Second

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

// complete offers what find yields. A shell has no use for an error, so then it offers nothing.
func (a *app) complete(cmd *cobra.Command, prefix string, find func(context.Context, *api.Client, func(name, about string))) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	var offers []string
	if a.configure() == nil && (a.link.IsOpen() || a.link.Open(ctx) == nil) {
		find(ctx, api.New(a.link.JS), func(name, about string) {
			if strings.HasPrefix(name, prefix) {
				offers = append(offers, cobra.CompletionWithDesc(name, terminal.Clean(about)))
			}
		})
	}
	return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func (a *app) completeTasks(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.complete(cmd, prefix, func(ctx context.Context, client *api.Client, offer func(name, about string)) {
		if list, err := client.List(ctx, tasklog.Filter{All: true, Text: prefix}, api.ListOptions{}); err == nil {
			for i, name := range terminal.Names(list.Tasks) {
				offer(name, string(list.Tasks[i].Status)+": "+list.Tasks[i].Title)
			}
		}
	})
}

func (a *app) completeRuns(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.complete(cmd, prefix, func(ctx context.Context, client *api.Client, offer func(name, about string)) {
		if list, err := client.Runs(ctx, tasklog.RunFilter{}, api.ListOptions{}); err == nil {
			for _, run := range list.Runs {
				offer(run.ID, string(run.Status)+": "+run.Input)
			}
		}
	})
}
