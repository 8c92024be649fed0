package index

import (
	"cmp"
	"context"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Changes returns the latest state of each task that changed after a cursor, in order of change.
// It keeps nothing about the watcher, so a slow one costs nothing and any service can go on.
func (x *Index) Changes(ctx context.Context, by *tasklog.Filter, text tasklog.Cursor) (page ChangePage, err error) {
	f, err := x.compile(by)
	if err != nil {
		return page, err
	}
	if by.Current || !by.SilentSince.IsZero() {
		return page, protocol.ErrInvalid.Withf("a watch cannot filter by the current list or by silence, which change while a task does not")
	}
	from, err := parseCursor(text)
	if err != nil {
		return page, err
	}
	standing, err := x.standingOf(ctx, from)
	if err != nil || standing == ahead {
		page.Cursor = text
		return page, err
	}

	x.mu.RLock()
	cursor := x.cursorAt(from.revision, from.floor)
	if standing == stale {
		cursor = x.cursorAt(0, x.revision)
		page.Changes = append(page.Changes, Change{Change: tasklog.Change{Type: tasklog.ChangeReset, Cursor: cursor.at(0)}})
	}
	picks, end := x.changedAfter(f, cursor.revision, cursor.floor)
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
		change := Change{Change: tasklog.Change{Type: tasklog.ChangeRemoved, Cursor: cursor.at(p.revision), ID: p.id}}
		if i+1 < n && picks[i+1].revision == p.revision {
			change.Cursor = cursor.at(p.revision - 1)
		}
		switch {
		case p.newer:
			page.More = true // it comes in its later place
			continue
		case p.record != nil:
			change.Type = tasklog.ChangeTask
			change.Task = p.record.View
		}
		page.Changes = append(page.Changes, change)
	}
	page.Cursor = cursor.at(end)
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
		if len(picks) >= protocol.MaxLimit {
			return picks, c.revision
		}
	}
	return picks, max(x.revision, after)
}
