package decode

import (
	"io"
	"sync/atomic"
	"time"
)

// minLiveWait is how long a read must block to show that the writer is not just copying a file.
const minLiveWait = 100 * time.Millisecond

// Pipe is a reader that detects whether its input comes from a running agent, rather than from saved
// output that is being piped in. A running agent makes its reader wait.
type Pipe struct {
	io.Reader
	live atomic.Bool
}

// Read reads from the underlying reader, and notes whether it had to wait.
func (p *Pipe) Read(buffer []byte) (int, error) {
	start := time.Now()
	n, err := p.Reader.Read(buffer)
	if time.Since(start) >= minLiveWait {
		p.live.Store(true)
	}
	return n, err
}

// Live reports whether the pipe has ever made its reader wait. It may be called during a Read.
func (p *Pipe) Live() bool { return p.live.Load() }
