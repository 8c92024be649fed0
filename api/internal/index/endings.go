package index

import (
	"cmp"
	"context"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

func compareEndings(a, b tasklog.EndingKey) int {
	// A key without a task stands after every ending of its sequence.
	const last = "~"
	return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(cmp.Or(a.Task, last), cmp.Or(b.Task, last)), cmp.Compare(a.Life, b.Life))
}

// Endings returns the endings after a position, in order.
func (x *Index) Endings(ctx context.Context, request protocol.EndingsRequest) (page EndingList, err error) {
	limit, err := limitOf(request.Limit)
	if err != nil {
		return page, err
	}
	f, err := x.compile(&request.Filter)
	if err != nil {
		return page, err
	}
	wanted := f.statuses
	f.statuses = 1<<16 - 1

	type found struct {
		key    tasklog.EndingKey
		ending int
		row    *row
	}
	var all []found
	x.mu.RLock()
	// Past the checkpoint, the index may hold only some of an event's endings.
	page.Next = tasklog.EndingKey{Seq: x.checkpoint.Seq}
	x.scan(f, nil, func(r *row) bool {
		for i, e := range r.endings() {
			if e.seq < request.After.Seq || e.seq > page.Next.Seq || wanted&(1<<e.status) == 0 || !f.passes(r) {
				continue
			}
			if key := (tasklog.EndingKey{Seq: e.seq, Task: formatID(r.id), Life: int(e.life)}); compareEndings(key, request.After) > 0 {
				all = append(all, found{key, i, r})
			}
		}
		return true
	})
	slices.SortFunc(all, func(a, b found) int { return compareEndings(a.key, b.key) })
	picks := make([]*pick, min(limit, len(all)))
	for i := range picks {
		picks[i] = x.pick(all[i].row)
	}
	x.mu.RUnlock()

	n, err := x.fetch(ctx, picks)
	for i, p := range picks[:n] {
		if p.record != nil && all[i].ending < len(p.record.Meta.Endings) {
			page.Endings = append(page.Endings, Ending{Ending: p.record.Meta.Endings[all[i].ending], Task: p.record.View})
		}
	}
	if page.More = n < len(all); page.More && n > 0 {
		page.Next = all[n-1].key
	} else if compareEndings(page.Next, request.After) < 0 {
		page.Next = request.After
	}
	return page, err
}
