package notice

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

const (
	// defaultLease is how long a notice stays with a handler that has gone silent.
	defaultLease = 10 * time.Second
	// outageTimeout is how long a reader that does not follow keeps retrying through an outage.
	outageTimeout = 15 * time.Second
	// interruptGrace is how long a write of the position may go on after the reader has been cancelled.
	interruptGrace = 10 * time.Second
)

// Reader takes the notices of one name. Any number of readers may share a name.
type Reader struct {
	Config
	js    jetstream.JetStream
	log   eventlog.Log
	store control.Store
	// lease is defaultLease, except in tests.
	lease time.Duration
}

// NewReader returns a reader. It makes no request.
func NewReader(js jetstream.JetStream, config Config) *Reader {
	return &Reader{
		Config: config,
		js:     js,
		log:    eventlog.Open(js),
		store:  control.Open(js),
		lease:  defaultLease,
	}
}

// Take marks each notice as delivered and then passes it to deliver, so none is ever delivered twice.
// If deliver fails, Take puts that notice back and returns the error.
func (r *Reader) Take(ctx context.Context, deliver func(*Notice) error) error {
	if err := r.validate(); err != nil {
		return err
	}
	return r.deliverAll(ctx, func(from position, n *Notice) (position, error) {
		if !n.isAlert() {
			return r.takeOne(ctx, from, n, deliver)
		}
		return r.handleOne(ctx, from, n, func(ctx context.Context, n *Notice) error { return r.takeAlert(ctx, n, deliver) })
	})
}

func (r *Reader) takeOne(ctx context.Context, from position, n *Notice, deliver func(*Notice) error) (position, error) {
	writeCtx, cancel := withGracePeriod(ctx)
	defer cancel()
	to, err := r.writePosition(writeCtx, from, n.key, noLease)
	if err != nil {
		return to, err
	}
	deliverErr := deliver(n)
	if deliverErr == nil {
		return to, nil
	}
	if _, err := r.writePosition(writeCtx, to, from.After, noLease); err != nil {
		return to, notPutBack(n, deliverErr)
	}
	return to, deliverErr
}

func notPutBack(n *Notice, deliverErr error) error {
	return fmt.Errorf("%w; the notice of task %s could not be put back", deliverErr, n.TaskID)
}

// Handle passes each notice to handle and then marks it as delivered, so none is ever lost. Meanwhile a
// lease keeps the name's other readers waiting. If handle fails, Handle returns and the notice stays
// the next one, as it does if this process dies.
func (r *Reader) Handle(ctx context.Context, handle func(context.Context, *Notice) error) error {
	if err := r.validate(); err != nil {
		return err
	}
	if err := r.awaitAbandonedLease(ctx); err != nil {
		return err
	}
	return r.deliverAll(ctx, func(from position, n *Notice) (position, error) {
		return r.handleOne(ctx, from, n, func(ctx context.Context, n *Notice) error {
			if err := handle(ctx, n); err != nil || !n.isAlert() {
				return err
			}
			return r.writeReceipt(ctx, n, n.Notice.ID)
		})
	})
}

// handleOne takes the lease, and renews it for as long as handle runs. It never returns before handle does.
func (r *Reader) handleOne(ctx context.Context, from position, n *Notice, handle func(context.Context, *Notice) error) (position, error) {
	writeCtx, cancel := withGracePeriod(ctx)
	defer cancel()
	leased, err := r.extendLease(writeCtx, from)
	if err != nil {
		return leased, err
	}
	done := make(chan error, 1)
	go func() { done <- handle(ctx, n) }()
	for {
		select {
		case handleErr := <-done:
			if handleErr != nil {
				// This write releases the lease. If it fails, the lease runs out by itself.
				_, _ = r.writePosition(writeCtx, leased, leased.After, noLease)
				return leased, handleErr
			}
			return r.writePosition(writeCtx, leased, n.key, noLease)
		case <-time.After(r.lease / 3):
			leased, err = r.extendLease(writeCtx, leased)
			if err != nil {
				<-done
				return leased, err
			}
		}
	}
}

// extendLease takes or renews the lease, and leaves the position where it is.
func (r *Reader) extendLease(ctx context.Context, current position) (position, error) {
	return r.writePosition(ctx, current, current.After, time.Now().Add(r.lease))
}

// awaitAbandonedLease returns once the name's lease has run out, or its holder has shown that it is alive by
// writing the position. Without this wait, a handler that is restarted after a crash would find the name
// leased and give up.
func (r *Reader) awaitAbandonedLease(ctx context.Context) error {
	var delay backoff.Delay
	current, err := r.loadPosition(ctx)
	firstRevision := current.revision
	for err == nil && current.isLeased() && current.revision == firstRevision {
		if err := delay.Wait(ctx); err != nil {
			return err
		}
		current, err = r.loadPosition(ctx)
	}
	if errors.Is(err, errStalePosition) {
		return nil // the position has moved, and the caller loads it again
	}
	return err
}

// withGracePeriod returns a context that ends interruptGrace after ctx is cancelled, so that an interrupt lets
// a write finish. If ctx ends for another cause, such as a deadline, the new context ends at once.
func withGracePeriod(ctx context.Context) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), context.Canceled) {
			time.Sleep(interruptGrace)
		}
		cancel()
	})
	return extended, func() {
		stop()
		cancel()
	}
}

// noteAwaitedSources calls OnNote if there is cause to. The endings carry the same note, but only after their wait.
func (r *Reader) noteAwaitedSources(ctx context.Context) error {
	if !r.Follow || r.OnNote == nil || len(r.Filter.Source) == 0 {
		return nil
	}
	request := protocol.ListRequest{Filter: tasklog.Filter{Source: r.Filter.Source}, Limit: 1, AwaitSources: true}
	return r.retry(ctx, func() error {
		list, err := protocol.List.CallOnce(ctx, r.js.Conn(), request)
		if list.Note != "" {
			r.OnNote(list.Note)
		}
		return err
	})
}

// retry repeats an attempt for as long as it fails with a transient error. Unless the reader follows, it gives
// up after outageTimeout.
func (r *Reader) retry(ctx context.Context, attempt func() error) error {
	var delay backoff.Delay
	start := time.Now()
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		canSucceedLater := protocol.IsTransient(err) && !r.js.Conn().IsClosed()
		hasTimedOut := !r.Follow && time.Since(start) > outageTimeout
		if !canSucceedLater || hasTimedOut {
			return err
		}
		if err := delay.Wait(ctx); err != nil {
			return err
		}
	}
}
