package supervise

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/tasklog-dev/tasklog/ingest/internal/process"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

var errSupervisorDied = errors.New("the supervisor died, so the command's outcome is unknown")

// CallConfig is the settings of [Call].
type CallConfig struct {
	Job Job
	// Args are the arguments that make this same program call [Serve].
	Args []string
	// Stdin may be nil. Stdout and Stderr get the command's output while it is in the foreground.
	Stdin          *os.File
	Stdout, Stderr io.Writer
}

// Outcome is how a [Call] ended.
type Outcome struct {
	// Receipt is set if the command moved to the background. Otherwise the command ended with Exit.
	Receipt *Receipt
	Exit    shell.Exit
	// Messages are for the user.
	Messages []string
	// MidLine is true if the standard output so far does not end with a newline.
	MidLine bool
}

// Call starts a supervisor, and forwards signals and output until the command ends or moves to the
// background. If ctx ends first, the command is sent SIGTERM. SIGHUP is not forwarded: it ends this
// process, and a command whose caller is gone moves to the background.
func Call(ctx context.Context, config CallConfig) (Outcome, error) {
	signals := make(chan os.Signal, 16)
	shell.Catch(signals, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGPIPE)
	defer close(signals)
	defer signal.Stop(signals)

	socket, err := startSupervisor(config.Args, config.Stdin)
	if err != nil {
		return Outcome{}, fmt.Errorf("start the supervisor: %w", err)
	}
	defer socket.Close()
	conn := newSupervisorConn(socket)

	// If both streams go to one file, only a shared pipe keeps their output in order.
	errorStream := stderrStream
	if sameFile(config.Stdout, config.Stderr) {
		errorStream = stdoutStream
	}
	conn.send(request{Kind: startJob, Job: &config.Job, Stream: errorStream})

	go conn.forwardSignals(signals)
	stopWatching := context.AfterFunc(ctx, func() { conn.send(request{Kind: sendSignal, Signal: unix.SIGTERM}) })
	defer stopWatching()
	return conn.awaitOutcome(config.Stdout, config.Stderr)
}

// supervisorConn is the caller's end of the socket.
type supervisorConn struct {
	reports *gob.Decoder

	mu       sync.Mutex
	requests *gob.Encoder
}

func newSupervisorConn(socket io.ReadWriter) *supervisorConn {
	return &supervisorConn{
		reports:  gob.NewDecoder(bufio.NewReaderSize(socket, process.ChunkSize)),
		requests: gob.NewEncoder(socket),
	}
}

// send is safe for concurrent use. It ignores errors, because awaitOutcome notices a supervisor that is gone.
func (c *supervisorConn) send(r request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.requests.Encode(r)
}

func (c *supervisorConn) forwardSignals(signals <-chan os.Signal) {
	for sig := range signals {
		// SIGPIPE is caught only so that a write to a closed stream returns an error.
		if sig != unix.SIGPIPE {
			c.send(request{Kind: sendSignal, Signal: sig.(syscall.Signal)})
		}
	}
}

// awaitOutcome handles the supervisor's reports up to the last one. It fails only if the supervisor dies
// before it has reported the command's exit status.
func (c *supervisorConn) awaitOutcome(stdout, stderr io.Writer) (Outcome, error) {
	streams := [...]io.Writer{stdoutStream: stdout, stderrStream: stderr}
	var outcome Outcome
	exitReceived := false
	for {
		var next report
		if err := c.reports.Decode(&next); err != nil {
			if exitReceived {
				return outcome, nil
			}
			return outcome, errSupervisorDied
		}
		if next.Message != "" {
			outcome.Messages = append(outcome.Messages, next.Message)
		}
		switch {
		case len(next.Output) > 0:
			if _, err := streams[next.Stream].Write(next.Output); err != nil {
				c.send(request{Kind: closeStream, Stream: next.Stream})
			}
			if next.Stream == stdoutStream {
				outcome.MidLine = !bytes.HasSuffix(next.Output, []byte("\n"))
			}
		case next.Exit != nil:
			outcome.Exit = *next.Exit
			exitReceived = true
			c.send(request{Kind: confirmExit})
		}
		if next.Last {
			outcome.Receipt = next.Receipt
			return outcome, nil
		}
	}
}

// startSupervisor starts this program again in a new Unix session, and returns the caller's end of the socket.
func startSupervisor(args []string, stdin *os.File) (*os.File, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	// The supervisor inherits its end under the same number. ExtraFiles would put it at 3, where it could
	// replace a descriptor that the caller means the command to inherit.
	callerFD, supervisorFD := fds[0], fds[1]
	unix.CloseOnExec(callerFD)
	defer unix.Close(supervisorFD)
	socket := os.NewFile(uintptr(callerFD), "supervisor")

	cmd := exec.Command(binary, args...)
	cmd.Env = append(os.Environ(), socketVariable+"="+strconv.Itoa(supervisorFD))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Stdin = commandInput(stdin)
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	go cmd.Wait() //nolint:errcheck // It only reaps the supervisor, so that a long-lived caller collects no zombies.
	return socket, nil
}

// commandInput returns the standard input for the supervisor and its command, or nil for the null device.
//
// A command that had the terminal itself would take keystrokes from the user's shell after moving to the
// background. Terminal input is therefore copied through this process, and ends when this process does.
func commandInput(stdin *os.File) io.Reader {
	switch {
	case stdin == nil:
		return nil
	case !term.IsTerminal(int(stdin.Fd())):
		return stdin
	case shell.InForeground():
		return struct{ io.Reader }{stdin} // Hiding the *os.File makes os/exec copy through a pipe.
	default:
		return nil // Reading the terminal from a background job would suspend this process.
	}
}

// sameFile reports whether two writers are open files that refer to the same file, pipe or terminal.
func sameFile(a, b io.Writer) bool { return os.SameFile(fileInfo(a), fileInfo(b)) }

// fileInfo returns nil if w is not an open file. To [os.SameFile], nil differs from everything.
func fileInfo(w io.Writer) os.FileInfo {
	file, ok := w.(*os.File)
	if !ok {
		return nil
	}
	info, _ := file.Stat()
	return info
}
