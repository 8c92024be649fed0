package main

import (
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/audit/check"

	"github.com/tasklog-dev/tasklog/internal/shell"
)

// runCheck is `run --check`. It folds the child's frames itself, so its verdict needs no log.
type runCheck struct {
	verdictOptions
	asked bool
	fold  check.LocalFold
	// unrecorded is true if the recording could not start.
	unrecorded bool
}

func (c *runCheck) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.asked, "check", false, "judge the run as 'tasklog check' does, on stderr, and exit 3 if it fails; the flags of the check imply this")
	c.verdictOptions.addFlags(cmd)
}

func (c *runCheck) wanted() bool { return c.asked || c.given() }

// verdict reports on what was observed, and returns how the command ends, given how its child did.
func (c *runCheck) verdict(a *app, result ingest.RunResult) shell.Exit {
	child := shell.Exit(result.Exit)
	if !c.wanted() {
		return child
	}
	report := check.Evaluate(c.policy, c.fold.Runs)
	if c.unrecorded {
		report.Add(check.Empty, "the recording could not start, so nothing is known of its tasks")
	} else if result.Incomplete {
		report.Add(check.Gap, "some frames had to be given up on their way to the log")
	}
	err := c.write(a.messages, report)
	if err != nil {
		a.warn("%v", err)
	}
	switch {
	case child != shell.Exit{}:
		return child
	case !report.Passed:
		return shell.Exit{Code: exitCheck}
	case err != nil:
		return shell.Exit{Code: exitError}
	}
	return child
}
