package supervise

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tasklog-dev/tasklog/ingest/internal/process"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

// terminatePollInterval is how often terminate checks whether the group has ended.
const terminatePollInterval = 10 * time.Millisecond

// processGroup is a command that leads a process group of its own, so that a signal reaches its descendants
// too. Its user calls readOutput, wait, drainOutput and copyRemainder, in that order.
type processGroup struct {
	cmd *exec.Cmd
	// pipes is indexed by stream. It has one element if both streams share a pipe.
	pipes   []*process.OutputPipe
	readers sync.WaitGroup
	// stillOpen says, by stream, whether descendants kept the pipe open after the command had exited.
	// It may be read once drainOutput has returned.
	stillOpen [2]bool
}

// startProcessGroup starts a command whose standard error goes to errorStream.
func startProcessGroup(argv []string, stdin *os.File, errorStream int) (*processGroup, error) {
	group := &processGroup{cmd: shell.Command(argv)}
	var writeEnds []*os.File
	for range errorStream + 1 {
		pipe, writeEnd, err := process.NewOutputPipe()
		if err != nil {
			return nil, err
		}
		defer writeEnd.Close()
		group.pipes = append(group.pipes, pipe)
		writeEnds = append(writeEnds, writeEnd)
	}
	group.cmd.Stdin = stdin
	group.cmd.Stdout = writeEnds[stdoutStream]
	group.cmd.Stderr = writeEnds[errorStream]
	group.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := group.cmd.Start(); err != nil {
		return nil, err
	}
	return group, nil
}

// pid returns the command's process id, which is also the id of the group.
func (g *processGroup) pid() int { return g.cmd.Process.Pid }

// readOutput starts a goroutine for each pipe, which passes the output to handle. The data is valid only
// during the call.
func (g *processGroup) readOutput(handle func(stream int, data []byte)) {
	for stream, pipe := range g.pipes {
		g.readers.Go(func() {
			buffer := make([]byte, process.ChunkSize)
			for {
				n, err := pipe.Read(buffer)
				if err != nil {
					g.stillOpen[stream] = errors.Is(err, process.ErrStillOpen)
					return
				}
				handle(stream, buffer[:n])
			}
		})
	}
}

// wait returns once the command itself has exited. Its descendants may still be running.
func (g *processGroup) wait() shell.Exit {
	_ = g.cmd.Wait() // The outcome is read from ProcessState.
	return shell.ExitOf(g.cmd.ProcessState)
}

// drainOutput returns once everything that the command wrote has been handled.
func (g *processGroup) drainOutput() {
	for _, pipe := range g.pipes {
		pipe.ProcessExited()
	}
	g.readers.Wait()
}

// copyRemainder copies what the command's descendants write, until the last of them closes its output.
func (g *processGroup) copyRemainder(to io.Writer) {
	for stream, pipe := range g.pipes {
		if g.stillOpen[stream] {
			g.readers.Go(func() { _, _ = io.Copy(to, pipe.Remainder()) }) // An error just ends the copy.
		}
	}
	g.readers.Wait()
}

// signal sends a signal to every process in the group. It does nothing if none is left.
func (g *processGroup) signal(sig syscall.Signal) { _ = unix.Kill(-g.pid(), sig) }

// alive reports whether any process is left in the group.
func (g *processGroup) alive() bool { return unix.Kill(-g.pid(), 0) == nil }

// terminate sends SIGTERM to the group, and SIGKILL if any process is left after the grace period.
// It returns once the group is empty or has been sent SIGKILL.
func (g *processGroup) terminate(grace time.Duration) {
	g.signal(unix.SIGTERM)
	g.signal(unix.SIGCONT) // A suspended process does not act on SIGTERM until it continues.
	deadline := time.Now().Add(grace)
	for g.alive() {
		if time.Now().After(deadline) {
			g.signal(unix.SIGKILL)
			return
		}
		time.Sleep(terminatePollInterval)
	}
}
