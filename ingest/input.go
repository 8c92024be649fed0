package ingest

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/compressed"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// inputReader records inputs of any kind: an agent's output, a spool or a bundle.
type inputReader struct {
	sink    appender.Sink
	options decode.Options
	// closed is called at the end of an input. It returns how to close the input's runs, or nil to leave them open.
	closed func() *stored.Closed
	// restore takes over an input that turns out to be a bundle. If it is nil, a bundle counts as an input
	// without frames.
	restore func(io.Reader) (decode.Tally, error)
}

// read records all of one input, and returns what it held.
func (r inputReader) read(input io.Reader) (decode.Tally, error) {
	text := bufio.NewReaderSize(frames.AsUTF8(input), 64)
	switch {
	case startsWith(text, spool.Magic):
		replayed, err := spool.Replay(text, r.sink)
		return decode.Tally{Recordings: replayed.Recordings, Broken: replayed.Broken, Notes: replayed.Notes}, err
	case r.restore != nil && startsWith(text, bundle.Magic):
		return r.restore(text)
	}
	return decode.All(r.sink, text, r.options, r.closed)
}

// startsWith reports whether text starts with magic, and consumes nothing. It peeks one byte further at a time,
// because the input may be a live agent and waiting for more than is needed could block.
func startsWith(text *bufio.Reader, magic string) bool {
	for n := 1; n <= len(magic); n++ {
		head, _ := text.Peek(n) // The next read reports any error.
		if string(head) != magic[:n] {
			return false
		}
	}
	return true
}

// readFiles records files, and notes in each what it held or why it could not be read. Every byte read is
// also written to progress. It fails only if the sink does.
func (r inputReader) readFiles(files []*decode.File, progress io.Writer) error {
	sink := &stickyErrorSink{Sink: r.sink}
	r.sink = sink
	for _, file := range files {
		if file.Err == nil {
			file.Tally, file.Err = r.readFile(file.Path, progress)
		}
		if sink.err != nil {
			return sink.err
		}
	}
	return nil
}

// readFile records one file, which may be compressed. Of a damaged one it records what comes before the damage.
func (r inputReader) readFile(path string, progress io.Writer) (decode.Tally, error) {
	isArchive := compressed.HasSuffix(path) && filepath.Ext(compressed.TrimSuffix(path)) == ".tar"
	if isArchive {
		return decode.Tally{}, fmt.Errorf("%w: it is a tar archive; unpack it, and ingest the folder", ErrNoFrames)
	}
	file, err := compressed.Open(path, progress)
	if err != nil {
		return decode.Tally{}, err
	}
	defer file.Close()
	r.options.Opened.Input = filepath.Base(path)
	r.options.Precheck = func() error { return precheckFile(path) }
	tally, err := r.read(file)
	if err != nil && file.Err() != nil {
		return tally, fmt.Errorf("%w; %w", file.Err(), err)
	}
	return tally, cmp.Or(file.Err(), err)
}

// precheckFile reads a file of open frames for mistakes. It passes a named pipe, which can be read only once.
func precheckFile(path string) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return err
	}
	file, err := compressed.Open(path, io.Discard)
	if err != nil {
		return err
	}
	defer file.Close()
	return decode.Precheck(frames.AsUTF8(file))
}

// stickyErrorSink keeps the first error of a sink, and fails every later Put with it. That lets an import
// distinguish a failure of the sink, which ends it, from a failure of one file, which does not.
type stickyErrorSink struct {
	appender.Sink
	err error
}

func (s *stickyErrorSink) Put(step appender.Step) error {
	if s.err == nil {
		s.err = s.Sink.Put(step)
	}
	return s.err
}
