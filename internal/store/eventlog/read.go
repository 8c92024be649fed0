package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Range says which events to read.
type Range struct {
	// Filter is a subject filter. If empty, the whole log is read.
	Filter string
	// After and Until bound the sequences. If Until is 0, the range ends where the log does now.
	After, Until uint64
	// Follow goes on into events that are yet to come, and waits out any outage.
	Follow bool
}

// patience is how many failures in a row a read that does not follow rides out.
const patience = 20

// Events yields the events in a range, in order, leaving out none that can be read. An error is the last item.
func (l Log) Events(ctx context.Context, r Range) iter.Seq2[*tasklog.Event, error] {
	return func(yield func(*tasklog.Event, error) bool) {
		for entry, err := range l.Entries(ctx, r) {
			if (entry.Event != nil || err != nil) && !yield(entry.Event, err) {
				return
			}
		}
	}
}

// Entries is like [Log.Events], and yields each message once, also if it completes no event.
func (l Log) Entries(ctx context.Context, r Range) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		var delay backoff.Delay
		// After a failure, the parts of an unfinished event are read again.
		yielded := r.After
		yieldNew := func(entry Entry) bool {
			isNew := entry.Seq > yielded
			yielded = max(yielded, entry.Seq)
			return !isNew || yield(entry, nil)
		}
		for failures := 1; ; failures++ {
			from := r.After
			err := l.read(ctx, &r, yieldNew)
			if err == nil {
				return
			}
			if r.After > from {
				failures, delay = 0, backoff.Delay{}
			}
			hopeless := !r.Follow && (failures >= patience || errors.Is(err, jetstream.ErrStreamNotFound))
			if ctx.Err() == nil && (hopeless || !stream.IsTransient(err) || l.JS.Conn().IsClosed()) {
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

// read yields entries and moves r.After along, until the range ends or the reader breaks.
func (l Log) read(ctx context.Context, r *Range, yield func(Entry) bool) error {
	if !r.Follow {
		// The leader says where the end is. A consumer may sit on a replica that is behind.
		last, err := l.End(ctx, r.Filter)
		if err != nil {
			return err
		}
		if r.Until == 0 || last < r.Until {
			r.Until = last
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
			entry, err = l.afterIdle(ctx, reader, r)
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
		case !entry.Partial:
			r.After = entry.Seq
		}
		if !yield(entry) {
			return nil
		}
	}
	return nil
}

func (l Log) afterIdle(ctx context.Context, reader *Reader, r *Range) (Entry, error) {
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
	if filter != All {
		if _, err := l.After(ctx, filter, 0); errors.Is(err, stream.ErrNotFound) {
			return 0, nil
		}
	}
	state, err := l.State(ctx)
	if state.Msgs == 0 {
		return 0, err
	}
	return state.LastSeq, err
}

// Entry is a message of the log, with the event that it completes.
type Entry struct {
	Seq    uint64
	Stored time.Time
	// Run is the run that the message belongs to, if any.
	Run Run
	// Event is nil if the message is Partial, or belongs to no run.
	Event *tasklog.Event
	// Partial is true for a part that does not complete an event: one before the last, or one whose
	// fellows are lost. A reader cannot resume from there.
	Partial bool
}

// Reader delivers the entries of the log. Unlike [Log.Events], it fails rather than resumes.
type Reader struct {
	ctx     context.Context
	log     Log
	filter  string
	entries *stream.Reader[Entry]
	reached uint64
}

// Read starts after a sequence, on the subjects that match filter, or on all if it is empty.
func (l Log) Read(ctx context.Context, filter string, after uint64) (*Reader, error) {
	r := &Reader{ctx: ctx, log: l, filter: filter, reached: after}
	return r, r.open(after + 1)
}

func (r *Reader) open(from uint64) error {
	var assembler Assembler
	entries, err := stream.ReadAs(r.ctx, r.log.JS, Stream, r.filter, from, func(msg stream.Message) Entry {
		e, err := assembler.Add(&msg)
		entry := Entry{Seq: msg.Seq, Stored: msg.Stored, Event: e, Partial: e == nil && err == nil}
		if e != nil {
			entry.Run = Run{e.Session, e.Run}
		} else if entry.Partial {
			entry.Run, _ = ParseSubject(msg.Subject)
		}
		return entry
	})
	if err == nil {
		r.entries = entries
	}
	return err
}

// Reached returns the sequence of the last entry that was delivered.
func (r *Reader) Reached() uint64 { return r.reached }

// Next returns the next entry. After any error but [stream.ErrIdle], the reader is of no more use.
func (r *Reader) Next() (Entry, error) { return r.NextWithin(stream.IdleAfter) }

// NextWithin is Next with another wait.
func (r *Reader) NextWithin(wait time.Duration) (Entry, error) {
	return r.note(r.entries.NextWithin(wait))
}

func (r *Reader) note(entry Entry, err error) (Entry, error) {
	if err == nil {
		r.reached = entry.Seq
	}
	return entry, err
}

// NextPastDamage is for when Next has been idle although the log reaches until. A consumer stops for
// good at a block that its server cannot read, so this finds the next message that can be read, and
// goes on from there. It returns [stream.ErrIdle] if there is none up to until.
func (r *Reader) NextPastDamage(until uint64) (Entry, error) {
	if r.reached >= until {
		return Entry{}, stream.ErrIdle
	}
	if entry, err := r.note(r.entries.NextInTransit()); !errors.Is(err, stream.ErrIdle) {
		return entry, err
	}
	next, err := r.log.NextReadable(r.ctx, cmp.Or(r.filter, All), r.reached, until)
	if err != nil || next == 0 {
		return Entry{}, cmp.Or(err, stream.ErrIdle)
	}
	stalled := r.entries
	if err := r.open(next); err != nil {
		return Entry{}, err
	}
	stalled.Close()
	entry, err := r.Next()
	if errors.Is(err, stream.ErrIdle) {
		return Entry{}, fmt.Errorf("%w before message %d", stream.ErrStalled, next)
	}
	return entry, err
}

// Close stops the reader and removes its consumer from the server.
func (r *Reader) Close() { r.entries.Close() }
