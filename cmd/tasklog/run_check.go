package main

import (
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/audit/check"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

// runChecker holds the flags and the state of `run --check`. It folds the agent's frames in this process,
// so its verdict needs no log.
type runChecker struct {
	verdictOptions
	// requested is the flag --check itself.
	requested bool
	fold      check.LocalFold
	// unrecorded is true if the recording could not start, so that fold has seen nothing.
	unrecorded bool
}

func (c *runChecker) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.requested, "check", false,
		"check the run as 'tasklog check' does, print the verdict on stderr, and exit 3 if it fails; any flag of the check implies this")
	c.verdictOptions.addFlags(cmd)
}

func (c *runChecker) enabled() bool { return c.requested || c.anyGiven() }

// checkRun writes the report on a run that has ended, and returns how the process should end. A failure of
// the agent itself takes precedence over the verdict.
func (a *app) checkRun(checker *runChecker, result ingest.RunResult) shell.Exit {
	agentExit := shell.Exit(result.Exit)
	agentFailed := agentExit != shell.Exit{}
	report := check.Evaluate(checker.policy, checker.fold.Runs)
	if checker.unrecorded && agentFailed {
		report.Add(check.Process, check.ExitDetail(agentExit.Code, agentExit.SignalName()))
	}
	if checker.unrecorded {
		report.Add(check.Empty, "the recording could not start, so nothing is known of its tasks")
	} else if result.Incomplete {
		report.Add(check.Gap, "some frames could not be read, or had to be given up on their way to the log")
	}
	writeErr := checker.writeReport(a.messages, report)
	if writeErr != nil {
		a.warn("%v", writeErr)
	}

	switch {
	case agentFailed:
		return agentExit
	case !report.Passed:
		return shell.Exit{Code: exitCheckFailed}
	case writeErr != nil:
		return shell.Exit{Code: exitFailure}
	}
	return shell.Exit{}
}
