// Package replica finds a server of a cluster whose copy of a stream has lost messages, and has it copy
// the stream again.
//
// NATS does neither. Such a copy counts as current, and if its server comes to lead, reads miss the messages
// and followers that catch up from it drop theirs. So a [Keeper] reads every copy from time to time. It
// replaces one only if that lacks messages which most copies have, so a copy that is merely behind, or that
// is the last to hold something, is never the one to go.
package replica

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// lookEvery is how often a keeper looks for a new leader, or a server that is back.
	lookEvery = 2 * time.Second
	// Otherwise it waits restFactor times as long as its last check took, within bounds.
	restFactor       = 200
	minRest, maxRest = 30 * time.Second, 24 * time.Hour
)

// Monitor looks after the copies of one stream. Only one may run on a stream at a time.
// It is safe for concurrent use.
type Monitor struct {
	handle *stream.Handle
	logger *slog.Logger
	// checking is held during a check.
	checking sync.Mutex
	findings atomic.Uint64
}

// NewKeeper returns a keeper. It makes no request.
func NewKeeper(js jetstream.JetStream, name string, logger *slog.Logger) *Monitor {
	return &Monitor{handle: &stream.Handle{JS: js, Name: name}, logger: logger.With("stream", name)}
}

// Findings counts the times that a damaged copy was found. What was read between two different counts
// may have come from such a copy.
func (k *Monitor) Findings() uint64 { return k.findings.Load() }

// Run checks the copies until ctx ends: at once, whenever the leader has changed or a server has
// restarted, and now and then.
func (k *Monitor) Run(ctx context.Context) {
	// watches holds, by server, a context that ends when the server stops.
	watches := map[string]context.Context{}
	var leader string
	var due time.Time
	for tick := time.Tick(lookEvery); ctx.Err() == nil; {
		var servers []string
		if info, err := k.handle.Info(ctx); err == nil {
			servers = serversInTouch(info)
		}
		for _, server := range servers {
			if watch := watches[server]; watch == nil || watch.Err() != nil {
				watches[server], _ = stream.WatchServer(ctx, k.handle.JS, k.handle.Name, server) // the next look tries again
				due = time.Time{}
			}
		}
		if servers != nil && (servers[0] != leader || time.Now().After(due)) {
			leader = servers[0]
			due = k.checkAndSchedule(ctx, len(servers))
		}
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

// checkAndSchedule checks the copies, of which a number should be there, and returns when to do so next.
func (k *Monitor) checkAndSchedule(ctx context.Context, copies int) time.Time {
	began := time.Now()
	compared, err := k.check(ctx)
	if err != nil && ctx.Err() == nil {
		k.logger.Warn("the replicas were not checked", "cause", err)
	}
	took := time.Since(began)
	if compared < copies { // one was missed, perhaps because it was catching up
		return time.Now().Add(min(took, minRest))
	}
	return time.Now().Add(min(max(restFactor*took, minRest), maxRest))
}

// serversUp returns the leader, and then the followers that are up to date. It is nil without a leader.
func serversUp(info *jetstream.StreamInfo) []string { return serversWhere(info, stream.IsCurrent) }

// serversInTouch is like serversUp, but takes in the followers that are behind.
func serversInTouch(info *jetstream.StreamInfo) []string {
	return serversWhere(info, stream.IsReachable)
}

func serversWhere(info *jetstream.StreamInfo, holds func(*jetstream.PeerInfo) bool) []string {
	if info.Cluster == nil || info.Cluster.Leader == "" {
		return nil
	}
	var followers []string
	for _, peer := range info.Cluster.Replicas {
		if holds(peer) {
			followers = append(followers, peer.Name)
		}
	}
	slices.Sort(followers)
	return append([]string{info.Cluster.Leader}, followers...)
}

// Check compares the copies that are up, takes the lead from a damaged one, and replaces that if all are up.
// It also finishes a replacement that was interrupted.
func (k *Monitor) Check(ctx context.Context) error {
	_, err := k.check(ctx)
	return err
}

// check returns how many copies it has compared.
func (k *Monitor) check(ctx context.Context) (compared int, err error) {
	k.checking.Lock()
	defer k.checking.Unlock()
	info, err := k.handle.Info(ctx)
	// While the stream is being written, a healthy follower is often a message behind for a moment.
	for tries := 0; err == nil && tries < 10 && len(serversUp(info)) < len(serversInTouch(info)); tries++ {
		time.Sleep(50 * time.Millisecond)
		info, err = k.handle.Info(ctx)
	}
	if err != nil {
		return 0, err
	}
	servers := serversUp(info)
	if servers == nil {
		return 0, stream.ErrNoLeader
	}
	found, err := k.findDamaged(ctx, servers, info.State.LastSeq)
	if err != nil {
		return 0, err
	}
	if found.server != "" {
		k.findings.Add(1)
		k.logger.Error("a replica has lost messages that the others have", "server", found.server, "messages", found.lacks.Count())
	}
	switch allUp := len(servers) == info.Config.Replicas; {
	case found.server != "" && allUp && len(servers) >= 3:
		return 0, k.replace(ctx, found.server) // the new copy has yet to be read
	case found.server == servers[0]:
		return 0, k.stepDown(ctx, servers[1])
	}
	return len(servers), k.regrow(ctx)
}

// damage is a copy that lacks messages.
type damage struct {
	server string
	lacks  stored.Spans
}

// findDamaged compares twice, because a message may be purged or overwritten between the reading of one
// copy and the next. Only one that the same copy lacks both times, while the others have it, is lost.
func (k *Monitor) findDamaged(ctx context.Context, servers []string, until uint64) (damage, error) {
	if len(servers) < 2 {
		return damage{}, nil
	}
	first, err := k.compare(ctx, servers, until)
	if err != nil || len(first) == 0 {
		return damage{}, err
	}
	select {
	case <-ctx.Done():
		return damage{}, context.Cause(ctx)
	case <-time.After(time.Second): // for a follower to apply what its leader has
	}
	second, err := k.compare(ctx, servers, until)
	for _, server := range servers {
		if lacks := first[server].Intersect(second[server]); lacks != nil {
			return damage{server, lacks}, err
		}
	}
	return damage{}, err
}

// compare returns, by server, the sequences that its copy lacks and all others have.
func (k *Monitor) compare(ctx context.Context, servers []string, until uint64) (map[string]stored.Spans, error) {
	held := make([]stored.Spans, len(servers))
	for i, server := range servers {
		err := stream.Scan(ctx, k.handle.JS, k.handle.Name, server, until, func(seq uint64) { held[i] = held[i].With(seq, seq) })
		if err != nil {
			return nil, fmt.Errorf("read the copy on %s: %w", server, err)
		}
	}
	lacking := map[string]stored.Spans{}
	for i, server := range servers {
		lacks := stored.Spans{{From: 1, To: until}}.Without(held[i])
		for j := range servers {
			if j != i {
				lacks = lacks.Intersect(held[j])
			}
		}
		if lacks != nil {
			lacking[server] = lacks
		}
	}
	return lacking, nil
}
