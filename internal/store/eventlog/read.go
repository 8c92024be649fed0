package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Range says which events to read.
type Range struct {
	// Filter is a subject filter. If empty, the whole log is read.
	Filter string
	// The range starts after the sequence After, and includes the sequence Until. If Until is 0, the
	// range ends where the log does when reading begins.
	After, Until uint64
	// Follow makes the read wait for new events, and retry through any outage. Until is then ignored.
	Follow bool
}

// maxReadFailures is how many transient failures in a row end a read that does not follow the log.
const maxReadFailures = 20

// Events yields every readable event in a range, in order. If it yields an error, that is the last item.
func (l Log) Events(ctx context.Context, r Range) iter.Seq2[*tasklog.Event, error] {
	return func(yield func(*tasklog.Event, error) bool) {
		for entry, err := range l.Entries(ctx, r) {
			if entry.Event == nil && err == nil {
				continue
			}
			if !yield(entry.Event, err) {
				return
			}
		}
	}
}

// Entries is like [Log.Events], but yields each message once, even if it completes no event.
func (l Log) Entries(ctx context.Context, r Range) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		// After a failure, the parts of an unfinished event are read again, but must not be yielded again.
		lastYielded := r.After
		yieldIfNew := func(entry Entry) bool {
			if entry.Seq <= lastYielded {
				return true
			}
			lastYielded = entry.Seq
			return yield(entry, nil)
		}

		var delay backoff.Delay
		failures := 0
		for {
			startedAfter := r.After
			err := l.readRange(ctx, &r, yieldIfNew)
			if err == nil {
				return
			}
			failures++
			if r.After > startedAfter {
				failures = 0
				delay.Reset()
			}
			permanent := !stream.IsTransient(err) || l.JS.Conn().IsClosed()
			givesUp := !r.Follow && (failures >= maxReadFailures || errors.Is(err, jetstream.ErrStreamNotFound))
			if ctx.Err() == nil && (permanent || givesUp) {
				yield(Entry{}, fmt.Errorf("read the log after event %d: %w", r.After, err))
				return
			}
			if err := delay.Wait(ctx); err != nil {
				yield(Entry{}, err)
				return
			}
		}
	}
}

// readRange yields entries from one reader, until the range ends, yield returns false or the reader fails.
// It narrows r as it goes, so that another call resumes after the last complete event.
func (l Log) readRange(ctx context.Context, r *Range, yield func(Entry) bool) error {
	if !r.Follow {
		// The leader is asked where the log ends, because a consumer may be on a replica that is behind.
		end, err := l.End(ctx, r.Filter)
		if err != nil {
			return err
		}
		if r.Until == 0 || end < r.Until {
			r.Until = end
		}
		if r.After >= r.Until {
			return nil
		}
	}
	reader, err := l.Read(ctx, r.Filter, r.After)
	if err != nil {
		return err
	}
	defer reader.Close()
	for r.Follow || reader.Reached() < r.Until {
		entry, err := reader.Next()
		if errors.Is(err, stream.ErrIdle) {
			entry, err = l.nextAfterIdle(ctx, reader, r)
		}
		switch {
		case errors.Is(err, stream.ErrIdle) && r.Follow:
			continue
		case errors.Is(err, stream.ErrIdle):
			return nil
		case err != nil:
			return err
		case !r.Follow && entry.Seq > r.Until:
			return nil
		}
		if !entry.Partial {
			r.After = entry.Seq
		}
		if !yield(entry) {
			return nil
		}
	}
	return nil
}

// nextAfterIdle returns the next entry if the reader was idle because of damage or a slow link, and
// [stream.ErrIdle] if the range has nothing more to read.
func (l Log) nextAfterIdle(ctx context.Context, reader *Reader, r *Range) (Entry, error) {
	if !r.Follow {
		return reader.NextPastDamage(r.Until)
	}
	last, err := l.Last(ctx, cmp.Or(r.Filter, All))
	if err != nil && !errors.Is(err, stream.ErrNotFound) {
		return Entry{}, err
	}
	return reader.NextPastDamage(last.Seq)
}

// End returns the sequence of the last message that matches filter, or 0 if there is none. If that
// message is damaged, it returns the last sequence of the log.
func (l Log) End(ctx context.Context, filter string) (uint64, error) {
	filter = cmp.Or(filter, All)
	last, err := l.Last(ctx, filter)
	if !errors.Is(err, stream.ErrNotFound) {
		return last.Seq, err
	}
	// Either no message matches, or the last one is damaged. A search from the start tells which.
	if filter != All {
		if _, err := l.After(ctx, filter, 0); errors.Is(err, stream.ErrNotFound) {
			return 0, nil
		}
	}
	state, err := l.State(ctx)
	if err != nil || state.Msgs == 0 {
		return 0, err
	}
	return state.LastSeq, nil
}
