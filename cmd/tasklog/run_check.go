package main

import (
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/internal/audit/check"
	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/wrap"
)

// runCheck is `run --check`. It folds the child's frames itself, so its verdict needs no log.
type runCheck struct {
	verdictOptions
	asked bool

	// Both are nil if the recording could not start.
	witness *check.LocalFold
	outbox  *record.SpoolingSink
}

func (c *runCheck) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.asked, "check", false, "judge the run as 'tasklog check' does, on stderr, and exit 3 if it fails; the flags of the check imply this")
	c.verdictOptions.addFlags(cmd)
}

func (c *runCheck) wanted() bool { return c.asked || c.given() }

// observe returns a sink that passes steps on, and folds them too if a verdict is wanted.
func (c *runCheck) observe(outbox *record.SpoolingSink) record.Sink {
	if !c.wanted() {
		return outbox
	}
	c.witness, c.outbox = check.NewWitness(outbox), outbox
	return c.witness
}

// verdict reports on what was observed, and returns how the command ends, given how its child did.
func (c *runCheck) verdict(a *app, child wrap.Exit) wrap.Exit {
	if !c.wanted() {
		return child
	}
	report := c.report()
	err := c.write(a.messages, report)
	if err != nil {
		a.warn("%v", err)
	}
	switch {
	case child != wrap.Exit{}:
		return child
	case !report.Passed:
		return wrap.Exit{Code: exitCheck}
	case err != nil:
		return wrap.Exit{Code: exitError}
	}
	return child
}

func (c *runCheck) report() *check.Report {
	if c.witness == nil {
		report := check.Evaluate(c.policy, nil)
		report.Add(check.Empty, "the recording could not start, so nothing is known of its tasks")
		return report
	}
	report := check.Evaluate(c.policy, c.witness.Runs)
	if c.outbox.Lost() {
		report.Add(check.Gap, "some frames had to be given up on their way to the log")
	}
	return report
}
