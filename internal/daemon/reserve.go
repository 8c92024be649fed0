package daemon

import (
	"crypto/rand"
	"io"
	"os"

	"github.com/tasklog-dev/tasklog/internal/daemon/storedir"
)

// The daemon keeps a file whose only use is to be deleted. When another program has filled the disk,
// that makes room for the daemon to start and for a prune to write. It grows with the store.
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

// UseReserve deletes the reserve if the disk is nearly full. The daemon makes it again once there is room.
func (h Home) UseReserve() {
	if storedir.FreeBytes(string(h)) < 2*h.reserveSize() {
		_ = os.Remove(h.Path(reserveFile)) // failing that, the write that needed it says so
	}
}

// wantedReserve is an eighth of the store in whole megabytes, within the bounds.
func (d *Daemon) wantedReserve() uint64 {
	used := d.server.Load().GlobalAccount().JetStreamUsage().Store
	return min(max(used/8/minReserve*minReserve, minReserve), maxReserve)
}

// Free returns the bytes that are left on the disk of the home.
func (d *Daemon) Free() uint64 { return storedir.FreeBytes(string(d.home)) }

// Reserved returns how much the reserve lacks. Recorders must leave that much free.
func (d *Daemon) Reserved() uint64 {
	wanted := d.wantedReserve()
	return wanted - min(wanted, d.home.reserveSize())
}

// keepReserve fills the reserve up, unless that would take room that a prune may be using.
func (d *Daemon) keepReserve() {
	lacking := d.Reserved()
	if lacking == 0 || d.Free() < 4*lacking {
		return
	}
	// Whatever fails here is tried again at the next look.
	file, err := os.OpenFile(d.home.Path(reserveFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	// A file system that compresses would give zeros no room.
	_, _ = io.CopyN(file, rand.Reader, int64(lacking))
}
