// Package notice gives each settled ending to a name once.
//
// A name's position among the endings is one value in JetStream, changed only by compare-and-swap.
// Endings are keyed by log sequence, so the position means the same after a rebuild.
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

// MaxName is the most bytes in a name.
const MaxName = 200

// lease is how long a notice stays with a handler that has gone silent.
const lease = 10 * time.Second

// Config says which notices to read.
type Config struct {
	Name   string
	Filter tasklog.Filter
	// Since is where a new name starts. If it is zero, that is now.
	Since time.Time
	// Limit is the most notices to take, if it is above 0.
	Limit int
	// Follow waits for more notices, through any outage, until the context ends.
	Follow bool
}

// Reader takes the notices of one name. Any number of readers may share a name.
type Reader struct {
	Config
	js    jetstream.JetStream
	log   eventlog.Log
	store control.Store
	lease time.Duration
}

// NewReader returns a reader. It makes no request.
func NewReader(js jetstream.JetStream, config Config) *Reader {
	return &Reader{config, js, eventlog.Open(js), control.Open(js), lease}
}

// Take marks each notice as given and then gives it, so none is ever given twice. If give fails,
// that notice is put back.
func (r *Reader) Take(ctx context.Context, give func(*Notice) error) error {
	return r.each(ctx, func(from position, n *Notice) (position, error) {
		ctx, cancel := outlast(ctx)
		defer cancel()
		to, err := r.move(ctx, from, n.key, time.Time{})
		if err != nil {
			return to, err
		}
		if err := give(n); err != nil {
			if _, lost := r.move(ctx, to, from.After, time.Time{}); lost != nil {
				return to, fmt.Errorf("%w; the notice of task %s could not be put back", err, n.TaskID)
			}
			return to, err
		}
		return to, nil
	})
}

// Handle gives each notice to handle and then marks it as given, so none is ever lost. Meanwhile a
// lease keeps the name's other readers waiting. If handle fails, Handle returns and the notice stays
// the next one, as it does if this process dies.
func (r *Reader) Handle(ctx context.Context, handle func(context.Context, *Notice) error) error {
	if err := r.outwaitLease(ctx); err != nil {
		return err
	}
	return r.each(ctx, func(p position, n *Notice) (_ position, err error) {
		writing, cancel := outlast(ctx)
		defer cancel()
		if p, err = r.move(writing, p, p.After, time.Now().Add(r.lease)); err != nil {
			return p, err
		}
		handled := make(chan error, 1)
		go func() { handled <- handle(ctx, n) }()
		for {
			select {
			case failure := <-handled:
				if failure != nil {
					_, _ = r.move(writing, p, p.After, time.Time{}) // failing that, the lease runs out
					return p, failure
				}
				return r.move(writing, p, n.key, time.Time{})
			case <-time.After(r.lease / 3):
				if p, err = r.move(writing, p, p.After, time.Now().Add(r.lease)); err != nil {
					<-handled
					return p, err
				}
			}
		}
	})
}

// outwaitLease returns once the name's lease has run out, or its holder has shown that it is alive.
// So a handler that is started again after a crash does not find the name taken and give up.
func (r *Reader) outwaitLease(ctx context.Context) error {
	var delay backoff.Delay
	first, err := r.load(ctx)
	for p := first; err == nil && p.revision == first.revision && time.Now().Before(p.LeasedUntil); {
		if err = delay.Wait(ctx); err == nil {
			p, err = r.load(ctx)
		}
	}
	if errors.Is(err, errOvertaken) {
		return nil // the position has moved, and the caller loads it again
	}
	return err
}

// outlast returns a context that ends a little after ctx, so that an interrupt lets a write finish.
func outlast(ctx context.Context) (context.Context, context.CancelFunc) {
	const grace = 10 * time.Second
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), context.Canceled) {
			time.Sleep(grace)
		}
		cancel()
	})
	return longer, func() { stop(); cancel() }
}

// delivery gives the notice that follows a position, and returns the next position.
type delivery func(position, *Notice) (position, error)

// each delivers the notices after the name's position.
func (r *Reader) each(ctx context.Context, deliver delivery) error {
	var delay backoff.Delay
	given := 0
	// round delivers one page, and reports whether another round is called for.
	round := func() (again bool, err error) {
		p, err := r.load(ctx)
		if err != nil {
			return false, err
		}
		if time.Now().Before(p.LeasedUntil) {
			if !r.Follow {
				return false, nil
			}
			return true, delay.Wait(ctx)
		}
		page, err := r.endings(ctx, p.After)
		if err == nil && len(page.Endings) > 0 {
			err = r.rewind(ctx, p) // the log may have changed during the wait
		}
		if err != nil {
			return false, err
		}
		for i := range page.Endings {
			if p, err = deliver(p, newNotice(&page.Endings[i])); err != nil {
				return false, err
			}
			given++
			if given == r.Limit {
				return false, nil
			}
			if ctx.Err() != nil {
				return false, context.Cause(ctx)
			}
		}
		return r.Follow || page.More, nil
	}
	for {
		again, err := round()
		if errors.Is(err, errOvertaken) {
			continue
		}
		if err != nil || !again {
			return err
		}
	}
}

// endings returns the next endings. A page that has none left, because its tasks were pruned
// meanwhile, is stepped over.
func (r *Reader) endings(ctx context.Context, after tasklog.EndingKey) (page tasklog.EndingList, err error) {
	request := protocol.EndingsRequest{Filter: r.Filter, After: after, Wait: r.Follow}
	for {
		err = r.retry(ctx, func() (err error) {
			page, err = protocol.Endings.CallOnce(ctx, r.js.Conn(), request)
			return err
		})
		if err != nil || !page.More || len(page.Endings) > 0 {
			return page, err
		}
		request.After = page.Next
	}
}
