package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/project"
)

// originFields points to the fields of a filter that say where runs worked, and for whom.
type originFields struct {
	folders              *[]string
	commit, branch, user *string
}

func originOfTasks(f *tasklog.Filter) originFields {
	return originFields{folders: &f.Folder, commit: &f.Commit, branch: &f.Branch, user: &f.User}
}

func originOfRuns(f *tasklog.RunFilter) originFields {
	return originFields{folders: &f.Folder, commit: &f.Commit, branch: &f.Branch, user: &f.User}
}

// addOriginFlags adds --folder, --commit, --branch and --user. Their help starts with action, such as "keep tasks".
// It takes the command's PreRunE, because the meaning of `--folder .` may depend on the log.
func (a *app) addOriginFlags(cmd *cobra.Command, origin originFields, action string) {
	folders := origin.folders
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
	cmd.Flags().Func("commit", action+" recorded at a git `commit`, by its hash or a prefix", setNonEmpty(origin.commit, "commit"))
	cmd.Flags().Func("branch", action+" recorded on a git `branch`", setNonEmpty(origin.branch, "branch"))
	cmd.Flags().Func("user", action+" recorded under an `account`, by the recorder's own claim", setNonEmpty(origin.user, "user"))
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !wantsProject {
			return nil
		}
		current, err := a.currentProject(cmd.Context())
		*folders = append(*folders, current...)
		return err
	}
}

// setNonEmpty returns the handler of a filter's flag. An empty value would match everything, and usually comes from
// a shell variable that was not set.
func setNonEmpty(value *string, noun string) func(string) error {
	return func(text string) error {
		if text == "" {
			return fmt.Errorf("a %s cannot be empty", noun)
		}
		*value = text
		return nil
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
