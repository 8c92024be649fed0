package main

import (
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/wrap"
)

// runCheck is `run --check`.
type runCheck struct{}

func (c *runCheck) addFlags(*cobra.Command) {}

// observe returns a sink that passes steps on, and folds them too if a verdict is wanted.
func (c *runCheck) observe(sink record.Sink) record.Sink { return sink }

// verdict reports on what was observed, and returns how the command ends, given how its child did.
func (c *runCheck) verdict(_ *app, child wrap.Exit) wrap.Exit { return child }
