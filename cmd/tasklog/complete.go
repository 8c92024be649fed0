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

// completionTimeout is the longest that a shell is kept waiting for completions.
const completionTimeout = 2 * time.Second

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

func completeWords[T ~string](words []T) cobra.CompletionFunc {
	return cobra.FixedCompletions(toStrings(words), cobra.ShellCompDirectiveNoFileComp)
}

func (a *app) completeTasks(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.completeFromLog(cmd, prefix, func(ctx context.Context, client *api.Client, offer offerFunc) {
		list, err := client.List(ctx, tasklog.Filter{All: true, Text: prefix}, api.ListOptions{})
		if err != nil {
			return
		}
		for i, name := range textfmt.Names(list.Tasks) {
			offer(name, string(list.Tasks[i].Status)+": "+list.Tasks[i].Title)
		}
	})
}

func (a *app) completeRuns(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.completeFromLog(cmd, prefix, func(ctx context.Context, client *api.Client, offer offerFunc) {
		list, err := client.Runs(ctx, tasklog.RunFilter{}, api.ListOptions{})
		if err != nil {
			return
		}
		for _, run := range list.Runs {
			offer(run.ID, string(run.Status)+": "+run.Input)
		}
	})
}

// offerFunc receives a candidate for completion.
type offerFunc func(name, description string)

// completeFromLog connects, and returns the names from query that start with prefix. A shell has no use for
// an error, so a failure gives no completions.
func (a *app) completeFromLog(
	cmd *cobra.Command, prefix string, query func(context.Context, *api.Client, offerFunc),
) ([]string, cobra.ShellCompDirective) {
	const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	if err := a.configure(); err != nil {
		return nil, directive
	}
	if !a.conn.IsOpen() {
		if err := a.conn.Open(ctx); err != nil {
			return nil, directive
		}
	}
	var completions []string
	query(ctx, api.New(a.conn.JS), func(name, description string) {
		if strings.HasPrefix(name, prefix) {
			completions = append(completions, cobra.CompletionWithDesc(name, textfmt.Clean(description)))
		}
	})
	return completions, directive
}
