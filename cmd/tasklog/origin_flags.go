package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/project"
)

// addOriginFlags adds --folder and --commit. Their help starts with action, such as "keep tasks".
// It takes the command's PreRunE, because the meaning of `--folder .` may depend on the log.
func (a *app) addOriginFlags(cmd *cobra.Command, folders *[]string, commit *string, action string) {
	wantsProject := false
	cmd.Flags().Func("folder", action+" in or below a `folder`, or of a project by name; . is the project that you are in", func(text string) error {
		if project.IsCurrent(text) {
			wantsProject = true
			return nil
		}
		named, err := project.Folders(text)
		*folders = append(*folders, named...)
		return err
	})
	cobra.CheckErr(cmd.MarkFlagDirname("folder"))
	cmd.Flags().Func("commit", action+" recorded at a git `commit`, by its hash or a prefix", func(text string) error {
		// An empty prefix would match everything, and usually comes from a shell variable that was not set.
		if text == "" {
			return errors.New("a commit cannot be empty")
		}
		*commit = text
		return nil
	})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !wantsProject {
			return nil
		}
		current, err := a.currentProject(cmd.Context())
		*folders = append(*folders, current...)
		return err
	}
}

// currentProject returns the values that select the project of the working folder. Outside a checkout only the
// log shows where a project begins. That is a guess, so the user is told of it.
func (a *app) currentProject(ctx context.Context) ([]string, error) {
	folders, inCheckout, err := project.Current()
	if err != nil || inCheckout {
		return folders, err
	}
	client, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	above, err := project.NearestRecorded(ctx, client)
	if err != nil || above == nil {
		return folders, err
	}
	a.messages.Printf("Taking the project to be %s, the nearest folder with tasks.", above[0])
	return above, nil
}
