package server

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// warnAtPercent of the limit leaves time to act.
	warnAtPercent = 80
	lowDisk       = 500_000_000
	// Recorders leave a twentieth of the limit free, up to maxMargin, for the projector and for prunes.
	maxMargin = 64 << 20
	// They also stop once they could add less than a fortieth, up to maxRemnant. So a store is either
	// open or closed to all but very large frames, and its health can say which.
	maxRemnant = 1 << 20
	// refusalLasts is how long a recorder's report of a refusal counts. One that waits repeats it each second.
	refusalLasts = 10 * time.Second
)

// space is how full a store is.
type space struct {
	// used and limit are bytes of messages, over all replicas. A limit of 0 is none, or unknown.
	used, limit uint64
	// free is what can be written now, and reserved the part of it that recorders may not use.
	free, reserved uint64
	replicas       uint64
	// unfolded is about how many bytes of the log the views do not hold yet.
	unfolded uint64
	// what names the limit.
	what string
}

// room returns how much recorders may append. Views take about as much room as their events.
func (s space) room() protocol.RoomReply {
	if s.limit == 0 {
		return protocol.RoomReply{Bytes: math.MaxInt, Free: math.MaxInt}
	}
	kept := s.reserved + min(s.limit/20, maxMargin) + s.unfolded*s.replicas
	bytes := (s.free - min(s.free, kept)) / s.replicas / 2
	if bytes < min(s.limit/s.replicas/40, maxRemnant) {
		bytes = 0
	}
	return protocol.RoomReply{
		Bytes: int(bytes), Free: int(s.free / s.replicas), Settling: s.unfolded > 0,
		Limit: fmt.Sprintf("the store holds %s, and the %s that %s leaves are kept for views and for `tasklog prune`, which makes room",
			humanize.Bytes(s.used), humanize.Bytes(s.free), s.what),
	}
}

// meter holds what a service has learned of its store's limits.
type meter struct {
	mu sync.Mutex
	// serverLimit is the latest finding of [stream.ServerLimit], made at probedAt.
	serverLimit uint64
	probedAt    time.Time
	refusal     refusal
}

// refusal is a recorder's report that a write could not be stored, with the state of the log at that time.
type refusal struct {
	why     string
	at      time.Time
	lastSeq uint64
	room    int
}

// measure finds out how full the store is. What cannot be found out is left at zero.
func (s *service) measure(ctx context.Context, log *jetstream.StreamInfo, folded uint64) space {
	ctx, cancel := context.WithTimeout(ctx, projectorTimeout)
	defer cancel()
	sp := space{replicas: uint64(max(log.Config.Replicas, 1))}
	if lag := log.State.LastSeq - min(log.State.LastSeq, folded); log.State.Msgs > 0 {
		sp.unfolded = min(lag, log.State.Msgs) * (log.State.Bytes / log.State.Msgs)
	}
	account, err := s.js.AccountInfo(ctx)
	if err != nil {
		return sp
	}
	tier, tiered := account.Tiers[fmt.Sprintf("R%d", sp.replicas)]
	if !tiered {
		tier = account.Tier
	}
	sp.used = tier.Store
	if s.Local != nil && s.Local.Space != nil {
		sp.free, sp.reserved = s.Local.Space()
		sp.what = "the disk"
		sp.limit = max(sp.used+sp.free, 1)
		return sp
	}

	sp.limit, sp.what = uint64(max(tier.Limits.MaxStore, 0)), "the NATS account's storage limit"
	if tiered {
		sp.limit *= sp.replicas
	}
	if !s.unserved {
		// The probe leaves out what the account's other streams have reserved, and used counts those streams.
		if found := s.serverLimit(ctx, sp.used); found > 0 && (sp.limit == 0 || found+tier.ReservedStore < sp.limit) {
			sp.limit, sp.what = found+tier.ReservedStore, "the NATS server's `max_file_store`"
		}
	}
	sp.free = sp.limit - min(sp.limit, sp.used)
	return sp
}

