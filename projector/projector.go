package projector

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Config holds the settings of a projector. The zero Config is ready to use.
type Config struct {
	// Replicas is the number of replicas with which the log is created, if it is missing. Views get
	// as many as the log has.
	Replicas int
	// LostAfter is how long a live recorder may be silent before its run is lost. The default is
	// 30 seconds; recorders send a heartbeat every 5.
	LostAfter time.Duration
	// Logger receives messages about failovers, rebuilds and errors that are retried.
	Logger *slog.Logger
}

// projector is the state that lasts for a whole call of [Run].
type projector struct {
	Config
	id      string
	js      jetstream.JetStream
	log     eventlog.Log
	control control.Store
	// streamsReady is true once the streams have been set up. From then on, a server that seems unfit
	// is only starting or stopping.
	streamsReady bool
}

// Run creates the log's streams if they are missing, then projects or stands by until ctx ends.
// It also tells recorders where their runs stand, so nothing can be recorded without it.
//
// Run retries through any outage. It returns nil when ctx ends. It returns an error only if the
// connection is closed, or if the server is too old, lacks JetStream, or has a log of a later format.
func Run(ctx context.Context, js jetstream.JetStream, config Config) error {
	config.LostAfter = cmp.Or(config.LostAfter, 30*time.Second)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	p := &projector{
		Config:  config,
		id:      strings.ToLower(rand.Text()[:10]),
		js:      js,
		log:     eventlog.Open(js),
		control: control.Open(js),
	}

	stop, err := servePositions(ctx, p.log)
	if err != nil {
		return err
	}
	defer stop()
	var delay backoff.Delay
	for {
		err := p.runOnce(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case js.Conn().IsClosed():
			return fmt.Errorf("project: %w", nats.ErrConnectionClosed)
		case p.isFatal(err):
			return err
		}
		p.Logger.Warn("projector restarts after an error", "cause", err)
		_ = delay.Wait(ctx) // If ctx has ended, the next round returns.
	}
}

// isFatal reports whether err means that this projector can never work with the server.
func (p *projector) isFatal(err error) bool {
	unfitFromStart := errors.Is(err, stream.ErrUnsupportedServer) && !p.streamsReady
	return unfitFromStart || errors.Is(err, eventlog.ErrNewerFormat)
}

// runOnce stands by until it can take the lease, and is then active until it loses the lease or fails.
func (p *projector) runOnce(ctx context.Context) error {
	replicas, err := p.ensureStreams(ctx)
	if err != nil {
		return err
	}
	leaseRevision, err := p.standBy(ctx)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a := newActive(p, replicas)
	// The projector answers pings before it takes the lease, so that no standby finds a silent holder.
	stop, err := protocol.Serve(ctx, p.js.Conn(), "tasklog-projector",
		protocol.Projector.Handle(a.handleState),
		protocol.Rebuild.Handle(a.handleRebuild),
		pingMethod(p.id).Handle(handlePing),
	)
	if err != nil {
		return err
	}
	defer stop()
	if _, err := lease.Swap(ctx, p.control, p.id, leaseRevision); err != nil {
		return err
	}
	p.Logger.Info("projector is active", "id", p.id)
	go func() { cancel(p.watchLease(ctx)) }()
	return a.run(ctx)
}

// ensureStreams creates the log and the control stream if they are missing, and returns how many
// replicas the log has.
func (p *projector) ensureStreams(ctx context.Context) (replicas int, err error) {
	if err := stream.CheckServer(ctx, p.js); err != nil {
		return 0, err
	}
	replicas, err = p.log.Ensure(ctx, p.Replicas)
	if err != nil {
		return 0, err
	}
	if err := p.control.Ensure(ctx, replicas); err != nil {
		return 0, err
	}
	if !p.streamsReady && replicas < p.Replicas {
		p.Logger.Warn("the log exists already, and keeps its number of replicas", "has", replicas, "asked", p.Replicas)
	}
	p.streamsReady = true
	return replicas, nil
}
