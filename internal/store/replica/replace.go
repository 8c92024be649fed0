package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// A server drops its copy only when it stops being one of the stream's peers, and NATS refuses to remove
// a peer for which it has no substitute. So the stream gets one replica fewer, and then one more again.

// metadataWanted holds the stream's proper number of replicas while it has one fewer, so that the next
// monitor restores it if this one dies.
const metadataWanted = "tasklog.replicas"

// stepTimeout bounds each step of a replacement. The next check resumes a replacement that timed out.
const stepTimeout = time.Minute

// WantedReplicas returns how many replicas a stream has, or will have again once a replacement is over.
func WantedReplicas(config jetstream.StreamConfig) int {
	wanted, _ := strconv.Atoi(config.Metadata[metadataWanted]) // The key is absent except during a replacement.
	return max(wanted, config.Replicas)
}

// replace removes a server's copy of the stream, and has the cluster make a new one.
func (m *Monitor) replace(ctx context.Context, server string) error {
	err := m.repeat(ctx, func(info *jetstream.StreamInfo) (done bool, err error) { return m.evict(ctx, info, server) })
	if err != nil {
		return fmt.Errorf("remove the replica on %s: %w", server, err)
	}
	if err := m.restoreReplicas(ctx); err != nil {
		return err
	}
	m.logger.Info("the damaged replica was replaced", "server", server)
	return nil
}

// evict takes the next step towards a stream without a copy on a server, and reports whether that has been
// reached. The stream must have a leader.
func (m *Monitor) evict(ctx context.Context, info *jetstream.StreamInfo, server string) (done bool, err error) {
	current := currentServers(info)
	others := slices.DeleteFunc(slices.Clone(current), func(name string) bool { return name == server })
	isLeader := current[0] == server
	isFollower := slices.ContainsFunc(info.Cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return peer.Name == server })
	alreadyShrunk := WantedReplicas(info.Config) > info.Config.Replicas
	switch {
	case isLeader && len(others) > 0:
		return false, m.stepDown(ctx, others[0])
	case !isLeader && !isFollower:
		// The copy is gone. The eviction is done once the stream has the configured number of followers.
		return len(info.Cluster.Replicas) == info.Config.Replicas-1, nil
	case alreadyShrunk:
		return false, m.removePeer(ctx, server)
	case len(others) < info.Config.Replicas-1:
		return false, errors.New("the other replicas are not all up to date")
	}
	return false, m.shrink(ctx, info.Config, server)
}

// shrink gives the stream one replica fewer, and tries to make the copy on server the one that is dropped.
func (m *Monitor) shrink(ctx context.Context, config jetstream.StreamConfig, server string) error {
	metadata := map[string]string{metadataWanted: strconv.Itoa(config.Replicas)}
	maps.Copy(metadata, config.Metadata)
	config.Metadata = metadata
	config.Replicas--

	// Soon after the update, NATS drops a follower of its own choice. But it accepts the removal of a peer as
	// soon as it has the update, which is before it answers. So the removal is retried during the update.
	updated := make(chan error, 1)
	go func() { updated <- m.update(ctx, config) }()
	for {
		err := m.removePeer(ctx, server)
		updateAnswered := len(updated) > 0
		if err == nil || updateAnswered {
			return <-updated
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// restoreReplicas gives the stream its proper number of replicas again, if a replacement has left it with fewer.
func (m *Monitor) restoreReplicas(ctx context.Context) error {
	return m.repeat(ctx, func(info *jetstream.StreamInfo) (done bool, err error) {
		config := info.Config
		if config.Metadata[metadataWanted] == "" {
			return true, nil
		}
		config.Replicas = WantedReplicas(config)
		delete(config.Metadata, metadataWanted)
		return false, m.update(ctx, config)
	})
}

// repeat calls step with the stream's state, as its leader has it, until step is done. It retries after any
// error, for up to [stepTimeout].
func (m *Monitor) repeat(ctx context.Context, step func(*jetstream.StreamInfo) (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var delay backoff.Delay
	for {
		info, err := m.handle.Info(ctx)
		done := false
		if err == nil && currentServers(info) != nil {
			done, err = step(info)
		}
		if done {
			return nil
		}
		if waitErr := delay.Wait(ctx); waitErr != nil {
			return errors.Join(waitErr, err)
		}
	}
}

func (m *Monitor) update(ctx context.Context, config jetstream.StreamConfig) error {
	ctx, cancel := context.WithTimeout(ctx, stream.IdleAfter)
	defer cancel()
	_, err := m.handle.JS.UpdateStream(ctx, config)
	return err
}

// stepDown asks the stream's leader to hand over to successor.
func (m *Monitor) stepDown(ctx context.Context, successor string) error {
	return m.request(ctx, "STREAM.LEADER.STEPDOWN", codec.MustMarshal(map[string]map[string]string{"placement": {"preferred": successor}}))
}

func (m *Monitor) removePeer(ctx context.Context, server string) error {
	return m.request(ctx, "STREAM.PEER.REMOVE", codec.MustMarshal(map[string]string{"peer": server}))
}

// request calls a method of JetStream's API that the client library lacks.
func (m *Monitor) request(ctx context.Context, method string, body []byte) error {
	js := m.handle.JS
	ctx, cancel := context.WithTimeout(ctx, stream.IdleAfter)
	defer cancel()
	msg, err := js.Conn().RequestWithContext(ctx, stream.APISubject(js, method+"."+m.handle.Name), body)
	if err != nil {
		return err
	}
	var reply struct {
		Error *jetstream.APIError `json:"error"`
	}
	if err := codec.Unmarshal(msg.Data, &reply); err != nil {
		return err
	}
	if reply.Error != nil {
		return reply.Error
	}
	return nil
}
