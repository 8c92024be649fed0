package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

var (
	// ErrNoLeader means that a follower answered for a stream, and its answer may be stale.
	ErrNoLeader = errors.New("the stream has no leader")

	errNotPlaced = fmt.Errorf("no consumer was placed on that server: %w", ErrStalled)
)

// IsClustered reports whether a stream or a consumer lives in a cluster. A standalone server may send
// cluster information too, but without a name.
func IsClustered(cluster *jetstream.ClusterInfo) bool { return cluster != nil && cluster.Name != "" }

// CheckLeader returns [ErrNoLeader] if info describes a stream in a cluster that has no leader.
func CheckLeader(info *jetstream.StreamInfo) error {
	if IsClustered(info.Cluster) && info.Cluster.Leader == "" {
		return fmt.Errorf("%s: %w", info.Config.Name, ErrNoLeader)
	}
	return nil
}

// IsReachable reports whether a follower answers its leader, which contacts it every second. The Offline
// flag alone will not do, because a server that was killed is not marked offline for minutes.
func IsReachable(peer *jetstream.PeerInfo) bool {
	const maxSilence = 3 * time.Second
	// Active is the time since the follower last answered. It is also 0 if it never has.
	hasAnswered := peer.Active > 0 || peer.Current
	return !peer.Offline && hasAnswered && peer.Active < maxSilence
}

// IsCurrent reports whether a follower is reachable, and up to date with its leader.
func IsCurrent(peer *jetstream.PeerInfo) bool { return peer.Current && IsReachable(peer) }

// Scan calls visit with the sequence of each message, up to until, that one server of a cluster can read
// from its replica of a stream. The server verifies each message's checksum, but sends only its headers.
func Scan(ctx context.Context, js jetstream.JetStream, stream, server string, until uint64, visit func(seq uint64)) error {
	config := consumerConfig("", 1)
	config.HeadersOnly = true
	reader, err := readSequencesOn(ctx, js, stream, server, config)
	if err != nil {
		return err
	}
	defer reader.Close()
	var seq uint64
	for seq < until {
		seq, err = reader.Next()
		if errors.Is(err, ErrIdle) {
			return nil
		}
		if err != nil {
			return err
		}
		if seq <= until {
			visit(seq)
		}
	}
	return nil
}

// WatchServer returns a context that ends a few seconds after a server with a replica of a stream has
// stopped, however soon the server is back. Nothing else tells a client about a quick restart.
//
// It keeps a consumer on that server whose filter matches no message. The consumer's heartbeats end when
// the server forgets the pull request.
func WatchServer(ctx context.Context, js jetstream.JetStream, stream, server string) (context.Context, error) {
	reader, err := readSequencesOn(ctx, js, stream, server, consumerConfig("tasklog.nothing", 1))
	if err != nil {
		return nil, err
	}
	whileRunning, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		defer reader.Close()
		for {
			if _, err := reader.NextWithin(time.Hour); !errors.Is(err, ErrIdle) {
				return
			}
		}
	}()
	return whileRunning, nil
}

// readSequencesOn returns a reader of the sequences in one server's replica of a stream.
func readSequencesOn(ctx context.Context, js jetstream.JetStream, stream, server string, config jetstream.ConsumerConfig) (*Reader[uint64], error) {
	consumer, onServer, err := createConsumerOn(ctx, js, stream, config, func(placedOn string) bool { return placedOn == server })
	if err != nil {
		return nil, err
	}
	if !onServer {
		deleteConsumer(ctx, js, consumer.CachedInfo())
		return nil, errNotPlaced
	}
	return newReader(ctx, js, consumer, func(msg Message) uint64 { return msg.Seq })
}
