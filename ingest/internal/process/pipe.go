package process

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// ChunkSize is a buffer size that is large enough to empty a pipe in one read.
	ChunkSize = 128 << 10
	// drainTimeout is how long output is still read after a process has exited, if its descendants keep
	// the pipe open.
	drainTimeout = time.Second
)

// ErrStillOpen takes the place of [io.EOF] when a process has exited and all its output has been read,
// but its descendants keep the pipe open.
var ErrStillOpen = errors.New("other processes hold the pipe")

// OutputPipe is the read end of a process's output. It delivers everything that the process wrote, however
// slowly it is read, and does not wait for descendants that the process left running.
type OutputPipe struct {
	file *os.File
	// timedOut is true once drainTimeout has passed and the final read has been made.
	timedOut bool
}

// NewOutputPipe returns a pipe and its write end. The caller gives the write end to the process, and closes
// its own copy once the process has started.
func NewOutputPipe() (*OutputPipe, *os.File, error) {
	readEnd, writeEnd, err := os.Pipe()
	return &OutputPipe{file: readEnd}, writeEnd, err
}

// ProcessExited starts the time-out after which Read stops waiting for output. It may be called during a Read.
func (p *OutputPipe) ProcessExited() {
	_ = p.file.SetReadDeadline(time.Now().Add(drainTimeout)) // This fails only if the pipe is closed.
}

// Read returns either data or an error, never both. The buffer must hold at least [ChunkSize] bytes.
// The output ends with [io.EOF] or [ErrStillOpen].
func (p *OutputPipe) Read(buffer []byte) (int, error) {
	if p.timedOut {
		return 0, ErrStillOpen
	}
	n, err := p.file.Read(buffer)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	// If the reader was slow, the end of the process's output is still in the pipe. One read takes all of it.
	p.timedOut = true
	n = p.readIgnoringDeadline(buffer)
	if n == 0 {
		return 0, ErrStillOpen
	}
	return n, nil
}

// readIgnoringDeadline reads what is in the pipe without blocking. It uses the system call directly,
// because an [os.File] refuses every read once its deadline has passed.
func (p *OutputPipe) readIgnoringDeadline(buffer []byte) int {
	raw, err := p.file.SyscallConn()
	if err != nil {
		return 0
	}
	var n int
	_ = raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), buffer) })
	return max(n, 0) // An empty pipe gives -1.
}

// Remainder returns the pipe without its time-out, for reading what descendants write after [ErrStillOpen].
func (p *OutputPipe) Remainder() *os.File {
	_ = p.file.SetReadDeadline(time.Time{}) // This fails only if the pipe is closed.
	return p.file
}

// Close closes the read end, which makes the process's next write fail. It may be called during a Read.
func (p *OutputPipe) Close() error { return p.file.Close() }
