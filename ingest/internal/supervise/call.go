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

// Caller is the process that waits for a command.
type Caller struct {
	Job Job
	// Args are the arguments with which this program calls [Serve].
	Args           []string
	Stdin          *os.File
	Stdout, Stderr io.Writer
}

// Call starts a supervisor, and passes on signals and output until the command ends or is handed over.
// If ctx ends first, the command is sent SIGTERM. A hang-up is not passed on: it ends this process, which hands the command over.
func Call(ctx context.Context, c Caller) (Outcome, error) {
	signals := make(chan os.Signal, 16)
	shell.Catch(signals, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGPIPE)
	defer close(signals)
	defer signal.Stop(signals)
	socket, err := c.spawn()
	if err != nil {
		return Outcome{}, fmt.Errorf("start the supervisor: %w", err)
	}
	defer socket.Close()

	var sending sync.Mutex
	requests := gob.NewEncoder(socket)
	send := func(r request) {
		sending.Lock()
		defer sending.Unlock()
		_ = requests.Encode(r) // if the supervisor is gone, the next read says so
	}
	// One pipe for both streams is the only way to keep their order.
	if sameFile(c.Stdout, c.Stderr) {
		send(request{Kind: begin, Job: &c.Job, Stream: stdout})
	} else {
		send(request{Kind: begin, Job: &c.Job, Stream: stderr})
	}
	go func() {
		for sig := range signals {
			if sig != unix.SIGPIPE {
				send(request{Kind: sendSignal, Signal: sig.(syscall.Signal)})
			}
		}
	}()
	stopWatching := context.AfterFunc(ctx, func() { send(request{Kind: sendSignal, Signal: unix.SIGTERM}) })
	defer stopWatching()
	return c.listen(gob.NewDecoder(bufio.NewReaderSize(socket, process.ChunkSize)), send)
}

var errSupervisorDied = errors.New("the supervisor died, so the command's outcome is unknown")

func (c Caller) listen(reports *gob.Decoder, send func(request)) (outcome Outcome, err error) {
	streams := [...]io.Writer{stdout: c.Stdout, stderr: c.Stderr}
	for exited := false; ; {
		var r report
		if err := reports.Decode(&r); err != nil && exited {
			return outcome, nil
		} else if err != nil {
			return outcome, errSupervisorDied
		}
		if r.Message != "" {
			outcome.Messages = append(outcome.Messages, r.Message)
		}
		switch {
		case len(r.Output) > 0:
			if _, err := streams[r.Stream].Write(r.Output); err != nil {
				send(request{Kind: closeStream, Stream: r.Stream})
			}
			if r.Stream == stdout {
				outcome.MidLine = !bytes.HasSuffix(r.Output, []byte("\n"))
			}
		case r.Exit != nil:
			outcome.Exit, exited = *r.Exit, true
			send(request{Kind: confirmExit})
		}
		if r.Last {
			outcome.Receipt = r.Receipt
			return outcome, nil
		}
	}
}

// spawn starts the supervisor, and returns this side of the socket to it.
func (c Caller) spawn() (*os.File, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// The far end is inherited under its own number, so that it takes the place of no descriptor
	// that the caller means the command to have.
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	unix.CloseOnExec(ends[0])
	defer unix.Close(ends[1])
	socket := os.NewFile(uintptr(ends[0]), "supervisor")

	cmd := exec.Command(binary, c.Args...)
	cmd.Env = append(os.Environ(), socketVariable+"="+strconv.Itoa(ends[1]))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// A command that held the terminal would take keys from the shell after a hand-over. So it gets
	// them through this process, and the end of its input when this process is gone.
	switch {
	case c.Stdin == nil:
	case !term.IsTerminal(int(c.Stdin.Fd())):
		cmd.Stdin = c.Stdin
	case shell.InForeground():
		cmd.Stdin = struct{ io.Reader }{c.Stdin} // no longer a file, so it is copied through a pipe
	}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	go cmd.Wait() //nolint:errcheck // it only keeps a caller that lives on from collecting dead supervisors
	return socket, nil
}

func sameFile(a, b io.Writer) bool {
	stat := func(w io.Writer) (info os.FileInfo) {
		if file, ok := w.(*os.File); ok {
			info, _ = file.Stat() // nil is like no other
		}
		return info
	}
	return os.SameFile(stat(a), stat(b))
}
