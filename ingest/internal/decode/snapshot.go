package decode

import (
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// maxFramesPerSnapshotStep keeps a step well within one batch, even on a server that allows only small ones.
const maxFramesPerSnapshotStep = 50

// Snapshot records the state of an input that changes in place. The state goes into the session's run,
// which is named by the origin of the first call. The digest covers the whole state, and changed holds the
// frames that have changed, each with its Cut set. The appender stores nothing for a step whose digest the
// run already ends in.
//
// The decoder must have [Options.Dialect] set, and must not be given any other kind of input.
func (d *Decoder) Snapshot(session, origin, digest string, changed []source.Kept) error {
	run := d.runs[session]
	if run == nil {
		run = d.openRun(source.Selection{Session: session, Origin: origin})
	}
	d.current = run
	d.takesSnapshots = true

	for len(changed) > 0 {
		count := min(len(changed), maxFramesPerSnapshotStep)
		step := appender.Step{Recording: run.Recording, Snapshot: true}
		for _, kept := range changed[:count] {
			step.Events = append(step.Events, d.frameEvent(kept, nil))
		}
		changed = changed[count:]

		// Only the last step carries the state's digest, so that a state that is stored in part is
		// never taken for complete.
		if len(changed) == 0 {
			step.Input.Digest = digest
		} else {
			step.Input.Digest = d.nextDigest(digest, step.Events[0].Data)
		}
		if err := d.emit(step); err != nil {
			return err
		}
	}
	return nil
}
