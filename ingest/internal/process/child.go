package process

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"

	"golang.org/x/sys/unix"

	"github.com/tasklog-dev/tasklog/internal/shell"
)

// maxChunks is how many chunks of output the reader of a [Child] may fall behind before the child blocks.
const maxChunks = 64

// Child is a running process. Reading from it gives a copy of its standard output, which must be read to the end.
type Child struct {
	cmd     *exec.Cmd
	signals chan os.Signal
	// exited is closed once cmd.ProcessState is set.
	exited chan struct{}

	// Output buffers circulate: copyOutput sends them to the channel filled, and Read returns them to free.
	// Each channel has room for every buffer, so a send never blocks.
	filled, free chan []byte
	// current is the chunk that Read is working through, and unread is what is left of it.
	current, unread []byte
}

// bufferingWriter is a writer for a child's standard output that may buffer some of it.
type bufferingWriter interface {
	io.Writer
	// Release writes whatever is buffered, and returns the underlying writer.
	Release() io.Writer
}

// Start runs a command with this process's environment and working folder, and forwards signals to it.
// Its output is written to stdout before the copy is offered to [Child.Read]. If stdout buffers, as a
// [ReplyFilter] does, it is released when the output ends.
func Start(argv []string, stdin io.Reader, stdout, stderr io.Writer) (*Child, error) {
	output, writeEnd, err := NewOutputPipe()
	if err != nil {
		return nil, err
	}
	defer writeEnd.Close()

	cmd := shell.Command(argv)
	cmd.Stdin = stdin
	cmd.Stdout = writeEnd
	cmd.Stderr = stderr
	cmd.WaitDelay = drainTimeout
	child := &Child{
		cmd:     cmd,
		signals: make(chan os.Signal, 16),
		exited:  make(chan struct{}),
		filled:  make(chan []byte, maxChunks),
		free:    make(chan []byte, maxChunks),
	}
	shell.Catch(child.signals, shell.ForwardedSignals...)
	if err := cmd.Start(); err != nil {
		signal.Stop(child.signals)
		output.Close()
		return nil, err
	}
	go child.forwardSignals()
	go child.copyOutput(output, stdout)
	go func() {
		_ = cmd.Wait() // The outcome is read from cmd.ProcessState.
		close(child.exited)
		output.ProcessExited()
	}()
	return child, nil
}

func (c *Child) forwardSignals() {
	for sig := range c.signals {
		// A terminal sends these signals to its whole foreground group, so the child already has them.
		fromTerminal := (sig == unix.SIGINT || sig == unix.SIGQUIT) && shell.InForeground()
		if sig != unix.SIGPIPE && !fromTerminal {
			_ = c.cmd.Process.Signal(sig) // This fails only if the child has exited.
		}
	}
}

// copyOutput writes the child's output to stdout and queues a copy for Read. If a write to stdout fails,
// it closes the pipe, so that the child gets the broken pipe that it would have got without tasklog.
func (c *Child) copyOutput(output *OutputPipe, stdout io.Writer) {
	defer close(c.filled)
	defer output.Close()
	err := c.copyChunks(output, stdout)
	if buffering, ok := stdout.(bufferingWriter); ok {
		stdout = buffering.Release()
	}
	if errors.Is(err, ErrStillOpen) {
		startCat(output.Remainder(), stdout)
	}
}

// copyChunks copies until a read or a write fails, and returns that error. It allocates buffers only as
// the reader falls behind.
func (c *Child) copyChunks(output *OutputPipe, stdout io.Writer) error {
	allocated := 0
	for {
		var chunk []byte
		if len(c.free) == 0 && allocated < maxChunks {
			chunk = make([]byte, ChunkSize)
			allocated++
		} else {
			chunk = <-c.free
		}
		n, err := output.Read(chunk[:ChunkSize])
		if n > 0 {
			_, err = stdout.Write(chunk[:n])
		}
		c.filled <- chunk[:n]
		if err != nil {
			return err
		}
	}
}

// startCat starts cat to copy what the child's descendants still write, because they may outlive this
// process. That is possible only if stdout is a file. Without cat, the descendants get a broken pipe.
func startCat(pipe *os.File, stdout io.Writer) {
	file, isFile := stdout.(*os.File)
	if !isFile {
		return
	}
	if err := unix.SetNonblock(int(pipe.Fd()), false); err != nil {
		return
	}
	cat := exec.Command("cat")
	cat.Stdin = pipe
	cat.Stdout = file
	_ = cat.Start()
}

// Read reads from the copy of the child's standard output. It is not safe for concurrent use.
func (c *Child) Read(buffer []byte) (int, error) {
	for len(c.unread) == 0 {
		if c.current != nil {
			c.free <- c.current
		}
		chunk, ok := <-c.filled
		c.current = chunk
		c.unread = chunk
		if !ok {
			return 0, io.EOF
		}
	}
	n := copy(buffer, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// Terminate sends SIGTERM to the child, unless it has exited.
func (c *Child) Terminate() {
	_ = c.cmd.Process.Signal(unix.SIGTERM)
}

// Wait returns once the child has exited. From then until [Child.ReleaseSignals], the forwarded signals have
// no effect on this process, so that the end of the run can still be logged.
func (c *Child) Wait() shell.Exit {
	<-c.exited
	return shell.ExitOf(c.cmd.ProcessState)
}

// ReleaseSignals stops catching signals for the child. It must be called exactly once.
func (c *Child) ReleaseSignals() {
	signal.Stop(c.signals)
	close(c.signals)
}
