package daemon

import (
	"crypto/rand"
	"io"
	"os"

	"github.com/tasklog-dev/tasklog/internal/daemon/storedir"
)

// The reserve is a file whose only use is to be deleted. When another program has filled the disk, deleting
// it makes room for the daemon to start and for a prune to write. It grows with the store, between these bounds.
const (
	minReserve = 1 << 20
	maxReserve = 32 << 20
)

func (h Home) reserveSize() uint64 {
	info, err := os.Stat(h.Path(reserveFile))
	if err != nil {
		return 0
	}
	return uint64(info.Size())
}

// ReleaseReserveIfFull deletes the reserve if the disk is nearly full. The daemon makes it again once there is room.
func (h Home) ReleaseReserveIfFull() {
	if storedir.FreeBytes(string(h)) < 2*h.reserveSize() {
		_ = os.Remove(h.Path(reserveFile)) // If this fails, the write that needed the room reports an error.
	}
}

// wantedReserve returns the size that the reserve should have: an eighth of the store in whole megabytes, within the bounds.
func (d *Daemon) wantedReserve() uint64 {
	used := d.server.Load().GlobalAccount().JetStreamUsage().Store
	const megabyte = 1 << 20
	eighth := used / 8 / megabyte * megabyte
	return min(max(eighth, minReserve), maxReserve)
}

// FreeBytes returns the bytes that are left on the disk of the home.
func (d *Daemon) FreeBytes() uint64 { return storedir.FreeBytes(string(d.home)) }

// ReserveShortfall returns how many bytes the reserve lacks of its full size. Recorders must leave that much free.
func (d *Daemon) ReserveShortfall() uint64 {
	wanted := d.wantedReserve()
	return wanted - min(wanted, d.home.reserveSize())
}

// refillReserve fills the reserve up, unless that would take room that a prune may be using.
func (d *Daemon) refillReserve() {
	lacking := d.ReserveShortfall()
	if lacking == 0 || d.FreeBytes() < 4*lacking {
		return
	}
	// Whatever fails here is tried again in the next round of maintenance.
	file, err := os.OpenFile(d.home.Path(reserveFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	// The bytes are random, because zeros take no space on a file system that compresses.
	_, _ = io.CopyN(file, rand.Reader, int64(lacking))
}
