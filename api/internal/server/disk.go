package server

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// warnAtPercent is how full a store is when its health begins to warn, early enough to leave time to act.
	warnAtPercent = 80
	// lowDiskBytes is the free space on the local disk below which the health warns.
	lowDiskBytes = 500_000_000
)

// addDiskHealth says how much room the store has left, warns before a limit, and says if the log cannot be
// written. The health's LastSeq, Lag and ViewsBytes must have been set.
func (s *service) addDiskHealth(ctx context.Context, health *tasklog.Health, log *jetstream.StreamInfo) {
	space := s.measureSpace(ctx, log, health.LastSeq-health.Lag)
	health.Disk = tasklog.Disk{UsedBytes: space.used, LimitBytes: space.limit}
	if s.knowsDiskSpace() && s.Local.Dir != "" {
		health.Disk.FileBytes = dirSize(s.Local.Dir)
		health.Disk.FreeBytes = space.free
	}
	health.Warnings = append(health.Warnings, diskWarnings(health.Disk, health.ViewsBytes*space.replicas)...)

	health.Unwritable = s.whyUnwritable(log, space.room())
	if health.Unwritable != "" {
		warnf(health, "NOTHING IS BEING RECORDED, and live frames wait in spools: %s", health.Unwritable)
	}
}

// whyUnwritable returns the reason why the log takes no frames, or "" if it does take them.
func (s *service) whyUnwritable(log *jetstream.StreamInfo, room protocol.RoomReply) string {
	if s.Local != nil && s.Local.WriteError != nil {
		if err := s.Local.WriteError(); err != nil {
			return fmt.Sprintf("%v; the daemon restarts its server once the disk has room", err)
		}
	}
	if room.Bytes == 0 {
		return room.Limit
	}
	if stream.CheckLeader(log) != nil {
		return "stream " + eventlog.Stream + " has no leader until most of its servers are back"
	}
	return s.refusals.currentReason(log.State.LastSeq, room.Bytes)
}

// diskWarnings warns of a store that is nearly full. viewsBytes is the size of the views over all replicas.
func diskWarnings(disk tasklog.Disk, viewsBytes uint64) []string {
	var warnings []string
	hasLimit := disk.LimitBytes > 0
	switch {
	case hasLimit && disk.UsedBytes >= disk.LimitBytes/100*warnAtPercent:
		warnings = append(warnings, fmt.Sprintf("the store holds %s, and recording stops shortly before %s; `tasklog prune` makes room",
			humanize.Bytes(disk.UsedBytes), humanize.Bytes(disk.LimitBytes)))
	case hasLimit && disk.UsedBytes+viewsBytes >= disk.LimitBytes:
		warnings = append(warnings, "the store has no room for the second set of views that a rebuild needs; `tasklog prune` makes room")
	}
	isLocalDisk := disk.FileBytes > 0
	if isLocalDisk && disk.FreeBytes < lowDiskBytes {
		warnings = append(warnings, "the disk has only "+humanize.Bytes(disk.FreeBytes)+" free; when it is full, nothing more is recorded")
	}
	return warnings
}

// dirSize adds up the sizes of the files below a folder. It ignores errors, since files come and go meanwhile.
func dirSize(dir string) uint64 {
	var size uint64
	// The trailing separator makes the walk follow a folder that is a symbolic link.
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += uint64(info.Size())
			}
		}
		return nil
	})
	return size
}
