package disk

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/compressed"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// snapshotRecorder records the state that changes in place, such as a subagent's progress. It uses one run for
// a session's whole folder. Only the latest state is recorded, so a backfill stores one frame for a task, while
// a follower stores one for each change that it sees.
type snapshotRecorder struct {
	decoder *decode.Decoder
	linker  source.Linker
	// origin is the session's id, from which the run's id is derived.
	origin string
	// latest holds the snapshots that come from one file, and totals those from several. Both are keyed by task id.
	latest, totals map[string]*snapshot
	// readAt holds the version at which each file of snapshots was last read, by sessionFile.key.
	readAt map[string]fileVersion
}

// snapshot is the state of one task.
type snapshot struct {
	frame source.Kept
	hash  [sha256.Size]byte
	// flushed is true once the frame has been given to the decoder.
	flushed bool
}

func newSnapshotRecorder(sink appender.Sink, options decode.Options, linker source.Linker, s *Session) *snapshotRecorder {
	options.Dialect = s.layout.Snapshots
	options.Opened.Input = s.id + "/"
	return &snapshotRecorder{
		decoder: decode.NewDecoder(sink, options),
		linker:  linker,
		origin:  s.id,
		latest:  map[string]*snapshot{},
		totals:  map[string]*snapshot{},
		readAt:  map[string]fileVersion{},
	}
}

// update makes a frame the state of its task. It ignores a frame that names no task or changes nothing.
func (r *snapshotRecorder) update(frame source.Kept) { putSnapshot(r.latest, frame) }

func putSnapshot(byTask map[string]*snapshot, frame source.Kept) {
	if frame.Task == "" {
		return
	}
	hash := sha256.Sum256([]byte(frame.Cut.JSON()))
	previous := byTask[frame.Task]
	if previous == nil || previous.hash != hash {
		byTask[frame.Task] = &snapshot{frame: frame, hash: hash}
	}
}

// readFile reads a file that holds a snapshot, if it has changed. A file that is not valid JSON is taken to be
// half written. That is no error, because it is read again when the rest arrives.
func (r *snapshotRecorder) readFile(file sessionFile) error {
	if r.readAt[file.key] == file.version() {
		return nil
	}
	data, err := compressed.ReadFile(file.Path, frames.MaxSize+1)
	if err != nil {
		return err
	}
	if len(data) > frames.MaxSize {
		return frames.ErrTooLong
	}
	r.readAt[file.key] = file.version()
	if object, err := wire.Parse(data); err == nil {
		r.update(r.linker.Snapshot(object))
	}
	return nil
}

// flush records the snapshots that have changed. A snapshot waits until the session of its task is known.
func (r *snapshotRecorder) flush() error {
	for _, total := range r.linker.Totals() {
		putSnapshot(r.totals, total)
	}
	bySession := map[string][]*snapshot{}
	for _, byTask := range []map[string]*snapshot{r.totals, r.latest} {
		for _, task := range slices.Sorted(maps.Keys(byTask)) {
			if session := r.linker.SessionOf(task); session != "" {
				bySession[session] = append(bySession[session], byTask[task])
			}
		}
	}
	for session, snapshots := range bySession {
		// The digest covers the unchanged snapshots too, so that it identifies the whole state.
		digest := sha256.New()
		var changed []source.Kept
		for _, snap := range snapshots {
			digest.Write(snap.hash[:])
			if !snap.flushed {
				changed = append(changed, snap.frame)
				snap.flushed = true
			}
		}
		if err := r.decoder.Snapshot(session, r.origin, hex.EncodeToString(digest.Sum(nil)), changed); err != nil {
			return err
		}
	}
	return nil
}
