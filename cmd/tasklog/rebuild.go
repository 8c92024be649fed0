package main

import (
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
		Short: "Fold the whole log into a new generation of views",
		Long: "Fold the whole log into a new generation of views, while the old one goes on serving, then switch.\n" +
			"This happens by itself when views are missing or damaged, or when an upgrade changes the fold.",
		Example: `  tasklog rebuild
  tasklog rebuild --verify`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := a.connect(cmd.Context()); err != nil {
				return err
			}
			job, err := a.rebuild(cmd.Context(), options)
			switch {
			case err != nil:
				return err
			case asJSON:
				err = terminal.JSON(a.out, job)
			case !job.Verify:
				a.messages.Printf("Rebuilt the views from the log up to event %d; generation %d is serving.", job.Folded, job.Generation)
			case job.Differences == 0:
				a.messages.Printf("The views are identical to a rebuild from the log up to event %d.", job.Folded)
			}
			if job.Differences > 0 {
				return exitf(exitCheck, "the views differed from a rebuild in %s:\n  %s",
					textfmt.Count(job.Differences, "record"), strings.Join(job.Examples, "\n  "))
			}
			if job.Damaged {
				return exitf(exitCheck, "the log has lost events, so the views lack them; `tasklog repair` says which runs lost what")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&options.Verify, "verify", false, "only compare, byte for byte, and exit 3 on a difference")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// rebuild rebuilds the views behind a progress bar.
func (a *app) rebuild(ctx context.Context, options api.RebuildOptions) (tasklog.RebuildState, error) {
	bar := a.messages.ShowProgress("Rebuilding", terminal.Items)
	defer bar.Close()
	options.Progress = func(state tasklog.RebuildState) { bar.Set(state.Folded, state.Total) }
	return api.New(a.link.JS).Rebuild(ctx, options)
}
