package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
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
			task := &list.Tasks[i]
			offer(name, string(task.Status)+": "+task.Title)
			// An id that repeats is still the way to find its tasks.
			if !registry.IsBuiltIn(task.Source) && textfmt.IsEasyToType(task.TaskID) {
				offer(task.TaskID, "several tasks")
			}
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

// completeSources completes the last name in a list, from the log's sources and then the built-in ones.
func (a *app) completeSources(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	lastStart := strings.LastIndex(typed, ",") + 1
	earlier := typed[:lastStart]
	prefix := typed[lastStart:]
	completions, directive := a.completeFromLog(cmd, typed, func(ctx context.Context, _ *api.Client, offer offerFunc) {
		list, err := protocol.Sources.CallRetrying(ctx, a.conn.JS.Conn(), protocol.SourcesRequest{Prefix: prefix, Limit: protocol.MaxLimit})
		if err != nil {
			return
		}
		for _, counted := range list.Sources {
			if source.IsValidName(counted.Name) && !registry.IsBuiltIn(counted.Name) {
				offer(earlier+string(counted.Name), textfmt.Count(counted.Tasks, "task"))
			}
		}
	})
	for _, name := range registry.Sources() {
		if strings.HasPrefix(string(name), prefix) {
			completions = append(completions, earlier+string(name))
		}
	}
	return completions, directive
}

// offerFunc receives a candidate for completion. A name that is offered again is ignored.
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
	offered := map[string]bool{}
	query(ctx, api.New(a.conn.JS), func(name, description string) {
		if strings.HasPrefix(name, prefix) && !offered[name] {
			offered[name] = true
			completions = append(completions, cobra.CompletionWithDesc(name, textfmt.Clean(description)))
		}
	})
	return completions, directive
}
