package index

import (
	"fmt"
	"hash/maphash"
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
	// byTaskID maps a hash of the agent's id for a task to a chain of rows, linked by nextInBucket, with
	// the latest changed first. The ids in a chain differ if hashes collide. It holds no tombstones.
	byTaskID map[uint64]*row
	hashSeed maphash.Seed
	// byTime is ordered by compareByTime. It holds no tombstones.
	byTime *btree.BTreeG[*row]
	// classCounts counts the rows of byTime by their effective class.
	classCounts map[class]int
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
	// maxSlabRows is the most rows in one allocation, and in one block of a snapshot.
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

func newTable(expectedRows int) *table {
	isOlder := func(a, b *row) bool { return compareByTime(a, b) < 0 }
	return &table{
		byID:              make(map[uint64]*row, expectedRows),
		byTaskID:          make(map[uint64]*row, expectedRows),
		hashSeed:          maphash.MakeSeed(),
		byTime:            btree.NewBTreeGOptions(isOlder, btree.Options{NoLocks: true}),
		classCounts:       map[class]int{},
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
	r.runs = runSetOf(runs)
	r.attribution = t.attributionOf(view)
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

// bucketOf returns the key in byTaskID for an agent's id.
func (t *table) bucketOf(taskID string) uint64 { return maphash.String(t.hashSeed, taskID) }

// attach adds a row to byTaskID, byTime and classCounts, so that queries find it. The fields by which
// those are keyed must not change until the row is detached.
func (t *table) attach(r *row) {
	r.removed = false
	r.original = nil

	bucket := t.bucketOf(r.taskID())
	r.nextInBucket = t.byTaskID[bucket]
	t.byTaskID[bucket] = r

	t.byTime.Load(r) // Load is Set with a fast path for the newest row
	t.classCounts[r.effectiveClass()]++
	t.linkCopies(r)
}

// detach undoes attach, and turns the row's copies back into originals. It ignores a removed row.
func (t *table) detach(r *row) {
	if r.removed {
		return
	}
	t.byTime.Delete(r)
	t.classCounts[r.effectiveClass()]--

	bucket := t.bucketOf(r.taskID())
	if t.byTaskID[bucket] == r {
		t.byTaskID[bucket] = r.nextInBucket
	}
	for other := t.byTaskID[bucket]; other != nil; other = other.nextInBucket {
		if other.nextInBucket == r {
			other.nextInBucket = r.nextInBucket
		}
		if other.original == r {
			t.setOriginal(other, nil)
		}
	}
	r.nextInBucket = nil
	r.removed = true
}
