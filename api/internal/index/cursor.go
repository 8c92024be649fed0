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

// cursor is a watcher's position in a generation. It is written as
//
//	GENERATION.EPOCH.CHECKPOINT-REVISION[-FLOOR]
//
// A service of the first release reads everything before the first dash as the generation. It therefore
// answers such a cursor with a reset, and not with an error.
type cursor struct {
	generation string
	// mark is the checkpoint that the index had reached. NATS reuses revisions after a restore, and the
	// mark shows whether that has happened since.
	mark views.Mark
	// revision is the one up to which the watcher has every change.
	revision uint64
	// floor is the index's revision at the watcher's last reset. The watcher has never held a task in a
	// state from before that, so no change up to the floor calls for a removal.
	floor uint64
}

// newCursor must be called with the lock held.
func (x *Index) newCursor(revision, floor uint64) cursor {
	return cursor{generation: x.Generation.Name, mark: x.checkpoint.Mark(), revision: revision, floor: floor}
}

// at returns the cursor moved to another revision.
func (c cursor) at(revision uint64) cursor {
	c.revision = revision
	return c
}

// encode leaves out a floor that the cursor has reached, since it has no more effect.
func (c cursor) encode() tasklog.Cursor {
	text := fmt.Sprintf("%s.%s.%d-%d", c.generation, c.mark.Epoch, c.mark.Revision, c.revision)
	if c.floor > c.revision {
		text += fmt.Sprint("-", c.floor)
	}
	return tasklog.Cursor(text)
}

// parseCursor is the inverse of encode. An empty text gives a cursor of no generation.
func parseCursor(text tasklog.Cursor) (cursor, error) {
	if text == "" {
		return cursor{}, nil
	}
	parts := strings.Split(string(text), "-")
	if len(parts) != 2 && len(parts) != 3 {
		return cursor{}, invalidCursor(text)
	}

	var parsed cursor
	var revisionErr, floorErr, markErr error
	parsed.revision, revisionErr = strconv.ParseUint(parts[1], 10, 64)
	if len(parts) == 3 {
		parsed.floor, floorErr = strconv.ParseUint(parts[2], 10, 64)
	}
	// A cursor of the first release has no mark. Its generation is left empty, since this release serves
	// none that the first one built.
	if head := strings.Split(parts[0], "."); len(head) == 3 {
		parsed.generation = head[0]
		parsed.mark.Epoch = head[1]
		parsed.mark.Revision, markErr = strconv.ParseUint(head[2], 10, 64)
	}
	if revisionErr != nil || floorErr != nil || markErr != nil {
		return cursor{}, invalidCursor(text)
	}
	return parsed, nil
}

func invalidCursor(text tasklog.Cursor) error {
	return protocol.ErrInvalid.Withf("%.60q is not a cursor", text)
}

// IsOwnCursor reports whether a cursor belongs to this index's generation.
func (x *Index) IsOwnCursor(text tasklog.Cursor) bool {
	parsed, err := parseCursor(text)
	return err == nil && parsed.generation == x.Generation.Name
}

// cursorState says whether an index can resume a watch from a cursor.
type cursorState int

const (
	// cursorStale means that the cursor is of another generation, or of a history that a restore or a
	// loss has undone. The watcher needs a reset.
	cursorStale cursorState = iota
	// cursorResumable means that the index can go on from the cursor.
	cursorResumable
	// cursorAhead means that the cursor comes from a service that has read more of the same history.
	// The watcher must wait for this index to catch up.
	cursorAhead
)

// classifyCursor takes the lock, so the caller must not hold it.
func (x *Index) classifyCursor(ctx context.Context, c cursor) (cursorState, error) {
	if c.generation != x.Generation.Name {
		return cursorStale, nil
	}
	if own, _ := x.Checkpoint(); own.Follows(c.mark) {
		return cursorResumable, nil
	}
	latest, err := x.store.Checkpoint(ctx)
	if err != nil {
		return cursorStale, err
	}
	if latest.Follows(c.mark) {
		return cursorAhead, nil
	}
	return cursorStale, nil
}
