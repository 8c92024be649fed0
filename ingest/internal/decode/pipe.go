package decode

import (
	"io"
	"sync/atomic"
	"time"
)

// caughtUpAfter is how long a read must block to show that the writer is not just copying a file.
const caughtUpAfter = 100 * time.Millisecond

// Pipe tells an agent that is writing now from saved output that is being piped in.
type Pipe struct {
	io.Reader
	live atomic.Bool
}

func (p *Pipe) Read(buffer []byte) (int, error) {
	start := time.Now()
	n, err := p.Reader.Read(buffer)
	if time.Since(start) >= caughtUpAfter {
		p.live.Store(true)
	}
	return n, err
}

// Live reports whether the pipe has ever made its reader wait.
func (p *Pipe) Live() bool { return p.live.Load() }
