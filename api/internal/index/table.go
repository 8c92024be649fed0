package index

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// table holds the rows of one generation. The index's lock guards it.
type table struct {
	// byID holds every row, including tombstones.
	byID map[uint64]*row
	// byTaskID holds no tombstones.
	byTaskID nameIndex
	// copies holds, for each row that is an original, the rows that are linked to it.
	copies map[*row][]*row
	// byTime is ordered by compareByTime. It holds no tombstones.
	byTime *btree.BTreeG[*row]
	// bySilence holds the rows of byTime that are running or waiting.
	bySilence *btree.BTreeG[*row]
	// bySeq holds each log sequence at which a row of byTime has an ending, or last changed its spending.
	bySeq *btree.BTreeG[rowAtSeq]
	// classCounts counts the rows of byTime.
	classCounts classCounts
	sources     sourceTable
	// changes is ordered by revision. It has exactly one entry that is not stale for each row.
	changes []change

	runs     map[string]*run
	sessions map[string]*session
	// runsByOtherID holds, by session id, the runs of other sessions that saw the id. A set stays when
	// its runs are pruned, so that those who watch the id learn of the removals.
	runsByOtherID map[string]map[*run]struct{}
	totals        runTotals
	// modelAttributions holds, by model, the attribution that its tasks share unless they are workflows.
	modelAttributions map[string]*attribution

	// freeRows is the unused rest of the latest slab. Rows are never freed, and the garbage collector
	// marks a slab of them faster than as many single rows.
	freeRows []row
}

const (
	// maxSlabRows is the most rows in one allocation, and in one member of a snapshot.
	maxSlabRows = 16 << 10
	// changeSlack keeps a small table from compacting its changes at every other update.
	changeSlack = 1024
)

// change says that a row changed at a revision.
type change struct {
	revision uint64
	row      *row
}

// isStale reports whether the row has changed again since.
func (c change) isStale() bool { return c.revision != c.row.revision }

// newTreeByTime returns an empty tree that is ordered by compareByTime.
func newTreeByTime() *btree.BTreeG[*row] {
	isOlder := func(a, b *row) bool { return compareByTime(a, b) < 0 }
	return btree.NewBTreeGOptions(isOlder, btree.Options{NoLocks: true})
}

func newTable(expectedRows int) *table {
	return &table{
		byID:              make(map[uint64]*row, expectedRows),
		byTaskID:          newNameIndex(expectedRows),
		copies:            map[*row][]*row{},
		byTime:            newTreeByTime(),
		changes:           make([]change, 0, expectedRows),
		bySilence:         newTreeBySilence(),
		bySeq:             newTreeBySeq(),
		classCounts:       classCounts{},
		sources:           newSourceTable(),
		runs:              map[string]*run{},
		sessions:          map[string]*session{},
		runsByOtherID:     map[string]map[*run]struct{}{},
		totals:            runTotals{notUnderstood: map[agentVersion]tasklog.NotUnderstood{}},
		modelAttributions: map[string]*attribution{},
	}
}

// liveRow returns the row with an id, or nil if there is none or only a tombstone.
func (t *table) liveRow(id uint64) *row {
	if r := t.byID[id]; r != nil && !r.removed {
		return r
	}
	return nil
}

// ensureRow returns the row with an id. A new row counts as removed until it is attached.
func (t *table) ensureRow(id uint64) *row {
	if r := t.byID[id]; r != nil {
		return r
	}
	if len(t.freeRows) == 0 {
		t.freeRows = make([]row, min(len(t.byID)+1, maxSlabRows))
	}
	r := &t.freeRows[0]
	t.freeRows = t.freeRows[1:]
	r.id = id
	r.removed = true
	t.byID[id] = r
	return r
}

// ensureSession returns the session with an id, and adds it if it is new. The id is cloned, because it
// may be part of a longer string that would otherwise stay in memory.
func (t *table) ensureSession(id string) *session {
	s := t.sessions[id]
	if s == nil {
		s = &session{id: strings.Clone(id)}
		t.sessions[s.id] = s
	}
	return s
}

// ensureRun is like ensureSession. A task may name a run before the run's own record has been read.
func (t *table) ensureRun(sessionID, id string) *run {
	r := t.runs[id]
	if r == nil {
		r = &run{id: strings.Clone(id), session: t.ensureSession(sessionID)}
		t.attachRun(r)
	}
	return r
}

// putTask adds or updates the row of a task.
func (t *table) putTask(record *stored.Task, revision uint64) error {
	view := &record.View
	id, ok := parseID(view.ID)
	if !ok {
		return fmt.Errorf("%q is not the id of a task", view.ID)
	}
	runs := make([]*run, len(record.Meta.Runs))
	for i, runID := range record.Meta.Runs {
		runs[i] = t.ensureRun(view.Session, runID)
	}

	r := t.ensureRow(id)
	t.detach(r)
	r.setFromRecord(record)
	r.session = t.ensureSession(view.Session)
	r.source = t.sources.ensure(view.Source)
	r.runs = runSetOf(runs)
	r.attribution = t.attributionOf(view).withSpent(record)
	t.attach(r)
	t.recordChange(r, revision)
	return nil
}

// removeTask leaves a tombstone in place of the task's row, so that watchers learn of the removal.
func (t *table) removeTask(sessionID string, id, revision uint64) {
	r := t.ensureRow(id)
	t.detach(r)
	*r = row{id: id, session: t.ensureSession(sessionID), runs: emptyRunSet, removed: true}
	t.recordChange(r, revision)
}

// recordChange gives a row its new revision, which must be the table's highest. It drops the stale
// changes once they outnumber the others.
func (t *table) recordChange(r *row, revision uint64) {
	r.revision = revision
	t.changes = append(t.changes, change{revision: revision, row: r})
	if len(t.changes) > 2*len(t.byID)+changeSlack {
		t.changes = slices.DeleteFunc(t.changes, change.isStale)
	}
}

// sourceOf returns the entry of a row's source.
func (t *table) sourceOf(r *row) *sourceEntry { return t.sources.entries[r.source] }

// countRow adds a row to the counts of the table and of its source if sign is 1, and takes it out if sign is -1.
func (t *table) countRow(r *row, sign int) {
	effective := r.effectiveClass()
	t.classCounts[effective] += sign
	source := t.sourceOf(r)
	source.classCounts[effective] += sign
	source.rows += sign
}

// attach adds a row to byTaskID, the trees and the counts, so that queries find it. The fields by which
// those are keyed must not change until the row is detached.
func (t *table) attach(r *row) {
	r.removed = false
	t.byTime.Load(r) // Load is Set with a fast path for the newest row
	if r.mayAlert() {
		t.bySilence.Load(r)
	}
	for seq := range r.noticeSeqs() {
		t.bySeq.Load(rowAtSeq{seq: seq, row: r})
	}
	t.countRow(r, 1)
	isRepeated := t.byTaskID.add(r)
	if isRepeated {
		t.linkCopies(r)
	}
}

// detach undoes attach, and turns the row's copies back into originals. It ignores a removed row.
func (t *table) detach(r *row) {
	if r.removed {
		return
	}
	t.unlinkCopies(r)
	t.byTaskID.remove(r)
	t.countRow(r, -1)
	t.byTime.Delete(r)
	if r.mayAlert() {
		t.bySilence.Delete(r)
	}
	for seq := range r.noticeSeqs() {
		t.bySeq.Delete(rowAtSeq{seq: seq, row: r})
	}
	r.removed = true
}