// serverLimit probes seldom while the limit is far, and often while someone may be raising it.
func (s *service) serverLimit(ctx context.Context, used uint64) uint64 {
	m := &s.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	keepFor := 10 * time.Minute
	if m.serverLimit > 0 && (m.serverLimit-min(m.serverLimit, used) < 2*maxMargin) {
		keepFor = time.Second
	}
	if time.Since(m.probedAt) > keepFor {
		m.serverLimit = stream.ServerLimit(ctx, s.js, m.serverLimit)
		m.probedAt = time.Now()
	}
	return m.serverLimit
}

// room tells a recorder how much it may append.
func (s *service) room(ctx context.Context, request protocol.RoomRequest) (protocol.RoomReply, error) {
	info, err := s.log.Info(ctx)
	if err != nil {
		return protocol.RoomReply{}, err
	}
	var folded uint64
	if x, _ := s.current(); x != nil {
		checkpoint, _ := x.Checkpoint()
		folded = checkpoint.Reached()
	}
	room := s.measure(ctx, info, folded).room()
	if request.Refusal != "" {
		s.meter.noteRefusal(refusal{fmt.Sprintf("%.300s", request.Refusal), time.Now(), info.State.LastSeq, room.Bytes})
	}
	return room, nil
}

func (m *meter) noteRefusal(r refusal) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refusal = r
}

// recentRefusal returns what a recorder was told, unless that was long ago, or the log has since taken a
// write or gained room.
func (m *meter) recentRefusal(lastSeq uint64, room int) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.refusal
	if time.Since(r.at) > refusalLasts || lastSeq != r.lastSeq || room-r.room > maxRemnant {
		return ""
	}
	return r.why
}

// addDiskUse says how much room the store has left, warns before a limit, and says if the log cannot be written.
func (s *service) addDiskUse(ctx context.Context, health *tasklog.Health, log *jetstream.StreamInfo) {
	sp := s.measure(ctx, log, health.LastSeq-health.Lag)
	health.Disk = tasklog.Disk{UsedBytes: sp.used, LimitBytes: sp.limit}
	if s.Local != nil && s.Local.Space != nil && s.Local.Dir != "" {
		health.Disk.FileBytes = sizeOf(s.Local.Dir)
		health.Disk.FreeBytes = sp.free
	}
	health.Warnings = append(health.Warnings, diskWarnings(health.Disk, health.ViewsBytes*sp.replicas)...)

	room := sp.room()
	var writeErr error
	if s.Local != nil && s.Local.WriteError != nil {
		writeErr = s.Local.WriteError()
	}
	switch {
	case writeErr != nil:
		health.Unwritable = fmt.Sprintf("%v; the daemon restarts its server once the disk has room", writeErr)
	case room.Bytes == 0:
		health.Unwritable = room.Limit
	case log.Cluster != nil && log.Cluster.Name != "" && log.Cluster.Leader == "":
		health.Unwritable = "stream " + eventlog.Stream + " has no leader until most of its servers are back"
	default:
		health.Unwritable = s.meter.recentRefusal(log.State.LastSeq, room.Bytes)
	}
	if health.Unwritable != "" {
		health.Warnings = append(health.Warnings, "NOTHING IS BEING RECORDED, and live frames wait in spools: "+health.Unwritable)
	}
}

func diskWarnings(disk tasklog.Disk, viewsBytes uint64) (warnings []string) {
	switch limit := disk.LimitBytes; {
	case limit == 0:
	case disk.UsedBytes >= limit/100*warnAtPercent:
		warnings = append(warnings, fmt.Sprintf("the store holds %s, and recording stops shortly before %s; `tasklog prune` makes room",
			humanize.Bytes(disk.UsedBytes), humanize.Bytes(limit)))
	case disk.UsedBytes+viewsBytes >= limit:
		warnings = append(warnings, "the store has no room for the second set of views that a rebuild needs; `tasklog prune` makes room")
	}
	if disk.FileBytes > 0 && disk.FreeBytes < lowDisk {
		warnings = append(warnings, "the disk has only "+humanize.Bytes(disk.FreeBytes)+" free; when it is full, nothing more is recorded")
	}
	return warnings
}

// sizeOf adds up the files below a folder. They come and go meanwhile, so errors are passed over.
func sizeOf(folder string) (size uint64) {
	// The separator makes the walk follow a folder that is a link.
	_ = filepath.WalkDir(folder+string(filepath.Separator), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += uint64(info.Size())
			}
		}
		return nil
	})
	return size
}
