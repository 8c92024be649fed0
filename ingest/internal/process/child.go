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

// Child is a running process. Reading it gives a copy of its output, which must be read to the end.
type Child struct {
	cmd     *exec.Cmd
	signals chan os.Signal
	exited  chan struct{}

	// Chunks go round from free to full. The reader may fall behind by all of them.
	free, full chan []byte
	current    []byte
	unread     []byte
}

const chunks = 64

// Filter is a standard output that may hold bytes back.
type Filter interface {
	io.Writer
	// Release writes what is held, and returns the writer behind the filter.
	Release() io.Writer
}

// Start runs a command with this process's environment, folder and signals.
// Its output goes to stdout at once, whether or not the copy has been read.
func Start(argv []string, stdin io.Reader, stdout, stderr io.Writer) (*Child, error) {
	output, input, err := NewOutlet()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	c := &Child{
		cmd: shell.Command(argv), signals: make(chan os.Signal, 16), exited: make(chan struct{}),
		free: make(chan []byte, chunks), full: make(chan []byte, chunks),
	}
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr = stdin, input, stderr
	c.cmd.WaitDelay = linger
	shell.Catch(c.signals, shell.ForwardedSignals...)
	if err := c.cmd.Start(); err != nil {
		signal.Stop(c.signals)
		output.Close()
		return nil, err
	}
	go c.forwardSignals()
	go c.copyOutput(output, stdout)
	go func() {
		_ = c.cmd.Wait() // the process state tells
		close(c.exited)
		output.Exited()
	}()
	return c, nil
}

func (c *Child) forwardSignals() {
	for sig := range c.signals {
		// The terminal sends these to its whole foreground group, and the child must not get two.
		fromTerminal := (sig == unix.SIGINT || sig == unix.SIGQUIT) && shell.InForeground()
		if sig != unix.SIGPIPE && !fromTerminal {
			_ = c.cmd.Process.Signal(sig) // it fails if the child has exited
		}
	}
}

// copyOutput passes the output on. If stdout is closed, so is the child's pipe, as it would be without us.
func (c *Child) copyOutput(output *OutputPipe, stdout io.Writer) {
	defer close(c.full)
	defer output.Close()
	var err error
	for made := 0; err == nil; {
		var chunk []byte
		if len(c.free) == 0 && made < chunks {
			chunk = make([]byte, ChunkSize)
			made++
		} else {
			chunk = <-c.free
		}
		var n int
		if n, err = output.Read(chunk[:ChunkSize]); n > 0 {
			_, err = stdout.Write(chunk[:n])
		}
		c.full <- chunk[:n]
	}
	if filter, ok := stdout.(Filter); ok {
		stdout = filter.Release()
	}
	if errors.Is(err, ErrHeld) {
		leaveCat(output.Rest(), stdout)
	}
}

// leaveCat starts cat, which outlives this process, to pass on what the child's own children may still write.
func leaveCat(output *os.File, stdout io.Writer) {
	if file, ok := stdout.(*os.File); ok && unix.SetNonblock(int(output.Fd()), false) == nil {
		cat := exec.Command("cat")
		cat.Stdin, cat.Stdout = output, file
		_ = cat.Start() // without it, they find their pipe closed
	}
}

// Read returns the copy of the output.
func (c *Child) Read(buffer []byte) (int, error) {
	for len(c.unread) == 0 {
		if c.current != nil {
			c.free <- c.current
		}
		var open bool
		if c.current, open = <-c.full; !open {
			return 0, io.EOF
		}
		c.unread = c.current
	}
	n := copy(buffer, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// Terminate asks the child to end.
func (c *Child) Terminate() {
	_ = c.cmd.Process.Signal(unix.SIGTERM) // it fails if the child has exited
}

// Release gives this process its signals back.
func (c *Child) Release() {
	signal.Stop(c.signals)
	close(c.signals)
}

// Wait returns once the child has exited. Signals to this process are ignored from then until
// [Child.Release], so that the end of the run can still be logged.
func (c *Child) Wait() shell.Exit {
	<-c.exited
	return shell.ExitOf(c.cmd.ProcessState)
}
