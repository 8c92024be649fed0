package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

func (a *app) rebuildCommand() *cobra.Command {
	var options api.RebuildOptions
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "rebuild",
		Short: "Rebuild all views from the log",
		Long: "Build a new generation of views from the whole log, and then switch to it. The old one keeps serving\n" +
			"meanwhile. This happens by itself when views are missing or damaged, or when an upgrade changes how\n" +
			"they are computed.",
		Example: `  tasklog rebuild
  tasklog rebuild --verify`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := a.connect(cmd.Context()); err != nil {
				return err
			}
			result, err := a.rebuild(cmd.Context(), options)
			if err != nil {
				return err
			}
			if asJSON {
				err = terminal.JSON(a.out, result)
			} else {
				a.printRebuild(result)
			}
			return cmp.Or(rebuildFailure(result), err)
		},
	}
	cmd.Flags().BoolVar(&options.Verify, "verify", false, "only compare the views with a rebuild, byte for byte, and exit 3 if they differ")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// rebuild rebuilds the views, and shows a progress bar meanwhile. The connection must be open.
func (a *app) rebuild(ctx context.Context, options api.RebuildOptions) (tasklog.RebuildState, error) {
	bar := a.messages.ShowProgress("Rebuilding", terminal.Items)
	defer bar.Close()
	options.Progress = func(state tasklog.RebuildState) { bar.Set(state.Folded, state.Total) }
	return api.New(a.conn.JS).Rebuild(ctx, options)
}

// printRebuild says what a rebuild achieved. Differences are left to rebuildFailure.
func (a *app) printRebuild(result tasklog.RebuildState) {
	switch {
	case !result.Verify:
		a.messages.Printf("Rebuilt the views from the log up to event %d; generation %d is serving.", result.Folded, result.Generation)
	case result.Differences == 0:
		a.messages.Printf("The views are identical to a rebuild from the log up to event %d.", result.Folded)
	}
}

// rebuildFailure returns an error if a finished rebuild found differences in the views or losses in the log.
func rebuildFailure(result tasklog.RebuildState) error {
	switch {
	case result.Differences > 0:
		return exitf(exitCheckFailed, "the views differed from a rebuild in %s:\n  %s",
			textfmt.Count(result.Differences, "record"), strings.Join(result.Examples, "\n  "))
	case result.Damaged:
		return exitf(exitCheckFailed, "the log has lost events, so the views lack them; `tasklog repair` says which runs lost what")
	}
	return nil
}
