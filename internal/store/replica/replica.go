// Package replica finds a server of a cluster whose copy of a stream has lost messages, and has it copy
// the stream again.
//
// NATS does neither. Such a copy counts as current, and if its server comes to lead, reads miss the messages
// and followers that catch up from it drop theirs. So a [Monitor] reads every copy from time to time. It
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

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// pollEvery is how often a monitor looks for a new leader, or for a server that has restarted.
	pollEvery = 2 * time.Second

	// If nothing changes, the interval between checks is intervalFactor times as long as the last check
	// took, within these bounds.
	intervalFactor = 200
	minInterval    = 30 * time.Second
	maxInterval    = 24 * time.Hour
)

// Monitor checks the copies of one stream, and replaces a damaged one.
// Only one may run on a stream at a time.
// It is safe for concurrent use.
type Monitor struct {
	handle *stream.Handle
	logger *slog.Logger
	// checking is held during a check.
	checking sync.Mutex
	findings atomic.Uint64
}

// NewMonitor returns a monitor for the stream with a name. It makes no request.
func NewMonitor(js jetstream.JetStream, name string, logger *slog.Logger) *Monitor {
	return &Monitor{handle: &stream.Handle{JS: js, Name: name}, logger: logger.With("stream", name)}
}

// Findings counts the times that a damaged copy was found. What was read between two different counts
// may have come from such a copy.
func (m *Monitor) Findings() uint64 { return m.findings.Load() }

// Run checks the copies until ctx ends. It checks at once, whenever the leader has changed or a server has
// restarted, and otherwise at long intervals.
func (m *Monitor) Run(ctx context.Context) {
	// watches holds, by server, a context that ends when the server stops.
	watches := map[string]context.Context{}
	var checkedLeader string
	var nextCheck time.Time
	poll := time.Tick(pollEvery)
	for ctx.Err() == nil {
		var servers []string
		if info, err := m.handle.Info(ctx); err == nil {
			servers = reachableServers(info)
		}
		for _, server := range servers {
			watch := watches[server]
			isNewOrRestarted := watch == nil || watch.Err() != nil
			if isNewOrRestarted {
				// If this fails, the entry is nil, and the next poll tries again.
				watches[server], _ = stream.WatchServer(ctx, m.handle.JS, m.handle.Name, server)
				nextCheck = time.Time{}
			}
		}
		if servers != nil {
			leader := servers[0]
			if leader != checkedLeader || time.Now().After(nextCheck) {
				checkedLeader = leader
				nextCheck = m.checkAndSchedule(ctx, len(servers))
			}
		}
		select {
		case <-ctx.Done():
		case <-poll:
		}
	}
}

// checkAndSchedule checks the copies, and returns when to check them next. That is soon if it could compare
// fewer than are reachable, as when one is still catching up.
func (m *Monitor) checkAndSchedule(ctx context.Context, reachable int) time.Time {
	began := time.Now()
	compared, err := m.check(ctx)
	if err != nil && ctx.Err() == nil {
		m.logger.Warn("the replicas were not checked", "cause", err)
	}
	took := time.Since(began)
	if compared < reachable {
		return time.Now().Add(min(took, minInterval))
	}
	return time.Now().Add(min(max(intervalFactor*took, minInterval), maxInterval))
}

// currentServers returns the leader, and then the followers that are up to date. It is nil without a leader.
func currentServers(info *jetstream.StreamInfo) []string { return serversWhere(info, stream.IsCurrent) }

// reachableServers is like currentServers, but includes the followers that are behind.
func reachableServers(info *jetstream.StreamInfo) []string {
	return serversWhere(info, stream.IsReachable)
}

func serversWhere(info *jetstream.StreamInfo, include func(*jetstream.PeerInfo) bool) []string {
	if info.Cluster == nil || info.Cluster.Leader == "" {
		return nil
	}
	var followers []string
	for _, peer := range info.Cluster.Replicas {
		if include(peer) {
			followers = append(followers, peer.Name)
		}
	}
	slices.Sort(followers)
	return append([]string{info.Cluster.Leader}, followers...)
}

