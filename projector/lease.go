package projector

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// lease holds the id of the active projector. It only saves wasted work, because it is the guard on the
// checkpoint that keeps two projectors from harming each other.
//
// The lease is never renewed, since that would write to an idle server. Standbys ping its holder instead.
const lease = control.Key[string]("lease")

const (
	pingEvery   = time.Second
	pingTimeout = 2 * time.Second
	// maxMissedPings is how many pings in a row must fail before a standby takes over.
	maxMissedPings = 2
)

var errLeaseLost = errors.New("another projector took over")

// pingMethod returns the method that the projector with an id answers while it is active, or about to be.
func pingMethod(id string) protocol.Method[struct{}, struct{}] {
	return protocol.Method[struct{}, struct{}]("tasklog.lease." + eventlog.Escape(id))
}

func handlePing(context.Context, struct{}) (struct{}, error) { return struct{}{}, nil }

// standBy waits until the lease has no holder, or one that does not answer, and returns its revision.
func (p *projector) standBy(ctx context.Context) (revision uint64, err error) {
	var lastRevision uint64
	missedPings := 0
	for {
		holder, revision, err := lease.Get(ctx, p.control)
		if err != nil || holder == "" {
			return revision, err
		}
		if revision != lastRevision {
			p.Logger.Info("projector stands by", "active", holder)
			lastRevision = revision
			missedPings = 0
		}

		err = p.ping(ctx, holder)
		if err == nil {
			missedPings = 0
		} else {
			missedPings++
		}
		holderIsGone := missedPings >= maxMissedPings || errors.Is(err, nats.ErrNoResponders)
		if holderIsGone {
			return revision, nil
		}
		if err := backoff.Sleep(ctx, pingEvery); err != nil {
			return 0, err
		}
	}
}

// ping returns nil if the projector with an id answers in time.
func (p *projector) ping(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	_, err := pingMethod(id).CallOnce(ctx, p.js.Conn(), struct{}{})
	return err
}

// watchLease returns once another projector holds the lease, the control stream is gone, the connection
// is closed or ctx ends. It ignores any other failure to read the lease.
func (p *projector) watchLease(ctx context.Context) error {
	for {
		if err := backoff.Sleep(ctx, stream.IdleAfter); err != nil {
			return err
		}
		holder, _, err := lease.Get(ctx, p.control)
		if errors.Is(err, jetstream.ErrStreamNotFound) || p.js.Conn().IsClosed() {
			return err
		}
		if err == nil && holder != p.id {
			return errLeaseLost
		}
	}
}
