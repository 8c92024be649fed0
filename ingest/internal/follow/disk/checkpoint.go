package disk

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/subdir"
)

const (
	// checkpointFormat must be raised whenever a field of a checkpoint, or of a selector, changes its meaning.
	checkpointFormat = 2
	// formatWithoutChecksum is an older format that differs only in having no checksum.
	formatWithoutChecksum = 1

	maxRecentRuns = 8
)

// checkpoint records how much of the sessions on disk one log is known to have.
type checkpoint struct {
	Format int `json:"format"`
	// Revision is that of the selectors which read the sessions.
	Revision int `json:"revision,omitzero"`
	// RecentRuns are the runs that were recorded last, oldest first. A log that lacks any part of one has been
	// wiped, replaced or restored, which makes the whole checkpoint invalid.
	RecentRuns []decode.Bookmark `json:"witnesses,omitempty"`
	// Damage is the log's damage marker, which changes whenever damage is found or repaired. After such
	// a change, any session may lack frames.
	Damage string `json:"damage,omitempty"`
	// Sessions is keyed by the path of the main file. It is never nil.
	Sessions map[string]sessionCheckpoint `json:"sessions"`

	// path is empty if the checkpoint is kept only in memory.
	path string
	// dirty is true if there are changes to save.
	dirty bool
}

// sessionCheckpoint is the state of a session when the log last had all of it.
type sessionCheckpoint struct {
	// Fingerprint is that of the session's files. It is 0 if they must be read again.
	Fingerprint uint64 `json:"stamp"`
	// OpenRuns and Bookmarks are kept only while the session is alive. Bookmarks is keyed by sessionFile.key.
	OpenRuns  []eventlog.Run      `json:"open,omitempty"`
	Bookmarks map[string]bookmark `json:"files,omitempty"`
}

// loadCheckpoint reads a log's checkpoint from a folder. It returns an empty checkpoint if the file is
// missing, damaged or of an unknown format.
func loadCheckpoint(folder, logName string, revision int) *checkpoint {
	c := &checkpoint{}
	if folder != "" {
		sum := sha256.Sum256([]byte(logName))
		c.path = filepath.Join(folder, fmt.Sprintf("%x.json", sum[:8]))
	}
	if !c.readFile() {
		c.Damage = ""
		c.reset()
	}
	c.Format = checkpointFormat
	if c.Revision != revision {
		c.Revision = revision
		c.forgetProgress()
	}
	return c
}

// forgetProgress makes every session be read again from its start, so that the log gains what the selectors
// of another release left out. The open runs stay, because they still have to be closed.
func (c *checkpoint) forgetProgress() {
	for path, session := range c.Sessions {
		c.Sessions[path] = sessionCheckpoint{OpenRuns: session.OpenRuns}
	}
}

// readFile fills the checkpoint from its file, and reports whether the result can be trusted.
func (c *checkpoint) readFile() bool {
	data, err := os.ReadFile(c.path)
	if err != nil {
		return false
	}
	if err := codec.Unmarshal(data, c); err != nil || c.Sessions == nil {
		return false
	}
	if c.Format == formatWithoutChecksum {
		return true
	}
	return c.Format == checkpointFormat && codec.HasValidChecksum(data)
}

// reset discards everything that is known of sessions and runs.
func (c *checkpoint) reset() {
	*c = checkpoint{
		Format:   checkpointFormat,
		Revision: c.Revision,
		Damage:   c.Damage,
		Sessions: map[string]sessionCheckpoint{},
		path:     c.path,
	}
}

// save replaces the file atomically if the checkpoint has changed. After a failure, it does not try again
// until the next change.
func (c *checkpoint) save() error {
	if !c.dirty || c.path == "" {
		return nil
	}
	c.dirty = false
	folder := filepath.Dir(c.path)
	if err := subdir.Make(folder); err != nil {
		return err
	}
	data := codec.AppendChecksum(codec.MustMarshal(c))
	return renameio.WriteFile(c.path, data, 0o600, renameio.WithTempDir(folder))
}

// verify reports whether the log still has what the checkpoint says. It also updates the damage marker,
// so the caller must reset a checkpoint that is not valid.
func (c *checkpoint) verify(ctx context.Context, nc *nats.Conn) (valid bool, err error) {
	runs := []protocol.PositionRequest{{Run: eventlog.WholeLog}}
	for _, recent := range c.RecentRuns {
		runs = append(runs, protocol.PositionRequest{Run: recent.Run})
	}
	positions, err := protocol.Positions.CallRetrying(ctx, nc, runs)
	if err != nil {
		return false, fmt.Errorf("ask where the log stands: %w", err)
	}
	if len(positions) != len(runs) {
		return false, fmt.Errorf("got %d positions for %d runs", len(positions), len(runs))
	}
	// The position of the whole log carries the damage marker in its Chain.
	if damage := positions[0].Chain; damage != c.Damage {
		c.Damage = damage
		return len(c.Sessions) == 0, nil
	}
	return slices.EqualFunc(c.RecentRuns, positions[1:], logHasReached), nil
}

// logHasReached reports whether a run's position in the log is at or past a bookmark. A pruned run counts too.
func logHasReached(mark decode.Bookmark, position protocol.PositionReply) bool {
	if position.Erased {
		return true
	}
	return position.Ordinal > 0 && position.Input.Position >= mark.Input.Position
}

// addRecentRun makes a run the most recent one, and drops the oldest if there are too many.
func (c *checkpoint) addRecentRun(mark decode.Bookmark) {
	runs := slices.DeleteFunc(c.RecentRuns, func(other decode.Bookmark) bool { return other.Run == mark.Run })
	runs = append(runs, mark)
	excess := max(len(runs)-maxRecentRuns, 0)
	c.RecentRuns = runs[excess:]
}
