package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// In a cluster, a consumer reads the copy of the server that it happens to be placed on, and passes in
// silence over whatever that copy has lost. A client cannot choose the server, but it can draw again.

// maxDraws makes it unlikely, at one in a thousand with three replicas, that a server is never drawn.
const maxDraws = 17

// errNotDrawn means that no consumer was placed on the server that was wanted.
var errNotDrawn = fmt.Errorf("no consumer was placed on that server: %w", ErrStalled)

func consumerConfig(filter string, from uint64) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		FilterSubject: filter,
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:   max(from, 1),
		AckPolicy:     jetstream.AckNonePolicy,
		Replicas:      1,
		MemoryStorage: true,
		// A stream allows 1,000 consumers, so those of killed clients must not linger.
		InactiveThreshold: 3 * IdleAfter,
	}
}

// drawConsumer creates consumers until one is on a server that it may use. In the end it returns the
// last one, and reports whether that is such a one.
func drawConsumer(ctx context.Context, js jetstream.JetStream, stream string, config jetstream.ConsumerConfig,
	mayUse func(server string) bool,
) (_ jetstream.Consumer, usable bool, _ error) {
	for draws := 1; ; draws++ {
		create, cancel := context.WithTimeout(ctx, IdleAfter)
		consumer, err := js.CreateConsumer(create, stream, config)
		cancel()
		if err != nil {
			return nil, false, fmt.Errorf("read %s: %w", stream, Explain(err))
		}
		info := consumer.CachedInfo()
		usable = info.Cluster == nil || info.Cluster.Name == "" || mayUse(info.Cluster.Leader)
		if usable || draws == maxDraws {
			return consumer, usable, nil
		}
		deleteConsumer(ctx, js, info)
	}
}

func deleteConsumer(ctx context.Context, js jetstream.JetStream, info *jetstream.ConsumerInfo) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = js.DeleteConsumer(ctx, info.Stream, info.Name) // failing that, it expires
}

// preferLeader accepts the stream's leader, whose copy is the one that gets and guards go by. While a
// server is away it accepts any that is up to date, because a draw that lands on that server takes seconds.
func preferLeader(ctx context.Context, js jetstream.JetStream, stream string) func(server string) bool {
	var cluster *jetstream.ClusterInfo
	return func(server string) bool {
		if cluster == nil {
			info, err := (&Handle{JS: js, Name: stream}).Info(ctx)
			if err != nil || info.Cluster == nil || info.Cluster.Leader == "" {
				return true
			}
			cluster = info.Cluster
		}
		away := func(peer *jetstream.PeerInfo) bool { return !IsReachable(peer) }
		isDrawnAndUp := func(peer *jetstream.PeerInfo) bool { return peer.Name == server && IsCurrent(peer) }
		return server == cluster.Leader || slices.ContainsFunc(cluster.Replicas, away) && slices.ContainsFunc(cluster.Replicas, isDrawnAndUp)
	}
}

// IsReachable reports whether a follower answers its leader, which asks every second. A server that was
// killed is not marked offline for minutes.
func IsReachable(peer *jetstream.PeerInfo) bool {
	const silence = 3 * time.Second
	return !peer.Offline && peer.Active < silence && (peer.Active > 0 || peer.Current)
}

// IsCurrent reports whether a follower is in touch with its leader, and up to date with it.
func IsCurrent(peer *jetstream.PeerInfo) bool { return peer.Current && IsReachable(peer) }

// Scan calls visit with the sequence of each message, up to until, that one server of a cluster can read
// of its copy of a stream. The server checks each message's checksum, and sends only its headers.
func Scan(ctx context.Context, js jetstream.JetStream, stream, server string, until uint64, visit func(seq uint64)) error {
	config := consumerConfig("", 1)
	config.HeadersOnly = true
	reader, err := readOn(ctx, js, stream, server, config)
	if err != nil {
		return err
	}
	defer reader.Close()
	for seq := uint64(0); seq < until; {
		seq, err = reader.Next()
		switch {
		case errors.Is(err, ErrIdle):
			return nil
		case err != nil:
			return err
		case seq <= until:
			visit(seq)
		}
	}
	return nil
}

// WatchServer returns a context that ends a few seconds after a server with a copy of a stream has stopped,
// however soon it is back. Nothing else tells a client of a quick restart. It holds a consumer on that
// server which never gets a message, and whose heartbeats end when the server forgets its request.
func WatchServer(ctx context.Context, js jetstream.JetStream, stream, server string) (context.Context, error) {
	reader, err := readOn(ctx, js, stream, server, consumerConfig("tasklog.nothing", 1))
	if err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		defer reader.Close()
		for err := ErrIdle; errors.Is(err, ErrIdle); {
			_, err = reader.NextWithin(time.Hour)
		}
	}()
	return running, nil
}

// readOn delivers the sequences of messages from one server's copy of a stream.
func readOn(ctx context.Context, js jetstream.JetStream, stream, server string, config jetstream.ConsumerConfig) (*Reader[uint64], error) {
	consumer, usable, err := drawConsumer(ctx, js, stream, config, func(drawn string) bool { return drawn == server })
	if err != nil {
		return nil, err
	}
	if !usable {
		deleteConsumer(ctx, js, consumer.CachedInfo())
		return nil, errNotDrawn
	}
	return newReader(ctx, js, consumer, func(msg Message) uint64 { return msg.Seq })
}
