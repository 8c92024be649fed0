package index

import (
	"cmp"
	"context"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Endings returns the endings after a position, in order. The filter's Status applies to each ending, and
// not to the present status of its task.
func (x *Index) Endings(ctx context.Context, request protocol.EndingsRequest) (EndingList, error) {
	limit, err := pageLimit(request.Limit)
	if err != nil {
		return EndingList{}, err
	}
	f, err := newFilter(&request.Filter)
	if err != nil {
		return EndingList{}, err
	}
	endingStatuses := f.statuses
	f.statuses = anyCode

	x.mu.RLock()
	f.resolve(x.table)
	// Past the checkpoint, the index may hold only some of an event's endings.
	lastSeq := x.checkpoint.Seq
	matches := x.findEndings(f, endingStatuses, request.After, lastSeq)
	results := make([]*result, min(limit, len(matches)))
	for i := range results {
		results[i] = x.taskResult(matches[i].row)
	}
	x.mu.RUnlock()

	var page EndingList
	fetched, err := x.fetch(ctx, results)
	for i, task := range results[:fetched] {
		// The task may have been pruned since the lock was released.
		record, index := task.record, matches[i].index
		if record != nil && index < len(record.Meta.Endings) {
			page.Endings = append(page.Endings, Ending{Ending: record.Meta.Endings[index], Task: record.View})
		}
	}

	page.More = fetched < len(matches)
	page.Next = tasklog.EndingKey{Seq: lastSeq}
	if page.More && fetched > 0 {
		page.Next = matches[fetched-1].key
	} else if compareEndingKeys(page.Next, request.After) < 0 {
		// An index that is behind the client must not move the client back.
		page.Next = request.After
	}
	return page, err
}

// endingMatch is an ending that a query has found.
type endingMatch struct {
	key tasklog.EndingKey
	row *row
	// index is the ending's position in the task's record.
	index int
}

// findEndings returns, in order, the endings of the selected tasks that have one of the statuses, and that
// lie after a position and no later than lastSeq.
func (t *table) findEndings(f *filter, statuses codeSet, after tasklog.EndingKey, lastSeq uint64) []endingMatch {
	var matches []endingMatch
	t.scan(f, nil, func(r *row) bool {
		for i, ending := range r.endings() {
			isInRange := after.Seq <= ending.seq && ending.seq <= lastSeq
			if !isInRange || !statuses.has(ending.status) || !f.selects(r) {
				continue
			}
			key := tasklog.EndingKey{Seq: ending.seq, Task: formatID(r.id), Life: int(ending.life)}
			if compareEndingKeys(key, after) > 0 {
				matches = append(matches, endingMatch{key: key, row: r, index: i})
			}
		}
		return true
	})
	slices.SortFunc(matches, func(a, b endingMatch) int { return compareEndingKeys(a.key, b.key) })
	return matches
}

// compareEndingKeys orders keys by sequence, task and life. A key without a task comes after every ending
// of its sequence.
func compareEndingKeys(a, b tasklog.EndingKey) int {
	const afterEveryID = "~"
	return cmp.Or(
		cmp.Compare(a.Seq, b.Seq),
		cmp.Compare(cmp.Or(a.Task, afterEveryID), cmp.Or(b.Task, afterEveryID)),
		cmp.Compare(a.Life, b.Life),
	)
}
