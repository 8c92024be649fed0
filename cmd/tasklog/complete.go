package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

const completionTimeout = 2 * time.Second

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

// finder calls offer for each name that could complete a word.
type finder func(ctx context.Context, client *api.Client, offer func(name, about string))

// complete returns the offers that start with prefix. A shell has no use for an error, so then there are none.
func (a *app) complete(cmd *cobra.Command, prefix string, find finder) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	var offers []string
	if a.configure() == nil && (a.link.IsOpen() || a.link.Open(ctx) == nil) {
		find(ctx, api.New(a.link.JS), func(name, about string) {
			if strings.HasPrefix(name, prefix) {
				offers = append(offers, cobra.CompletionWithDesc(name, textfmt.Clean(about)))
			}
		})
	}
	return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func (a *app) completeTasks(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.complete(cmd, prefix, func(ctx context.Context, client *api.Client, offer func(name, about string)) {
		if list, err := client.List(ctx, tasklog.Filter{All: true, Text: prefix}, api.ListOptions{}); err == nil {
			for i, name := range textfmt.Names(list.Tasks) {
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
