package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// A server drops its copy only when it stops being one of the stream's peers, and NATS refuses to remove
// a peer for which it has no substitute. So the stream gets one replica fewer, and then one more again.

// metadataWanted holds the stream's proper number of replicas while it has one fewer, so that the next
// keeper restores it if this one dies.
const metadataWanted = "tasklog.replicas"

// stepTimeout bounds each step of a replacement. The next check goes on from wherever it stopped.
const stepTimeout = time.Minute

// Wanted returns how many replicas a stream has, or will have again once a replacement is over.
func Wanted(config jetstream.StreamConfig) int {
	wanted, _ := strconv.Atoi(config.Metadata[metadataWanted]) // it is absent nearly always
	return max(wanted, config.Replicas)
}

func (k *Monitor) replace(ctx context.Context, server string) error {
	err := k.repeat(ctx, func(info *jetstream.StreamInfo) (done bool, err error) { return k.evict(ctx, info, server) })
	if err != nil {
		return fmt.Errorf("remove the replica on %s: %w", server, err)
	}
	if err := k.regrow(ctx); err != nil {
		return err
	}
	k.logger.Info("the damaged replica was replaced", "server", server)
	return nil
}

// evict takes the next step towards a stream without a copy on a server.
func (k *Monitor) evict(ctx context.Context, info *jetstream.StreamInfo, server string) (done bool, err error) {
	up := serversUp(info)
	others := slices.DeleteFunc(slices.Clone(up), func(name string) bool { return name == server })
	isPeer := slices.ContainsFunc(info.Cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return peer.Name == server })
	shrunk := Wanted(info.Config) > info.Config.Replicas
	switch {
	case up[0] == server && len(others) > 0:
		return false, k.stepDown(ctx, others[0])
	case up[0] != server && !isPeer:
		return len(info.Cluster.Replicas) == info.Config.Replicas-1, nil
	case shrunk:
		return false, k.removePeer(ctx, server)
	case len(others) < info.Config.Replicas-1:
		return false, errors.New("the other replicas are not all up to date")
	}

	config := info.Config
	config.Metadata = map[string]string{metadataWanted: strconv.Itoa(config.Replicas)}
	maps.Copy(config.Metadata, info.Config.Metadata)
	config.Replicas--
	// Left to itself, the server soon drops a follower of its own choice. It takes ours as soon as it has
	// the update, which is before it answers that.
	updated := make(chan error, 1)
	go func() { updated <- k.update(ctx, config) }()
	for k.removePeer(ctx, server) != nil && len(updated) == 0 {
		time.Sleep(2 * time.Millisecond)
	}
	return false, <-updated
}

// regrow gives the stream its proper number of replicas again, if a replacement has left it with fewer.
func (k *Monitor) regrow(ctx context.Context) error {
	return k.repeat(ctx, func(info *jetstream.StreamInfo) (done bool, err error) {
		config := info.Config
		if config.Metadata[metadataWanted] == "" {
			return true, nil
		}
		config.Replicas = Wanted(config)
		delete(config.Metadata, metadataWanted)
		return false, k.update(ctx, config)
	})
}

// repeat calls step with the stream's state, as its leader has it, until step is done.
func (k *Monitor) repeat(ctx context.Context, step func(*jetstream.StreamInfo) (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var delay backoff.Delay
	for {
		info, err := k.handle.Info(ctx)
		done := false
		if err == nil && serversUp(info) != nil {
			done, err = step(info)
		}
		if done {
			return nil
		}
		if timeout := delay.Wait(ctx); timeout != nil {
			return errors.Join(timeout, err)
		}
	}
}

func (k *Monitor) update(ctx context.Context, config jetstream.StreamConfig) error {
	ctx, cancel := context.WithTimeout(ctx, stream.IdleAfter)
	defer cancel()
	_, err := k.handle.JS.UpdateStream(ctx, config)
	return err
}

func (k *Monitor) stepDown(ctx context.Context, successor string) error {
	return k.request(ctx, "STREAM.LEADER.STEPDOWN", codec.MustMarshal(map[string]map[string]string{"placement": {"preferred": successor}}))
}

func (k *Monitor) removePeer(ctx context.Context, server string) error {
	return k.request(ctx, "STREAM.PEER.REMOVE", codec.MustMarshal(map[string]string{"peer": server}))
}

// request calls a method of JetStream's API that the client library lacks.
func (k *Monitor) request(ctx context.Context, method string, body []byte) error {
	js := k.handle.JS
	prefix := jetstream.DefaultAPIPrefix
	if options := js.Options(); options.Domain != "" {
		prefix = "$JS." + options.Domain + ".API."
	} else if options.APIPrefix != "" {
		prefix = strings.TrimSuffix(options.APIPrefix, ".") + "."
	}
	ctx, cancel := context.WithTimeout(ctx, stream.IdleAfter)
	defer cancel()
	msg, err := js.Conn().RequestWithContext(ctx, prefix+method+"."+k.handle.Name, body)
	if err != nil {
		return err
	}
	var reply struct {
		Error *jetstream.APIError `json:"error"`
	}
	if err := codec.Unmarshal(msg.Data, &reply); err != nil || reply.Error == nil {
		return err
	}
	return reply.Error
}
