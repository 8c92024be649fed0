package stream

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// maxPlacementAttempts is how many consumers are created in the hope that one lands on the right server.
// With three replicas, all of them miss it about once in a thousand times.
const maxPlacementAttempts = 17

// consumerConfig returns the settings of an ephemeral consumer that starts at sequence from.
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

// createConsumerOn creates a consumer, if possible on a server that accept approves of, and reports whether
// it is on one. Outside a cluster, it always is.
//
// In a cluster, a consumer reads the replica of the server that it is placed on, and silently skips whatever
// that replica has lost. A client cannot choose the server, but it can delete the consumer and try again.
func createConsumerOn(ctx context.Context, js jetstream.JetStream, stream string, config jetstream.ConsumerConfig,
	accept func(server string) bool,
) (consumer jetstream.Consumer, accepted bool, err error) {
	for attempt := 1; attempt <= maxPlacementAttempts; attempt++ {
		if consumer != nil {
			deleteConsumer(ctx, js, consumer.CachedInfo())
		}
		consumer, err = createConsumer(ctx, js, stream, config)
		if err != nil {
			return nil, false, err
		}
		cluster := consumer.CachedInfo().Cluster
		if !isClustered(cluster) || accept(cluster.Leader) {
			return consumer, true, nil
		}
	}
	return consumer, false, nil
}

func createConsumer(ctx context.Context, js jetstream.JetStream, stream string, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, IdleAfter)
	defer cancel()
	consumer, err := js.CreateConsumer(ctx, stream, config)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", stream, Explain(err))
	}
	return consumer, nil
}

// deleteConsumer tries to delete a consumer, even if ctx has ended.
func deleteConsumer(ctx context.Context, js jetstream.JetStream, info *jetstream.ConsumerInfo) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = js.DeleteConsumer(ctx, info.Stream, info.Name) // failing that, it expires
}

// preferLeader returns a test for [createConsumerOn] that accepts the stream's leader, whose replica is
// the one that gets and guards go by.
//
// While some server is unreachable, the test also accepts any follower that is up to date, because each
// attempt that lands on the unreachable server takes seconds. If the leader is unknown, it accepts any server.
func preferLeader(ctx context.Context, js jetstream.JetStream, stream string) func(server string) bool {
	// The cluster is looked up on first use, so a standalone server is never asked.
	var cluster *jetstream.ClusterInfo
	return func(server string) bool {
		if cluster == nil {
			handle := Handle{JS: js, Name: stream}
			info, err := handle.Info(ctx)
			if err != nil || info.Cluster == nil || info.Cluster.Leader == "" {
				return true
			}
			cluster = info.Cluster
		}
		if server == cluster.Leader {
			return true
		}
		someUnreachable := slices.ContainsFunc(cluster.Replicas, func(peer *jetstream.PeerInfo) bool {
			return !IsReachable(peer)
		})
		serverIsCurrent := slices.ContainsFunc(cluster.Replicas, func(peer *jetstream.PeerInfo) bool {
			return peer.Name == server && IsCurrent(peer)
		})
		return someUnreachable && serverIsCurrent
	}
}
