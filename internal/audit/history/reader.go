package history

import (
	"context"
	"errors"
	"iter"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// sessionReader reads a session's events for the fold, whose iterators carry no errors. As with a
// bufio.Scanner, the caller checks err after the loop.
type sessionReader struct {
	// events yields the events of the runs that are not pruned, and ends early if err is set.
	// Each use of it reads the log again.
	events iter.Seq[*tasklog.Event]
	err    error
}

func newSessionReader(ctx context.Context, log eventlog.Log, session string, within eventlog.Range) *sessionReader {
	within.Filter = eventlog.SessionFilter(session)
	erased, err := erasedRuns(ctx, log, session)
	reader := &sessionReader{err: err}
	reader.events = func(yield func(*tasklog.Event) bool) {
		if reader.err != nil {
			return
		}
		for event, err := range log.Events(ctx, within) {
			if err != nil {
				reader.err = err
				return
			}
			if erased[event.Run] {
				continue
			}
			if !yield(event) {
				return
			}
		}
	}
	return reader
}

// erasedRuns returns the ids of the runs of a session that have an erased event.
func erasedRuns(ctx context.Context, log eventlog.Log, session string) (map[string]bool, error) {
	erased := map[string]bool{}
	var assembler eventlog.Assembler
	var seq uint64
	for {
		msg, err := log.After(ctx, eventlog.ErasedFilter(session), seq)
		if errors.Is(err, stream.ErrNotFound) {
			return erased, nil
		}
		if err != nil {
			return nil, err
		}
		event, _ := assembler.Add(&msg) // A message that is not an event erases nothing.
		if event != nil && event.Type == tasklog.EventErased {
			erased[event.Run] = true
		}
		seq = msg.Seq
	}
}
