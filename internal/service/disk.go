package service

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/tasklog-dev/tasklog/internal/query"
)

const (
	// warnAtPercent of the limit leaves time to act.
	warnAtPercent = 80
	lowDisk       = 500_000_000
)

// addDiskUse says how much room the store has left, and warns before a limit.
// What cannot be found out is left out.
func (s *service) addDiskUse(ctx context.Context, health *query.Health) {
	disk := &health.Disk
	asking, cancel := context.WithTimeout(ctx, projectorTimeout)
	defer cancel()
	if account, err := s.js.AccountInfo(asking); err == nil {
		tier, ok := account.Tiers[fmt.Sprintf("R%d", health.Replicas)]
		if !ok {
			tier = account.Tier
		}
		disk.UsedBytes, disk.LimitBytes = tier.Store, uint64(max(tier.Limits.MaxStore, 0))
	}
	var volume unix.Statfs_t
	if s.Home != "" && unix.Statfs(s.Home, &volume) == nil {
		disk.FileBytes, disk.FreeBytes = sizeOf(s.Home), volume.Bavail*uint64(volume.Bsize)
		// The embedded server sets its limit like this when it starts.
		disk.LimitBytes = (disk.UsedBytes + disk.FreeBytes) / 4 * 3
	}
	health.Warnings = append(health.Warnings, diskWarnings(*disk, health.ViewsBytes)...)
}

func diskWarnings(disk query.Disk, viewsBytes uint64) (warnings []string) {
	switch limit := disk.LimitBytes; {
	case limit == 0:
	case disk.UsedBytes >= limit/100*warnAtPercent:
		warnings = append(warnings, fmt.Sprintf("the store holds %s, and NATS refuses events at %s; `tasklog prune` makes room",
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
