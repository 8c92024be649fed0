package index

import (
	"cmp"
	"context"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Changes returns the latest state of each task that changed after a cursor, in order of change. For a cursor
// from which it cannot go on, it returns a reset and starts over with every task.
//
// It keeps nothing about the watcher, so a slow one costs nothing and any service can answer the next request.
func (x *Index) Changes(ctx context.Context, spec *tasklog.Filter, after tasklog.Cursor) (ChangePage, error) {
	var page ChangePage
	f, err := newFilter(spec)
	if err != nil {
		return page, err
	}
	if spec.Current || !spec.SilentSince.IsZero() {
		return page, protocol.ErrInvalid.Withf("a watch cannot filter by the current list or by silence, which change while a task does not")
	}
	requested, err := parseCursor(after)
	if err != nil {
		return page, err
	}
	state, err := x.classifyCursor(ctx, requested)
	if err != nil || state == cursorAhead {
		page.Cursor = after
		return page, err
	}

	x.mu.RLock()
	f.resolve(x.table)
	start := x.newCursor(requested.revision, requested.floor)
	missedTasks := f.session.widenedAfter(max(requested.revision, requested.floor))
	if state == cursorStale || missedTasks {
		start = x.newCursor(0, x.revision)
		reset := tasklog.Change{Type: tasklog.ChangeReset, Cursor: start.encode()}
		page.Changes = append(page.Changes, Change{Change: reset})
	}
	results, end := x.changesAfter(f, start)
	page.More = end < x.revision
	x.mu.RUnlock()

	fetched, err := x.fetchWholeRevisions(ctx, results)
	if err != nil {
		return page, err
	}
	if fetched < len(results) {
		end = results[fetched-1].revision
		page.More = true
	}
	page.addResults(results[:fetched], start)
	page.Cursor = start.at(end).encode()
	return page, nil
}

// changesAfter returns about a page of the changes that a watcher needs, and the revision up to which it has
// looked. It must be called with the lock held.
func (x *Index) changesAfter(f *filter, start cursor) (results []*result, end uint64) {
	for _, changed := range x.changesSince(start.revision) {
		if changed.isStale() {
			continue
		}
		r := changed.row
		needsRemovals := changed.revision > start.floor
		if needsRemovals {
			results = x.appendCopyRemovals(results, f, r)
		}
		if f.selects(r) {
			results = append(results, x.taskResult(r))
		} else if needsRemovals && f.mayHaveSelected(r) {
			results = append(results, removalResult(r, changed.revision))
		}
		if len(results) >= protocol.MaxLimit {
			return results, changed.revision
		}
	}
	return results, max(x.revision, start.revision)
}

// changesSince returns the changes after a revision, including stale ones.
func (t *table) changesSince(revision uint64) []change {
	first, _ := slices.BinarySearchFunc(t.changes, revision+1, func(c change, revision uint64) int {
		return cmp.Compare(c.revision, revision)
	})
	return t.changes[first:]
}

// appendCopyRemovals adds a removal for each hidden copy of a row that the watcher may hold. A task becomes
// a copy through a change of its original and has no change of its own, so the removal takes the
// original's revision.
func (t *table) appendCopyRemovals(results []*result, f *filter, original *row) []*result {
	for _, other := range t.copies[original] {
		if !f.selects(other) && f.mayHaveSelected(other) {
			results = append(results, removalResult(other, original.revision))
		}
	}
	return results
}

// fetchWholeRevisions is like fetch, but it never stops between two results of one revision, because no
// cursor can point there.
func (x *Index) fetchWholeRevisions(ctx context.Context, results []*result) (int, error) {
	fetched, err := x.fetch(ctx, results)
	if err != nil {
		return 0, err
	}
	for fetched < len(results) && results[fetched].revision == results[fetched-1].revision {
		if _, err := x.fetch(ctx, results[fetched:fetched+1]); err != nil {
			return 0, err
		}
		fetched++
	}
	return fetched, nil
}

// addResults adds a change for each fetched result, with a cursor derived from start.
func (p *ChangePage) addResults(results []*result, start cursor) {
	for i, fetched := range results {
		if fetched.superseded {
			// The task will be sent at its newer revision.
			p.More = true
			continue
		}
		// Only the last change of a revision moves the cursor past it. A watcher that stops before that
		// one gets the whole revision again.
		completed := fetched.revision
		isLastOfRevision := i+1 == len(results) || results[i+1].revision != fetched.revision
		if !isLastOfRevision {
			completed--
		}
		next := Change{Change: tasklog.Change{
			Type:   tasklog.ChangeRemoved,
			Cursor: start.at(completed).encode(),
			ID:     fetched.id,
		}}
		if fetched.record != nil {
			next.Type = tasklog.ChangeTask
			next.Task = fetched.record.View
		}
		p.Changes = append(p.Changes, next)
	}
}
