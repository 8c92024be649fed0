package server

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// Recorders leave a margin free for the projector and for prunes. It is a twentieth of the limit, up to
	// maxMargin.
	marginDivisor = 20
	maxMargin     = 64 << 20
	// Room of less than a fortieth of the limit, up to maxNegligibleRoom, counts as none. A store therefore
	// either takes all but very large frames or takes none, and its health can say which.
	negligibleRoomDivisor = 40
	maxNegligibleRoom     = 1 << 20
)

// room tells a recorder how much it may append, and notes the refused write that the recorder may report.
func (s *service) room(ctx context.Context, request protocol.RoomRequest) (protocol.RoomReply, error) {
	info, err := s.log.Info(ctx)
	if err != nil {
		return protocol.RoomReply{}, err
	}
	var foldedSeq uint64
	if idx, _ := s.currentIndex(); idx != nil {
		checkpoint, _ := idx.Checkpoint()
		foldedSeq = checkpoint.Reached()
	}
	room := s.measureSpace(ctx, info, foldedSeq).room()
	if request.Refusal != "" {
		s.refusals.record(refusal{
			reason:     fmt.Sprintf("%.300s", request.Refusal),
			reportedAt: time.Now(),
			lastSeq:    info.State.LastSeq,
			room:       room.Bytes,
		})
	}
	return room, nil
}

// storeSpace says how full a store is.
type storeSpace struct {
	// used and limit are bytes of messages, over all replicas. The limit is 0 if there is none, or if it is
	// unknown.
	used, limit uint64
	// limitName says what sets the limit, for messages.
	limitName string
	// free is how many bytes can be written now, and reserved is the part of them that recorders may not use.
	free, reserved uint64
	// replicas is at least 1.
	replicas uint64
	// unfolded is about how many bytes of one replica of the log the views do not hold yet.
	unfolded uint64
}

// room returns how much recorders may append. Views take about as much room as their events, so it sets
// room aside for the views of the unfolded events, and offers only half of the rest.
func (s storeSpace) room() protocol.RoomReply {
	if s.limit == 0 {
		return protocol.RoomReply{Bytes: math.MaxInt, Free: math.MaxInt}
	}
	margin := min(s.limit/marginDivisor, maxMargin)
	setAside := s.reserved + margin + s.unfolded*s.replicas
	appendable := subtractOrZero(s.free, setAside) / s.replicas / 2
	negligible := min(s.limit/s.replicas/negligibleRoomDivisor, maxNegligibleRoom)
	if appendable < negligible {
		appendable = 0
	}
	return protocol.RoomReply{
		Bytes:    int(appendable),
		Free:     int(s.free / s.replicas),
		Settling: s.unfolded > 0,
		Limit: fmt.Sprintf("the store holds %s, and the %s that %s leaves are kept for views and for `tasklog prune`, which makes room",
			humanize.Bytes(s.used), humanize.Bytes(s.free), s.limitName),
	}
}

// knowsDiskSpace reports whether the program that embeds NATS tells the service how full its disk is.
func (s *service) knowsDiskSpace() bool { return s.Local != nil && s.Local.Space != nil }

// measureSpace finds out how full the store is, given that the views hold the log up to foldedSeq.
// What it cannot find out is left at zero.
func (s *service) measureSpace(ctx context.Context, log *jetstream.StreamInfo, foldedSeq uint64) storeSpace {
	ctx, cancel := context.WithTimeout(ctx, statusStepTimeout)
	defer cancel()
	space := storeSpace{
		replicas: uint64(max(log.Config.Replicas, 1)),
		unfolded: estimateUnfoldedBytes(&log.State, foldedSeq),
	}
	account, err := s.js.AccountInfo(ctx)
	if err != nil {
		return space
	}
	tier, isTiered := account.Tiers[fmt.Sprintf("R%d", space.replicas)]
	if !isTiered {
		tier = account.Tier
	}
	space.used = tier.Store

	if s.knowsDiskSpace() {
		space.free, space.reserved = s.Local.Space()
		space.limit = max(space.used+space.free, 1) // 0 would mean that there is no limit
		space.limitName = "the disk"
		return space
	}

	space.limit = uint64(max(tier.Limits.MaxStore, 0))
	space.limitName = "the NATS account's storage limit"
	if isTiered {
		space.limit *= space.replicas // a tier's limit is for one replica
	}
	if !s.skipLimitProbe {
		probed := s.serverLimit.get(ctx, s.js, space.used)
		// The probe leaves out what the account's other streams have reserved, but used counts those streams.
		serverLimit := probed + tier.ReservedStore
		isTighter := space.limit == 0 || serverLimit < space.limit
		if probed > 0 && isTighter {
			space.limit = serverLimit
			space.limitName = "the NATS server's `max_file_store`"
		}
	}
	space.free = subtractOrZero(space.limit, space.used)
	return space
}

// estimateUnfoldedBytes takes the log's messages after foldedSeq to be of average size.
func estimateUnfoldedBytes(log *jetstream.StreamState, foldedSeq uint64) uint64 {
	if log.Msgs == 0 {
		return 0
	}
	messages := min(subtractOrZero(log.LastSeq, foldedSeq), log.Msgs)
	averageBytes := log.Bytes / log.Msgs
	return messages * averageBytes
}

// serverLimitCache holds the latest result of [stream.ServerLimit]. It is safe for concurrent use.
type serverLimitCache struct {
	mu       sync.Mutex
	limit    uint64
	probedAt time.Time
}

// get returns the NATS server's storage limit, or 0 if that is unknown. It probes seldom while the store is
// far from the limit, and often when it is near, because someone may then be raising the limit.
func (c *serverLimitCache) get(ctx context.Context, js jetstream.JetStream, used uint64) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	maxAge := 10 * time.Minute
	isNearLimit := c.limit > 0 && subtractOrZero(c.limit, used) < 2*maxMargin
	if isNearLimit {
		maxAge = time.Second
	}
	if time.Since(c.probedAt) > maxAge {
		c.limit = stream.ServerLimit(ctx, js, c.limit)
		c.probedAt = time.Now()
	}
	return c.limit
}

// refusalLifetime is how long a report of a refusal counts. A recorder that waits repeats it each second.
const refusalLifetime = 10 * time.Second

// refusal is a recorder's report that a write could not be stored.
type refusal struct {
	reason     string
	reportedAt time.Time
	// lastSeq and room are the log's last sequence and the recorders' room at the time of the report.
	lastSeq uint64
	room    int
}

// refusalTracker holds the latest refusal. It is safe for concurrent use.
type refusalTracker struct {
	mu     sync.Mutex
	latest refusal
}

func (t *refusalTracker) record(r refusal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest = r
}

// currentReason returns the reason of the latest refusal if that still applies, and otherwise "".
func (t *refusalTracker) currentReason(lastSeq uint64, room int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	isExpired := time.Since(t.latest.reportedAt) > refusalLifetime
	logTookWrite := lastSeq != t.latest.lastSeq
	gainedRoom := room-t.latest.room > maxNegligibleRoom
	if isExpired || logTookWrite || gainedRoom {
		return ""
	}
	return t.latest.reason
}
