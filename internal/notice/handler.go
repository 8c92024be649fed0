package notice

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

const (
	// The pause after a failed attempt starts at firstPause, and doubles up to maxPause.
	firstPause = 250 * time.Millisecond
	maxPause   = time.Minute
	// killDelay is how long an interrupted command has to exit after SIGTERM.
	killDelay = 5 * time.Second
)

// Handler runs a shell command for a notice. The notice reaches it only as data, on its standard
// input and in its environment.
type Handler struct {
	Command        string
	Stdout, Stderr io.Writer
	// Attempts is how often the command is tried for one notice. If it is 0, there is no limit.
	Attempts int
	// GiveUp makes the last failure a warning, so that the notice counts as delivered.
	GiveUp bool
	// Warn reports each failure that is not returned. It must not be nil.
	Warn func(format string, args ...any)
}

// Handle runs the command until it succeeds, the attempts are used up, or ctx ends.
func (h Handler) Handle(ctx context.Context, n *Notice) error {
	pause := firstPause
	for attempt := 1; ; attempt++ {
		err := h.runOnce(ctx, n)
		isLastAttempt := attempt == h.Attempts
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case isLastAttempt && h.GiveUp:
			h.Warn("the command failed for task %s (%v); its notice is given up", n.TaskID, err)
			return nil
		case isLastAttempt:
			return fmt.Errorf("the command failed for task %s (%w); its notice is kept for the next call", n.TaskID, err)
		}
		h.Warn("the command failed for task %s (%v); trying again in %s", n.TaskID, err, pause)
		if err := backoff.Sleep(ctx, pause); err != nil {
			return err
		}
		pause = min(2*pause, maxPause)
	}
}

func (h Handler) runOnce(ctx context.Context, n *Notice) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", h.Command)
	cmd.Stdin = bytes.NewReader(append(codec.MustMarshal(n), '\n'))
	cmd.Stdout = h.Stdout
	cmd.Stderr = h.Stderr
	cmd.Env = append(os.Environ(), "TASKLOG_NOTICE="+n.Notice.Text, "TASKLOG_NOTICE_ID="+n.Notice.ID)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = killDelay
	err := cmd.Run()
	// A command that exits 0 has done its work, even if it was interrupted or left its input unread.
	if cmd.ProcessState != nil && cmd.ProcessState.Success() {
		return nil
	}
	return err
}
