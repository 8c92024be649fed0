package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

// superviseName is the hidden command with which `exec` starts this program again, as its supervisor.
const superviseName = "supervise"

// These say how long a supervisor waits for the log after its command has ended. Any later command on this
// machine delivers the spool, which is enough for the private daemon. The readers of an external log may be
// on other machines, and have only the log.
const (
	superviseFlushTimeoutPrivate  = 30 * time.Second
	superviseFlushTimeoutExternal = time.Hour
)

func (a *app) superviseCommand() *cobra.Command {
	return &cobra.Command{
		Use:    superviseName,
		Short:  "Run and record a command for the 'tasklog exec' that started this process",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return a.supervise(cmd.Context()) },
	}
}

func (a *app) supervise(ctx context.Context) error {
	if err := a.configure(); err != nil {
		return fmt.Errorf("supervise: %w", err)
	}
	flushTimeout := superviseFlushTimeoutExternal
	if a.conn.Private() {
		flushTimeout = superviseFlushTimeoutPrivate
	}
	return a.liveRecorder(flushTimeout).Supervise(ctx)
}
