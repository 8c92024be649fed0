package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/backoff"
)

// maxPlacementAttempts is how many consumers are created in the hope that one lands on the right server.
// With three replicas, all of them miss it about once in a thousand times.
const maxPlacementAttempts = 17

// probeWait is how long [awaitRoute] waits for a reply before it asks again. A later reply still counts.
const probeWait = 100 * time.Millisecond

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
		if !IsClustered(cluster) || accept(cluster.Leader) {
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

// awaitRoute returns once a pull request can reach a consumer in a cluster.
//
// The reply that a consumer was created can overtake the news of its subscription on the way to the client's
// server. That server then drops the first pull, and the client library waits for two heartbeats before it notices.
// So this sends malformed pulls, which take no message, until the consumer refuses one.
func awaitRoute(ctx context.Context, js jetstream.JetStream, info *jetstream.ConsumerInfo) error {
	if !IsClustered(info.Cluster) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, IdleAfter)
	defer cancel()
	nc := js.Conn()
	replies, err := nc.SubscribeSync(nc.NewInbox())
	if err != nil {
		return err
	}
	defer replies.Unsubscribe() //nolint:errcheck // it fails only on a closed connection

	subject := APISubject(js, "CONSUMER.MSG.NEXT."+info.Stream+"."+info.Name)
	delay := backoff.Delay{Max: probeWait / 10}
	for {
		if err := nc.PublishRequest(subject, replies.Subject, []byte("{")); err != nil {
			return err
		}
		_, err := replies.NextMsg(probeWait)
		if !errors.Is(err, nats.ErrNoResponders) && !errors.Is(err, nats.ErrTimeout) {
			return err
		}
		if err := delay.Wait(ctx); err != nil {
			return err
		}
	}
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
