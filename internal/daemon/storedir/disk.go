package storedir

import (
	"math"

	"golang.org/x/sys/unix"
)

// FreeBytes returns the room that is left on the disk of a folder. If that is unknown, there is no end to it.
func FreeBytes(folder string) uint64 {
	var volume unix.Statfs_t
	if unix.Statfs(folder, &volume) != nil {
		return math.MaxInt64
	}
	return volume.Bavail * uint64(volume.Bsize)
}
