package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Entry is a message of the log, with the event that it completes.
type Entry struct {
	Seq    uint64
	Stored time.Time
	// Run is the run that the message belongs to, if any.
	Run Run
	// Event is nil if the message is Partial, or belongs to no run.
	Event *tasklog.Event
	// Partial is true for a part that does not complete an event, because more parts follow or because
	// others are lost. A reader cannot resume after such a message.
	Partial bool
}

// Reader delivers the entries of the log. Unlike [Log.Events], it fails rather than resumes.
type Reader struct {
	ctx     context.Context
	log     Log
	filter  string
	entries *stream.Reader[Entry]
	// reached is the sequence of the last entry delivered, or the one after which reading began.
	reached uint64
}

// Read returns a reader that starts after a sequence. It reads the subjects that match filter, or all
// subjects if filter is empty. The reader must be closed, unless Read fails.
func (l Log) Read(ctx context.Context, filter string, after uint64) (*Reader, error) {
	r := &Reader{ctx: ctx, log: l, filter: filter, reached: after}
	return r, r.open(after + 1)
}

// open starts a new consumer at the sequence from. It does not close the previous one.
func (r *Reader) open(from uint64) error {
	var assembler Assembler
	entries, err := stream.ReadAs(r.ctx, r.log.JS, Stream, r.filter, from, func(msg stream.Message) Entry {
		entry := Entry{Seq: msg.Seq, Stored: msg.Stored}
		e, err := assembler.Add(&msg)
		switch {
		case err != nil: // The message belongs to no run.
		case e == nil:
			entry.Partial = true
			entry.Run, _ = ParseSubject(msg.Subject)
		default:
			entry.Event = e
			entry.Run = RunOf(e)
		}
		return entry
	})
	if err != nil {
		return err
	}
	r.entries = entries
	return nil
}

// Reached returns the sequence of the last entry that was delivered.
func (r *Reader) Reached() uint64 { return r.reached }

// Next returns the next entry. After any error but [stream.ErrIdle], the reader can only be closed.
func (r *Reader) Next() (Entry, error) { return r.NextWithin(stream.IdleAfter) }

// NextWithin is like [Reader.Next] with another timeout.
func (r *Reader) NextWithin(wait time.Duration) (Entry, error) {
	return r.track(r.entries.NextWithin(wait))
}

// track passes on the result of a read, and records how far the reader has come.
func (r *Reader) track(entry Entry, err error) (Entry, error) {
	if err == nil {
		r.reached = entry.Seq
	}
	return entry, err
}

// NextPastDamage returns the next entry that can be read, or [stream.ErrIdle] if there is none up to the
// sequence until. Call it when [Reader.Next] has been idle although the log is known to reach until.
//
// A consumer stops for good at a block that its server cannot read. So NextPastDamage finds the next
// readable message, and starts a new consumer there.
func (r *Reader) NextPastDamage(until uint64) (Entry, error) {
	if r.reached >= until {
		return Entry{}, stream.ErrIdle
	}
	// The reader may have been idle only because the link is slow.
	entry, err := r.track(r.entries.NextInTransit())
	if !errors.Is(err, stream.ErrIdle) {
		return entry, err
	}
	next, err := r.log.NextReadable(r.ctx, cmp.Or(r.filter, All), r.reached, until)
	if err != nil {
		return Entry{}, err
	}
	if next == 0 {
		return Entry{}, stream.ErrIdle
	}
	stalled := r.entries
	if err := r.open(next); err != nil {
		return Entry{}, err
	}
	stalled.Close()
	entry, err = r.Next()
	if errors.Is(err, stream.ErrIdle) {
		return Entry{}, fmt.Errorf("%w before message %d", stream.ErrStalled, next)
	}
	return entry, err
}

// Close stops the reader and removes its consumer from the server.
func (r *Reader) Close() { r.entries.Close() }
