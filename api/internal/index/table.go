package index

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// table holds the rows of one generation. The index's lock guards it.
type table struct {
	byID map[uint64]*row
	// byName leads, by a hash of the agent's id, to a chain of namesakes.
	byName map[uint64]*row
	byTime *btree.BTreeG[*row]
	// changes lists rows in order of revision. An entry is stale once its row has changed again.
	changes  []change
	counts   map[class]int
	runs     map[string]*run
	sessions map[string]*session
	works    map[string]*work
	seed     maphash.Seed
	// spare is rows yet to be used. Rows are never freed, and the collector marks a slab of them at once.
	spare []row
}

const maxSlab = 16 << 10

type change struct {
	revision uint64
	row      *row
}

func (c change) stale() bool { return c.revision != c.row.revision }

func newTable(size int) *table {
	older := func(a, b *row) bool { return byTime(a, b) < 0 }
	return &table{
		byID: make(map[uint64]*row, size), byName: make(map[uint64]*row, size),
		byTime: btree.NewBTreeGOptions(older, btree.Options{NoLocks: true}),
		counts: map[class]int{}, runs: map[string]*run{}, sessions: map[string]*session{},
		works: map[string]*work{}, seed: maphash.MakeSeed(),
	}
}

// row returns the row with an id. A new one is not listed yet.
func (t *table) row(id uint64) *row {
	r := t.byID[id]
	if r == nil {
		if len(t.spare) == 0 {
			t.spare = make([]row, min(len(t.byID)+1, maxSlab))
		}
		r, t.spare = &t.spare[0], t.spare[1:]
		r.id, r.gone, t.byID[id] = id, true, r
	}
	return r
}

func (t *table) session(id string) *session {
	s := t.sessions[id]
	if s == nil {
		s = &session{id: strings.Clone(id)}
		t.sessions[s.id] = s
	}
	return s
}

// run returns a run, which may be named by a task before its own record has been read.
func (t *table) run(session, id string) *run {
	r := t.runs[id]
	if r == nil {
		r = &run{id: strings.Clone(id), session: t.session(session)}
		t.runs[r.id] = r
	}
	return r
}

func (t *table) putTask(record *stored.Task, revision uint64) error {
	id, ok := parseID(record.View.ID)
	if !ok {
		return fmt.Errorf("%q is not the id of a task", record.View.ID)
	}
	r := t.row(id)
	t.unlist(r)
	r.fill(record)
	runs := make([]*run, len(record.Meta.Runs))
	for i, id := range record.Meta.Runs {
		runs[i] = t.run(record.View.Session, id)
	}
	r.session, r.runs, r.work = t.session(record.View.Session), setOf(runs), t.workOf(&record.View)
	t.list(r)
	t.note(r, revision)
	return nil
}

// removeTask leaves a row behind, so that watchers can be told.
func (t *table) removeTask(session string, id, revision uint64) {
	r := t.row(id)
	t.unlist(r)
	*r = row{id: id, session: t.session(session), runs: noRuns, gone: true}
	t.note(r, revision)
}

func (t *table) note(r *row, revision uint64) {
	r.revision = revision
	t.changes = append(t.changes, change{revision, r})
	if len(t.changes) > 2*len(t.byID)+1024 {
		t.changes = slices.DeleteFunc(t.changes, change.stale)
	}
}

// list makes a row one that queries find.
func (t *table) list(r *row) {
	name := maphash.String(t.seed, r.taskID())
	r.gone, r.original, r.namesake, t.byName[name] = false, nil, t.byName[name], r
	t.byTime.Load(r)
	t.counts[r.counted()]++
	t.link(r)
}

func (t *table) unlist(r *row) {
	if r.gone {
		return
	}
	t.byTime.Delete(r)
	t.counts[r.counted()]--
	name := maphash.String(t.seed, r.taskID())
	if t.byName[name] == r {
		t.byName[name] = r.namesake
	}
	for other := t.byName[name]; other != nil; other = other.namesake {
		if other.namesake == r {
			other.namesake = r.namesake
		}
		if other.original == r {
			t.setOriginal(other, nil)
		}
	}
	r.gone, r.namesake = true, nil
}

// maxNamesakes bounds the search for copies. Agents' ids are random, so only made-up ones repeat more.
const maxNamesakes = 64

// namesakes returns the latest changed tasks that have the agent's id, up to a limit.
func (t *table) namesakes(taskID string, limit int) []*row {
	var rows []*row
	for r := t.byName[maphash.String(t.seed, taskID)]; r != nil && len(rows) < limit; r = r.namesake {
		if r.taskID() == taskID {
			rows = append(rows, r)
		}
	}
	return rows
}

// link finds out which of a task's namesakes are copies.
func (t *table) link(r *row) {
	if r.namesake == nil {
		return
	}
	rows := t.namesakes(r.taskID(), maxNamesakes)
	slices.SortFunc(rows, byTime)
	for _, candidate := range rows {
		var original *row
		if i := slices.IndexFunc(rows, candidate.copies); i >= 0 {
			original = rows[i]
		}
		t.setOriginal(candidate, original)
	}
}

func (t *table) setOriginal(r, original *row) {
	t.counts[r.counted()]--
	r.original = original
	t.counts[r.counted()]++
}

// copies reports whether r is the same task as a namesake, seen under another session id: either a
// forked agent's guess at its end, or a recording of a session that the namesake's run went on into.
func (r *row) copies(other *row) bool {
	if r == other || other.hearsay || r.class.source != other.class.source {
		return false
	}
	return r.hearsay && r.orphaned || other.wentInto(r.session) && !r.wentInto(other.session)
}

func (r *row) wentInto(s *session) bool {
	return r.runs.any(func(run *run) bool { return slices.Contains(run.sessionIDs, s.id) })
}
