package index

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/rpc"
)

// cursor is a generation and a revision in it. During a snapshot it also has a floor: the revision
// at which the snapshot began, below which the watcher holds nothing that could need removing.
func (x *Index) cursor(revision, floor uint64) tasklog.Cursor {
	if floor > revision {
		return tasklog.Cursor(fmt.Sprintf("%s-%d-%d", x.Generation.Name, revision, floor))
	}
	return tasklog.Cursor(fmt.Sprintf("%s-%d", x.Generation.Name, revision))
}

func parseCursor(cursor tasklog.Cursor) (generation string, revision, floor uint64, err error) {
	parts := append(strings.Split(string(cursor), "-"), "0")
	if len(parts) == 3 || len(parts) == 4 {
		revision, err = strconv.ParseUint(parts[1], 10, 64)
		if floor, floorErr := strconv.ParseUint(parts[2], 10, 64); err == nil && floorErr == nil {
			return parts[0], revision, floor, nil
		}
	}
	return "", 0, 0, rpc.ErrInvalid.Withf("%.60q is not a cursor", cursor)
}

// Honours reports whether a cursor is of this index's generation.
func (x *Index) Honours(cursor tasklog.Cursor) bool {
	generation, _, _, err := parseCursor(cursor)
	return err == nil && generation == x.Generation.Name
}

// Changes returns the latest state of each task that changed after a cursor, in order of change.
// It keeps nothing about the watcher, so a slow one costs nothing and any service can go on.
func (x *Index) Changes(ctx context.Context, by *tasklog.Filter, cursor tasklog.Cursor) (page query.ChangePage[json.RawMessage], err error) {
	f, err := x.compile(by)
	if err != nil {
		return page, err
	}
	if by.Current || !by.SilentSince.IsZero() {
		return page, rpc.ErrInvalid.Withf("a watch cannot filter by the current list or by silence, which change while a task does not")
	}
	var generation string
	var after, floor uint64
	if cursor != "" {
		if generation, after, floor, err = parseCursor(cursor); err != nil {
			return page, err
		}
	}

	x.mu.RLock()
	if generation != x.Generation.Name {
		after, floor = 0, x.revision
		page.Changes = append(page.Changes, query.Change[json.RawMessage]{Type: tasklog.ChangeReset, Cursor: x.cursor(0, floor)})
	}
	picks, end := x.changedAfter(f, after, floor)
	page.More = end < x.revision
	x.mu.RUnlock()

	n, err := x.fetch(ctx, picks)
	if err != nil {
		return page, err
	}
	// Picks of one revision stay together, since a cursor cannot stand between them.
	for n < len(picks) && picks[n].revision == picks[n-1].revision {
		if _, err := x.fetch(ctx, picks[n:n+1]); err != nil {
			return page, err
		}
		n++
	}
	if n < len(picks) {
		end, page.More = picks[n-1].revision, true
	}
	for i, p := range picks[:n] {
		change := query.Change[json.RawMessage]{Type: tasklog.ChangeRemoved, Cursor: x.cursor(p.revision, floor), ID: p.id}
		if i+1 < n && picks[i+1].revision == p.revision {
			change.Cursor = x.cursor(p.revision-1, floor)
		}
		switch {
		case p.newer:
			page.More = true // it comes in its later place
			continue
		case p.record != nil:
			change.Type, change.Task = tasklog.ChangeTask, &p.record.View
		}
		page.Changes = append(page.Changes, change)
	}
	page.Cursor = x.cursor(end, floor)
	return page, nil
}

// changedAfter picks the changes to send, and returns the revision up to which it has looked.
// A pick without a key is a removal.
func (x *Index) changedAfter(f *filter, after, floor uint64) (picks []*pick, end uint64) {
	from, _ := slices.BinarySearchFunc(x.changes, after+1, func(c change, revision uint64) int { return cmp.Compare(c.revision, revision) })
	for _, c := range x.changes[from:] {
		if c.stale() {
			continue
		}
		// A copy is hidden or shown on account of its original, with no change of its own.
		if r := c.row; r.namesake != nil && c.revision > floor {
			for _, other := range x.namesakes(r.taskID(), maxNamesakes) {
				if other.original == r && !f.passes(other) && f.mayHavePassed(other) {
					picks = append(picks, &pick{id: formatID(other.id), revision: c.revision})
				}
			}
		}
		if f.passes(c.row) {
			picks = append(picks, x.pick(c.row))
		} else if c.revision > floor && f.mayHavePassed(c.row) {
			picks = append(picks, &pick{id: formatID(c.row.id), revision: c.revision})
		}
		if len(picks) >= query.MaxLimit {
			return picks, c.revision
		}
	}
	return picks, max(x.revision, after)
}
