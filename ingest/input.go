package ingest

import (
	"bufio"
	"io"
	"os"
	"path/filepath"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// inputReader records inputs of any kind: an agent's output, a spool or a bundle.
type inputReader struct {
	sink    appender.Sink
	options decode.Options
	// closed is as for [decode.All].
	closed func() *stored.Closed
	// restore takes over an input that turns out to be a bundle. If it is nil, that is an input without frames.
	restore func(io.Reader) (decode.Tally, error)
}

// read records all of one input, and returns what it held.
func (r inputReader) read(input io.Reader) (decode.Tally, error) {
	text := bufio.NewReaderSize(frames.Decode(input), 64)
	switch {
	case startsWith(text, spool.Magic):
		held, err := spool.Replay(text, r.sink)
		return decode.Tally{Recordings: held.Recordings, Broken: held.Broken, Notes: held.Notes}, err
	case r.restore != nil && startsWith(text, bundle.Magic):
		return r.restore(text)
	}
	return decode.All(r.sink, text, r.options, r.closed)
}

// startsWith waits for no more input than it takes to tell, because the input may be a live agent.
func startsWith(text *bufio.Reader, magic string) bool {
	for n := 1; n <= len(magic); n++ {
		if head, _ := text.Peek(n); string(head) != magic[:n] { // the next read reports any error
			return false
		}
	}
	return true
}

// readFiles records files, and notes in each what it held or why it could not be read. Every byte read is
// also written to progress. It fails only if the sink does.
func (r inputReader) readFiles(files []*decode.File, progress io.Writer) error {
	guard := &failureGuard{Sink: r.sink}
	r.sink = guard
	for _, file := range files {
		if file.Err == nil {
			file.Tally, file.Err = r.readFile(file.Path, progress)
		}
		if guard.err != nil {
			return guard.err
		}
	}
	return nil
}

func (r inputReader) readFile(path string, progress io.Writer) (decode.Tally, error) {
	file, err := os.Open(path)
	if err != nil {
		return decode.Tally{}, err
	}
	defer file.Close()
	r.options.Opened.Input = filepath.Base(path)
	return r.read(io.TeeReader(file, progress))
}

// failureGuard tells a failure of the sink, which ends an import, from one of a file.
type failureGuard struct {
	appender.Sink
	err error
}

func (g *failureGuard) Put(step appender.Step) error {
	if g.err == nil {
		g.err = g.Sink.Put(step)
	}
	return g.err
}
