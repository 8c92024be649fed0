package index

import (
	"context"
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Endings returns the endings after a position, in order. The filter's Status applies to each ending, and
// not to the present status of its task.
func (x *Index) Endings(ctx context.Context, request protocol.NoticesRequest) (EndingList, error) {
	limit, err := pageLimit(request.Limit)
	if err != nil {
		return EndingList{}, err
	}
	f, err := newFilter(&request.Filter)
	if err != nil {
		return EndingList{}, err
	}
	searched, err := parseCursor(request.Searched)
	if err != nil {
		return EndingList{}, err
	}
	search := endingSearch{NoticesRequest: &request, filter: f, statuses: f.statuses}
	f.statuses = anyCode

	x.mu.RLock()
	f.resolve(x.table)
	// Past the checkpoint, the index may hold only some of an event's endings.
	lastSeq := x.checkpoint.Seq
	search.lastSeq = lastSeq
	matches := x.findEndings(&search, searched, limit)
	var page EndingList
	page.Searched = x.newCursor(x.checkpoint.Revision, 0).encode()
	results := make([]*result, min(limit, len(matches)))
	for i := range results {
		results[i] = x.taskResult(matches[i].row)
	}
	x.mu.RUnlock()

	fetched, err := x.fetch(ctx, results)
	for i, task := range results[:fetched] {
		// The task may have been pruned since the lock was released.
		record, match := task.record, matches[i]
		switch {
		case record == nil:
		case match.index == spendingIndex:
			page.Endings = append(page.Endings, Ending{Ending: tasklog.Ending{Seq: match.key.Seq}, Task: record.View})
		case match.index < len(record.Meta.Endings):
			page.Endings = append(page.Endings, Ending{Ending: record.Meta.Endings[match.index], Task: record.View})
		}
	}

	page.More = fetched < len(matches)
	page.Next = tasklog.EndingKey{Seq: lastSeq}
	if page.More && fetched > 0 {
		page.Next = matches[fetched-1].key
	} else if protocol.CompareEndingKeys(page.Next, request.After) < 0 {
		// An index that is behind the client must not move the client back.
		page.Next = request.After
	}
	return page, err
}

// endingMatch is an ending that a query has found.
type endingMatch struct {
	key tasklog.EndingKey
	row *row
	// index is the ending's position in the task's record, or spendingIndex.
	index int
}

// spendingIndex marks a match that is no ending, but the spending of a task that is over its budget.
const spendingIndex = -1

// endingSearch is a request that has been compiled to run over many rows.
type endingSearch struct {
	*protocol.NoticesRequest
	// filter selects the tasks, and statuses their endings.
	filter   *filter
	statuses codeSet
	// lastSeq is the last sequence that a match may have.
	lastSeq uint64
	matches []endingMatch
}

// rowAtSeq says that a row has an ending at a log sequence, or that its spending last changed there.
type rowAtSeq struct {
	seq uint64
	row *row
}

// newTreeBySeq returns an empty tree that has the order of [protocol.CompareEndingKeys].
func newTreeBySeq() *btree.BTreeG[rowAtSeq] {
	less := func(a, b rowAtSeq) bool {
		if a.seq != b.seq {
			return a.seq < b.seq
		}
		return a.row.id < b.row.id
	}
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

// noticeSeqs yields the sequences under which the row is in table.bySeq. It may repeat one.
func (r *row) noticeSeqs() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, ending := range r.endings() {
			if !yield(ending.seq) {
				return
			}
		}
		if facts := r.alertFacts(); facts.spentTotal > 0 {
			yield(facts.spentSeq)
		}
	}
}

// findEndings returns the first matches of a search, in order: more than limit, unless there are no more.
// It looks at nothing before the search's position. If an earlier search has found all that there was up to a
// cursor, it looks only at the rows that changed since. It must be called with the lock held.
func (x *Index) findEndings(search *endingSearch, searched cursor, limit int) []endingMatch {
	isResumable := searched.generation == x.Generation.Name && x.checkpoint.Follows(searched.mark)
	// A list of the current tasks, a silence and a session's ids can change while a task does not.
	f := search.filter
	selectsMore := f.Current || !f.SilentSince.IsZero() || f.session.widenedAfter(searched.revision)
	if isResumable && !selectsMore {
		for _, changed := range x.changesSince(searched.revision) {
			if !changed.isStale() {
				search.examine(changed.row, search.After.Seq, search.lastSeq)
			}
		}
	} else {
		x.bySeq.Ascend(rowAtSeq{seq: search.After.Seq, row: &row{}}, func(at rowAtSeq) bool {
			if at.seq > search.lastSeq {
				return false
			}
			search.examine(at.row, at.seq, at.seq)
			return len(search.matches) <= limit
		})
	}
	slices.SortFunc(search.matches, func(a, b endingMatch) int { return protocol.CompareEndingKeys(a.key, b.key) })
	return search.matches
}

// examine adds the matches that a row has from one sequence to another, both included.
func (s *endingSearch) examine(r *row, first, last uint64) {
	if !s.filter.selects(r) {
		return
	}
	addIfNew := func(seq uint64, life, index int) {
		if seq < first || seq > last {
			return
		}
		key := tasklog.EndingKey{Seq: seq, Task: formatID(r.id), Life: life}
		if protocol.CompareEndingKeys(key, s.After) > 0 {
			s.matches = append(s.matches, endingMatch{key: key, row: r, index: index})
		}
	}
	if s.SpentOver > 0 {
		if facts := r.alertFacts(); facts.spentTotal > s.SpentOver {
			addIfNew(facts.spentSeq, 0, spendingIndex)
		}
	}
	if s.NoEndings {
		return
	}
	for i, ending := range r.endings() {
		if s.statuses.has(ending.status) {
			addIfNew(ending.seq, int(ending.life), i)
		}
	}
}
