package daemon

import (
	"os"

	"github.com/tasklog-dev/tasklog/internal/daemon/storedir"
)

// checkPolicy says when every block of the store is checked before the server starts.
type checkPolicy int

const (
	// checkIfChanged checks only the last block of each stream if the store is large and has not changed
	// since a clean stop. The other blocks are then scanned in the background.
	checkIfChanged checkPolicy = iota
	checkAlways
)

// alwaysCheckBytes is the size up to which every block is checked under either policy. That takes a few
// hundredths of a second.
const alwaysCheckBytes = 64 << 20

func (h Home) store() storedir.Dir { return storedir.Dir(h.Path(storeDir)) }

// prepareStore repairs the files of the store, and carries out the requests that are due. No server may be running.
func (d *Daemon) prepareStore(policy checkPolicy) error {
	fingerprintAtStop, _ := os.ReadFile(d.home.Path(stoppedFile)) // The file exists only after a clean stop.
	if err := os.RemoveAll(d.home.Path(stoppedFile)); err != nil {
		return err
	}
	checkDue := d.home.isDue(checkRequest)
	wipeDue := d.home.isDue(wipeRequest)
	fingerprint, size := d.home.store().Fingerprint()
	changed := string(fingerprintAtStop) != fingerprint
	checkAll := policy == checkAlways || checkDue || wipeDue || changed || size <= alwaysCheckBytes
	err := d.home.store().Repair(storedir.RepairConfig{
		QuarantineDir:  d.home.QuarantineDir(),
		LastBlocksOnly: !checkAll,
		Logger:         d.logger,
	})
	if err != nil {
		return err
	}
	if checkDue {
		d.home.finish(checkRequest, nil)
	}
	if wipeDue {
		// A wipe that fails must not keep the log from being served.
		err := d.wipe()
		if err != nil {
			d.logger.Error("the wipe failed", "cause", err)
		}
		d.home.finish(wipeRequest, err)
	}
	return nil
}

// recordCleanStop saves the store's fingerprint, so that the next start can trust the files if they have not changed.
func (h Home) recordCleanStop() {
	fingerprint, _ := h.store().Fingerprint()
	_ = os.WriteFile(h.Path(stoppedFile), []byte(fingerprint), 0o600) // If this fails, the next start checks every block.
}
