package storedir

import (
	"math"

	"golang.org/x/sys/unix"
)

// FreeBytes returns the free space on the disk of a folder, or math.MaxInt64 if that is unknown.
func FreeBytes(folder string) uint64 {
	var volume unix.Statfs_t
	if unix.Statfs(folder, &volume) != nil {
		return math.MaxInt64
	}
	return volume.Bavail * uint64(volume.Bsize)
}
