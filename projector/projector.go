// Package projector keeps a log's views up to date.
//
// Any number of projectors may run on one log. One is active and the others stand by. Each event
// takes effect once, whatever is killed or paused: views, fold state and checkpoint are committed
// in one atomic batch that fails if anyone else has written since.
package projector

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Config is the settings of a projector. The zero Config is ready to use.
type Config struct {
	// Replicas is used if the log has to be created. Views get as many as the log has.
	Replicas int
	// LostAfter is how long a live recorder may be silent before its run is lost. The default is
	// 30 seconds; recorders send a heartbeat every 5.
	LostAfter time.Duration
	// Logger is told of failovers, rebuilds and errors that are retried.
	Logger *slog.Logger
}

// lease names the active projector. It only saves wasted work: safety comes from the checkpoint.
// So it is never renewed, which would be a write on an idle log. Standbys ask the holder instead.
const lease = control.Key[string]("lease")

// ping is answered by one projector, while it is active or about to be.
func ping(id string) protocol.Method[struct{}, struct{}] {
	return protocol.Method[struct{}, struct{}]("tasklog.lease." + eventlog.Escape(id))
}

const (
	pingEvery   = time.Second
	pingTimeout = 2 * time.Second
	// missedPings is how many pings in a row must time out before a standby takes over.
	missedPings = 2
)

var errDeposed = errors.New("another projector took over")

type projector struct {
	Config
	id      string
	js      jetstream.JetStream
	log     eventlog.Log
	control control.Store
	// settled is true once the streams have been set up. From then on, a server that seems unfit is
	// one that is starting or stopping.
	settled bool
}

// Run creates the log's streams if they are missing, then projects or stands by until ctx ends.
// It also tells recorders where their runs stand, so nothing can be recorded without it.
//
// It rides out any outage. It returns nil when ctx ends, and an error only if the connection is
// closed or the server can never do: it is too old, lacks JetStream, or has a log of a later format.
func Run(ctx context.Context, js jetstream.JetStream, config Config) error {
	config.LostAfter = cmp.Or(config.LostAfter, 30*time.Second)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	p := &projector{Config: config, id: strings.ToLower(rand.Text()[:10]), js: js, log: eventlog.Open(js), control: control.Open(js)}

	stop, err := servePositions(ctx, p.log)
	if err != nil {
		return err
	}
	defer stop()
	var delay backoff.Delay
	for {
		err := p.serve(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case js.Conn().IsClosed():
			return fmt.Errorf("project: %w", nats.ErrConnectionClosed)
		case errors.Is(err, eventlog.ErrNewerFormat), errors.Is(err, stream.ErrUnfit) && !p.settled:
			return err
		}
		p.Logger.Warn("projector starts again", "cause", err)
		_ = delay.Wait(ctx) // the next round sees the end of ctx
	}
}

// serve is one round of standing by and then being active.
func (p *projector) serve(ctx context.Context) error {
	if err := stream.CheckServer(ctx, p.js); err != nil {
		return err
	}
	replicas, err := p.log.Ensure(ctx, p.Replicas)
	if err != nil {
		return err
	}
	if err := p.control.Ensure(ctx, replicas); err != nil {
		return err
	}
	if !p.settled && replicas < p.Replicas {
		p.Logger.Warn("the log exists already, and keeps its number of replicas", "has", replicas, "asked", p.Replicas)
	}
	p.settled = true
	revision, err := p.standBy(ctx)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	host, _ := os.Hostname() // only for show
	a := &active{projector: p, replicas: replicas, jobs: make(chan *tasklog.RebuildState, 1)}
	a.state = tasklog.ProjectorState{ID: p.id, Host: host, PID: os.Getpid()}
	// It answers before it takes the lease, so that no other standby finds a holder who is silent.
	stop, err := protocol.Serve(ctx, p.js.Conn(), "tasklog-projector", protocol.Projector.Handle(a.report), protocol.Rebuild.Handle(a.request),
		ping(p.id).Handle(func(context.Context, struct{}) (struct{}, error) { return struct{}{}, nil }))
	if err != nil {
		return err
	}
	defer stop()
	if _, err := lease.Swap(ctx, p.control, p.id, revision); err != nil {
		return err
	}
	p.Logger.Info("projector is active", "id", p.id)
	go func() { cancel(p.holdLease(ctx)) }()
	return a.run(ctx)
}

// standBy returns the revision of the lease once its holder does not answer.
func (p *projector) standBy(ctx context.Context) (uint64, error) {
	var pinged uint64
	for missed := 0; ; {
		holder, revision, err := lease.Get(ctx, p.control)
		if err != nil || holder == "" {
			return revision, err
		}
		if revision != pinged {
			p.Logger.Info("projector stands by", "active", holder)
			pinged, missed = revision, 0
		}
		attempt, cancel := context.WithTimeout(ctx, pingTimeout)
		_, err = ping(holder).CallOnce(attempt, p.js.Conn(), struct{}{})
		cancel()
		if missed++; err == nil {
			missed = 0
		}
		if missed >= missedPings || errors.Is(err, nats.ErrNoResponders) {
			return revision, nil
		}
		if err := sleep(ctx, pingEvery); err != nil {
			return 0, err
		}
	}
}

// holdLease returns once the lease is another's, or the stream that holds it is gone.
func (p *projector) holdLease(ctx context.Context) error {
	for {
		if err := sleep(ctx, stream.IdleAfter); err != nil {
			return err
		}
		switch holder, _, err := lease.Get(ctx, p.control); {
		case errors.Is(err, jetstream.ErrStreamNotFound), p.js.Conn().IsClosed():
			return err
		case err == nil && holder != p.id:
			return errDeposed
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
