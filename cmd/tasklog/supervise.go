package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

// superviseName is the hidden command with which `exec` starts this program again.
const superviseName = "supervise"

func (a *app) superviseCommand() *cobra.Command {
	return &cobra.Command{
		Use:    superviseName,
		Short:  "Run and record the command of the exec that started this process",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return a.supervise(cmd.Context()) },
	}
}

func (a *app) supervise(ctx context.Context) error {
	if err := a.configure(); err != nil {
		return fmt.Errorf("supervise: %w", err)
	}
	// On this machine any later command delivers the spool. Readers elsewhere have only the log.
	flushTimeout := time.Hour
	if a.link.Private() {
		flushTimeout = 30 * time.Second
	}
	return a.liveRecorder(flushTimeout).Supervise(ctx)
}
