package daemon

import (
	"errors"
	"os"

	"github.com/tasklog-dev/tasklog"
)

// wipe removes the bytes of every pruned run from the home. No server may be running.
func (d *Daemon) wipe() error {
	erased, err := d.home.store().Wipe()
	if err != nil || len(erased) == 0 {
		return err
	}
	runs := make([]tasklog.Run, len(erased))
	for i, run := range erased {
		runs[i] = tasklog.Run{ID: run.ID, Session: run.Session}
	}
	err = errors.Join(
		// Quarantined bytes are unreadable and may belong to any run, so they are all deleted.
		os.RemoveAll(d.home.QuarantineDir()),
		os.RemoveAll(d.home.Path(SnapshotFile)),
		os.RemoveAll(d.home.Path(SnapshotFile+stagedSuffix)),
		d.forget(runs...),
	)
	d.logger.Info("the bytes of pruned runs were wiped", "runs", len(runs))
	return err
}
