package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/follow/disk"
	"github.com/tasklog-dev/tasklog/ingest/internal/restore"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

const (
	// pipeGracePeriod is how long a pipe is still read after its context has ended. An interrupt reaches the
	// agent at the other end too, and its last frames say how its tasks ended.
	pipeGracePeriod = time.Second
	// bundleConnectTimeout is how long a bundle waits for the log. Unlike an agent's output it is not spooled,
	// because the user can import it again.
	bundleConnectTimeout = 15 * time.Second
)

// ImportConfig says what [Recorder.Import] records. It needs Paths, Stdin or both.
type ImportConfig struct {
	Options
	// Paths name files, or folders to search. A file may be an agent's output, a spool or a bundle, and is
	// decompressed if its name ends in .gz or .zst. Of an agent's config folder only the sessions are read, and
	// those that are still running are left open.
	Paths []string
	// Stdin, if not nil, is read first. It may be an agent that is running, so it is spooled like one. When the
	// context ends, it is read for one more second and its runs are closed.
	Stdin io.Reader
	// Progress, if not nil, is called, from any goroutine, with the number of bytes of the files that have been read.
	Progress func(done, total int64)
}

// Import records files, folders and a pipe, as `tasklog ingest` does. The same input twice adds nothing, and
// a file that has grown adds only its tail.
//
// An input that cannot be recorded does not stop the others: the report lists it in Failures, and the error
// joins those. Any other error, such as [ErrSpooled], comes with an empty report.
func (r *Recorder) Import(ctx context.Context, config ImportConfig) (Report, error) {
	decoding, err := config.forDecoder()
	if err != nil {
		return Report{}, err
	}
	files, err := listInputs(config)
	if err != nil {
		return Report{}, err
	}
	reader := inputReader{
		options: decoding,
		closed:  decode.CloseUnless(config.KeepOpen),
		restore: func(bundle io.Reader) (decode.Tally, error) { return r.restore(ctx, bundle, decoding) },
	}
	var inputs []*decode.File
	if config.Stdin != nil {
		piped, err := r.importPipe(ctx, reader, config)
		if err != nil {
			return Report{}, err
		}
		inputs = append(inputs, piped)
	}
	var unchanged int
	if len(files) > 0 {
		read, unchangedSessions, err := r.importFiles(ctx, reader, files, config)
		if err != nil {
			return Report{}, err
		}
		inputs = append(inputs, read...)
		unchanged = unchangedSessions
	}

	report := newReport(inputs, unchanged)
	nothingNew := report.Stored == 0 && report.Known+report.UnchangedSessions > 0
	if nothingNew && len(config.Labels) > 0 {
		report.Notes = append(report.Notes, "nothing was new, so the runs keep the labels that they had")
	}
	return report, errors.Join(report.Failures...)
}

// listInputs returns the files that config.Paths name or contain. It fails if there is no input at all.
func listInputs(config ImportConfig) ([]*decode.File, error) {
	if len(config.Paths) == 0 && config.Stdin == nil {
		return nil, invalidf("there is nothing to import: give Paths or Stdin")
	}
	var roots []string
	for _, path := range config.Paths {
		roots = append(roots, disk.ImportRoots(registry.Layouts(), path)...)
	}
	files, err := decode.ListFiles(roots)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 && config.Stdin == nil {
		return nil, fmt.Errorf("there are no files in %s", strings.Join(config.Paths, ", "))
	}
	return files, nil
}

// importPipe records an input that may be an agent that is running, and so must not be held up.
func (r *Recorder) importPipe(ctx context.Context, reader inputReader, config ImportConfig) (*decode.File, error) {
	sink := r.newSink(context.WithoutCancel(ctx), spool.SinkConfig{WaitForRoom: true}, nil)
	pipe := &decode.Pipe{Reader: config.Stdin}
	reader.sink = sink
	reader.options.Live = pipe.Live
	reader.options.Opened.Input = cmp.Or(config.Name, "stdin")
	reader.options.Opened.Heartbeat = !config.KeepOpen

	// A read cannot be interrupted, so the input passes through a pipe that can be closed.
	readEnd, writeEnd := io.Pipe()
	defer readEnd.Close()
	go func() {
		_, err := io.Copy(writeEnd, pipe)
		writeEnd.CloseWithError(err)
	}()
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(pipeGracePeriod, func() { writeEnd.Close() }) })
	defer stopWatching()

	piped := &decode.File{Path: "standard input"}
	piped.Tally, piped.Err = reader.read(readEnd)
	return piped, r.closeSink(sink)
}

// importFiles records files, including agents' sessions. It returns the files that were read,
// and the number of sessions that were skipped as unchanged.
func (r *Recorder) importFiles(ctx context.Context, reader inputReader, listed []*decode.File, config ImportConfig) (read []*decode.File, unchanged int, err error) {
	r.beforeFlush()
	js, err := r.connect(ctx)
	if err != nil {
		return nil, 0, err
	}
	r.createDir()
	sessions, files := disk.GroupSessions(registry.Layouts(), listed)
	progress := &byteProgress{report: config.Progress}
	for _, file := range files {
		progress.total += file.Size
	}
	for _, session := range sessions {
		progress.total += session.Size()
	}

	importer := appender.NewImporter(ctx, js)
	reader.sink = importer
	reader.options.ReadAhead = true
	readErr := reader.readFiles(files, progress)
	storeErr := importer.Close()
	if err := cmp.Or(storeErr, readErr); err != nil {
		return files, 0, err
	}
	for _, layout := range registry.Layouts() {
		ofLayout := slices.DeleteFunc(slices.Clone(sessions), func(s *disk.Session) bool { return s.Layout() != layout })
		if len(ofLayout) == 0 {
			continue
		}
		backfill := r.diskConfig(js, layout, reader.options)
		backfill.KeepOpen = config.KeepOpen
		backfill.Progress = progress.add
		outcome, err := disk.NewReader(backfill).Backfill(ctx, ofLayout)
		if err != nil {
			return nil, 0, err
		}
		files = append(files, outcome.Files...)
		unchanged += outcome.Unchanged
	}
	return files, unchanged, nil
}

// restore imports a bundle. If that comes through a pipe, the recorder may not have connected yet.
func (r *Recorder) restore(ctx context.Context, bundle io.Reader, options decode.Options) (decode.Tally, error) {
	r.beforeFlush()
	connectCtx, cancel := context.WithTimeout(ctx, bundleConnectTimeout)
	defer cancel()
	var delay backoff.Delay
	for {
		js, err := r.connect(connectCtx)
		if err == nil {
			return restore.Import(ctx, js, bundle, options)
		}
		if delay.Wait(connectCtx) != nil {
			return decode.Tally{}, fmt.Errorf("nothing was imported, because the log cannot be reached: %w", err)
		}
	}
}

// byteProgress reports how many bytes have been written to it or added. It is safe for concurrent use.
type byteProgress struct {
	done   atomic.Int64
	total  int64
	report func(done, total int64)
}

func (p *byteProgress) add(bytes int64) {
	if p.report != nil {
		p.report(p.done.Add(bytes), p.total)
	}
}

func (p *byteProgress) Write(data []byte) (int, error) {
	p.add(int64(len(data)))
	return len(data), nil
}
