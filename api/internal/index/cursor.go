package index

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/tasklog-dev/tasklog"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// cursor is a place in a generation. It is written as GENERATION.EPOCH.CHECKPOINT-REVISION[-FLOOR].
// A service of the first release takes all before the dash for the generation, and so answers with a reset.
type cursor struct {
	generation string
	// mark is the checkpoint that the index had reached. It tells whether the revision is still the same one.
	mark     views.Mark
	revision uint64
	// floor is set during a snapshot, to the revision at which that began. Below it the watcher holds
	// nothing that could need removing.
	floor uint64
}

// cursorAt must be called with the lock held.
func (x *Index) cursorAt(revision, floor uint64) cursor {
	return cursor{x.Generation.Name, x.checkpoint.Mark(), revision, floor}
}

func (c cursor) at(revision uint64) tasklog.Cursor {
	text := fmt.Sprintf("%s.%s.%d-%d", c.generation, c.mark.Epoch, c.mark.Revision, revision)
	if c.floor > revision {
		text += fmt.Sprint("-", c.floor)
	}
	return tasklog.Cursor(text)
}

func parseCursor(text tasklog.Cursor) (c cursor, err error) {
	if text == "" {
		return c, nil
	}
	invalid := protocol.ErrInvalid.Withf("%.60q is not a cursor", text)
	parts := strings.Split(string(text), "-")
	if len(parts) != 2 && len(parts) != 3 {
		return c, invalid
	}
	if c.revision, err = strconv.ParseUint(parts[1], 10, 64); err != nil {
		return c, invalid
	}
	if len(parts) == 3 {
		if c.floor, err = strconv.ParseUint(parts[2], 10, 64); err != nil {
			return c, invalid
		}
	}
	// One of the first release has no mark, and is of no generation that this release builds.
	if names := strings.Split(parts[0], "."); len(names) == 3 {
		c.generation, c.mark.Epoch = names[0], names[1]
		if c.mark.Revision, err = strconv.ParseUint(names[2], 10, 64); err != nil {
			return c, invalid
		}
	}
	return c, nil
}

// OfGeneration reports whether a cursor is of this index's generation.
func (x *Index) OfGeneration(text tasklog.Cursor) bool {
	c, err := parseCursor(text)
	return err == nil && c.generation == x.Generation.Name
}

// standing says how a cursor relates to an index.
type standing int

const (
	// stale is a cursor of another generation, or of a history that a restore or a loss has undone.
	stale standing = iota
	// reached is one from which the index can go on.
	reached
	// ahead is one from a service that has read more of the same history.
	ahead
)

func (x *Index) standingOf(ctx context.Context, c cursor) (standing, error) {
	if c.generation != x.Generation.Name {
		return stale, nil
	}
	if own, _ := x.Checkpoint(); own.Follows(c.mark) {
		return reached, nil
	}
	latest, err := x.store.Checkpoint(ctx)
	if err != nil || !latest.Follows(c.mark) {
		return stale, err
	}
	return ahead, nil
}
