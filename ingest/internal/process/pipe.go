package process

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// ChunkSize is enough to empty a pipe in one read.
	ChunkSize = 128 << 10
	// linger is how long output is still read after a process has exited, if others hold its pipe.
	linger = time.Second
)

// ErrHeld ends the output of a process that has left its pipe to its own children.
var ErrHeld = errors.New("other processes hold the pipe")

// OutputPipe is the reading end of a process's output. It gives all that the process wrote, however
// slowly it is read, and does not wait for the processes that it left behind.
type OutputPipe struct {
	pipe *os.File
	held bool
}

// NewOutlet returns an outlet and the end for the process, which the caller closes after the start.
func NewOutlet() (*OutputPipe, *os.File, error) {
	output, input, err := os.Pipe()
	return &OutputPipe{pipe: output}, input, err
}

// Exited says that the process is gone. It may be called during a Read.
func (o *OutputPipe) Exited() {
	_ = o.pipe.SetReadDeadline(time.Now().Add(linger)) // it fails if the outlet is closed
}

// Read takes a buffer of ChunkSize. It returns either data or an error.
func (o *OutputPipe) Read(buffer []byte) (int, error) {
	if o.held {
		return 0, ErrHeld
	}
	n, err := o.pipe.Read(buffer)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	// A slow reader may have left the process's last words in the pipe. One read takes them all, and
	// it is made directly so that no deadline can come first.
	o.held = true
	if raw, err := o.pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), buffer) }) // an empty pipe gives -1
	}
	if n <= 0 {
		return 0, ErrHeld
	}
	return n, nil
}

// Rest returns the pipe, for what comes after [ErrHeld].
func (o *OutputPipe) Rest() *os.File {
	_ = o.pipe.SetReadDeadline(time.Time{}) // as in Exited
	return o.pipe
}

// Close makes the process's next write fail. It may be called during a Read.
func (o *OutputPipe) Close() error { return o.pipe.Close() }
