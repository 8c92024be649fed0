package index

import (
	"hash/maphash"
	"iter"
	"slices"

	"github.com/tidwall/btree"
)

// nameIndex finds rows by the agent's id for a task. An agent's ids are random and nearly always unique, but
// a name that a person chose may repeat in every session, so no operation visits all the rows with an id.
type nameIndex struct {
	seed maphash.Seed
	// Both maps are keyed by the hash of an id, and no key is in both. The ids in a tree differ if hashes collide.
	single   map[uint64]*row
	repeated map[uint64]*btree.BTreeG[*row]
}

func newNameIndex(expectedRows int) nameIndex {
	return nameIndex{
		seed:     maphash.MakeSeed(),
		single:   make(map[uint64]*row, expectedRows),
		repeated: map[uint64]*btree.BTreeG[*row]{},
	}
}

func (n *nameIndex) hash(taskID string) uint64 { return maphash.String(n.seed, taskID) }

// add reports whether other rows may have the row's id.
func (n *nameIndex) add(r *row) (isRepeated bool) {
	key := n.hash(r.taskID())
	tree := n.repeated[key]
	if tree == nil {
		first := n.single[key]
		if first == nil {
			n.single[key] = r
			return false
		}
		delete(n.single, key)
		tree = newTreeByTime()
		tree.Load(first)
		n.repeated[key] = tree
	}
	tree.Load(r)
	return true
}

// remove takes out a row that has been added.
func (n *nameIndex) remove(r *row) {
	key := n.hash(r.taskID())
	tree := n.repeated[key]
	if tree == nil {
		delete(n.single, key)
		return
	}
	tree.Delete(r)
	if tree.Len() == 0 {
		delete(n.repeated, key)
	}
}

// newestFirst yields the rows with an id.
func (n *nameIndex) newestFirst(taskID string) iter.Seq[*row] {
	return func(yield func(*row) bool) {
		visit := func(r *row) bool { return r.taskID() != taskID || yield(r) }
		key := n.hash(taskID)
		if only := n.single[key]; only != nil {
			visit(only)
		} else if tree := n.repeated[key]; tree != nil {
			tree.Reverse(visit)
		}
	}
}

// around returns a row that add reported as repeated, among up to reach older and reach newer rows with its id.
// The oldest comes first.
func (n *nameIndex) around(center *row, reach int) []*row {
	taskID := center.taskID()
	tree := n.repeated[n.hash(taskID)]
	var rows []*row
	collectUpTo := func(limit int) func(*row) bool {
		return func(r *row) bool {
			if r != center && r.taskID() == taskID {
				rows = append(rows, r)
			}
			return len(rows) < limit
		}
	}
	tree.Descend(center, collectUpTo(reach))
	slices.Reverse(rows)
	rows = append(rows, center)
	tree.Ascend(center, collectUpTo(len(rows)+reach))
	return rows
}
