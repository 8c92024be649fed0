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

	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// The pause after a failed attempt doubles from the first to the longest.
const firstPause, longestPause = 250 * time.Millisecond, time.Minute

// Handler runs a shell command for a notice. The notice reaches it only as data, on its standard
// input and in its environment.
type Handler struct {
	Command        string
	Stdout, Stderr io.Writer
	// Attempts is how often the command is tried for one notice. If it is 0, there is no end.
	Attempts int
	// GiveUp makes the last failure a warning, so that the notice counts as given.
	GiveUp bool
	Warn   func(format string, args ...any)
}

// Handle runs the command until it succeeds.
func (h Handler) Handle(ctx context.Context, n *Notice) error {
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, min(2*pause, longestPause) {
		err := h.run(ctx, n)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case attempt == h.Attempts && h.GiveUp:
			h.Warn("the command failed for task %s (%v); its notice is given up", n.TaskID, err)
			return nil
		case attempt == h.Attempts:
			return fmt.Errorf("the command failed for task %s (%w); its notice is kept for the next call", n.TaskID, err)
		}
		h.Warn("the command failed for task %s (%v); trying again in %s", n.TaskID, err, pause)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (h Handler) run(ctx context.Context, n *Notice) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", h.Command)
	cmd.Stdin = bytes.NewReader(append(codec.MustMarshal(n), '\n'))
	cmd.Stdout, cmd.Stderr = h.Stdout, h.Stderr
	cmd.Env = append(os.Environ(), "TASKLOG_NOTICE="+n.Notice.Text, "TASKLOG_NOTICE_ID="+n.Notice.ID)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	// A command that exits 0 has done its work, even if it was interrupted or left its input unread.
	if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Success() {
		return err
	}
	return nil
}
