package notice

import (
	"bytes"
	"context"
	"errors"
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

// ErrCommandFailed means that every attempt of a [Handler] has failed.
var ErrCommandFailed = errors.New("the command failed")

// Handler runs a shell command for a notice. The notice reaches it only as data, on its standard
// input and in its environment.
type Handler struct {
	Command        string
	Stdout, Stderr io.Writer
	// Attempts is how often the command is tried for one notice. If it is 0, there is no limit.
	Attempts int
	// Warn, if not nil, reports each failure that is followed by another attempt.
	Warn func(format string, args ...any)
}

// Handle runs the command until it succeeds or ctx ends. If the attempts are used up first, it fails with
// [ErrCommandFailed].
func (h Handler) Handle(ctx context.Context, n *Notice) error {
	pause := firstPause
	for attempt := 1; ; attempt++ {
		err := h.runOnce(ctx, n)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case attempt == h.Attempts:
			return fmt.Errorf("%w for task %s (%w)", ErrCommandFailed, n.TaskID, err)
		}
		if h.Warn != nil {
			h.Warn("the command failed for task %s (%v); trying again in %s", n.TaskID, err, pause)
		}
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