// Check compares the copies that are up to date. It replaces a damaged one if there are at least three and all
// are up to date. Failing that, it moves the leadership away from a damaged one.
// It also finishes a replacement that was interrupted.
func (m *Monitor) Check(ctx context.Context) error {
	_, err := m.check(ctx)
	return err
}

// check does the work of [Monitor.Check]. It returns how many copies it has compared, or 0 if they need
// to be compared again.
func (m *Monitor) check(ctx context.Context) (compared int, err error) {
	m.checking.Lock()
	defer m.checking.Unlock()
	info, err := m.awaitFollowers(ctx)
	if err != nil {
		return 0, err
	}
	servers := currentServers(info)
	if servers == nil {
		return 0, stream.ErrNoLeader
	}
	found, err := m.findDamaged(ctx, servers, info.State.LastSeq)
	if err != nil {
		return 0, err
	}
	if found.server != "" {
		m.findings.Add(1)
		m.logger.Error("a replica has lost messages that the others have", "server", found.server, "messages", found.missing.Count())
		canReplace := len(servers) == info.Config.Replicas && len(servers) >= 3
		if canReplace {
			return 0, m.replace(ctx, found.server)
		}
		if leader := servers[0]; found.server == leader {
			return 0, m.stepDown(ctx, servers[1])
		}
	}
	return len(servers), m.restoreReplicas(ctx)
}

// awaitFollowers returns the stream's information once every reachable follower is up to date, or after
// half a second. While the stream is being written, a healthy follower is often a message behind for a moment.
func (m *Monitor) awaitFollowers(ctx context.Context) (*jetstream.StreamInfo, error) {
	const maxRetries, retryAfter = 10, 50 * time.Millisecond
	for retries := 0; ; retries++ {
		info, err := m.handle.Info(ctx)
		if err != nil {
			return nil, err
		}
		allCurrent := len(currentServers(info)) == len(reachableServers(info))
		if allCurrent || retries == maxRetries {
			return info, nil
		}
		time.Sleep(retryAfter)
	}
}

// damage describes a copy that lacks messages. It is zero if there is no such copy.
type damage struct {
	server  string
	missing stored.Spans
}

// findDamaged returns the first copy that has lost messages up to the sequence until.
//
// It compares the copies twice, because a message may be purged or overwritten between the reading of one copy
// and the next. A message is lost only if the same copy lacks it both times, while the others have it.
func (m *Monitor) findDamaged(ctx context.Context, servers []string, until uint64) (damage, error) {
	if len(servers) < 2 {
		return damage{}, nil
	}
	first, err := m.compare(ctx, servers, until)
	if err != nil || len(first) == 0 {
		return damage{}, err
	}
	// The pause lets a follower apply what its leader has.
	if err := backoff.Sleep(ctx, time.Second); err != nil {
		return damage{}, err
	}
	second, err := m.compare(ctx, servers, until)
	if err != nil {
		return damage{}, err
	}
	for _, server := range servers {
		if missing := first[server].Intersect(second[server]); missing != nil {
			return damage{server: server, missing: missing}, nil
		}
	}
	return damage{}, nil
}

// compare returns, by server, the sequences that its copy lacks and all others have.
func (m *Monitor) compare(ctx context.Context, servers []string, until uint64) (map[string]stored.Spans, error) {
	held := make([]stored.Spans, len(servers))
	for i, server := range servers {
		err := stream.Scan(ctx, m.handle.JS, m.handle.Name, server, until, func(seq uint64) { held[i] = held[i].With(seq, seq) })
		if err != nil {
			return nil, fmt.Errorf("read the copy on %s: %w", server, err)
		}
	}
	missingOn := map[string]stored.Spans{}
	for i, server := range servers {
		missing := stored.Spans{{From: 1, To: until}}.Without(held[i])
		for j := range servers {
			if j != i {
				missing = missing.Intersect(held[j])
			}
		}
		if missing != nil {
			missingOn[server] = missing
		}
	}
	return missingOn, nil
}
