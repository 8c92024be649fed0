package record

import (
	"bufio"
	"cmp"
	"io"
	"sync/atomic"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// BundleMagic is how a bundle starts.
const BundleMagic = `{"tasklog_bundle":`

// Input records all of r, which is an agent's output, a spool or a bundle, and returns what it held.
// The end of r closes its runs with what closed returns, unless that is nil. So does a failure to
// read it, because nothing more will be heard of them.
func Input(sink Sink, r io.Reader, options Options, closed func() *stored.Closed) (Tally, error) {
	text := bufio.NewReaderSize(frames.Decode(r), 64)
	if startsWith(text, spoolMagic) {
		var tally Tally
		err := replaySpool(text, "", sink, &tally)
		return tally, err
	}
	if options.Bundle != nil && startsWith(text, BundleMagic) {
		return options.Bundle(text)
	}
	d := NewDecoder(sink, options)
	err := d.ReadAll(text)
	err = cmp.Or(err, d.End(closed()))
	return d.Tally, err
}

// startsWith waits for no more input than it takes to tell.
func startsWith(text *bufio.Reader, magic string) bool {
	for n := 1; n <= len(magic); n++ {
		if head, _ := text.Peek(n); string(head) != magic[:n] { // the next read reports any error
			return false
		}
	}
	return true
}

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
