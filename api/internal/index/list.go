package index

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tasklog-dev/tasklog"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

var errBadPage = protocol.ErrInvalid.Withf("the page token is not one that a list gave out")

func limitOf(asked int) (int, error) {
	if asked < 0 {
		return 0, protocol.ErrInvalid.Withf("the limit cannot be negative")
	}
	return min(cmp.Or(asked, protocol.DefaultLimit), protocol.MaxLimit), nil
}

// CheckSort returns an error unless a list can be put in an order.
func CheckSort(sort string) error {
	if sort != "" && sort != protocol.SortTime && sort != protocol.SortTokens {
		return protocol.ErrInvalid.Withf("cannot sort by %.40q; use %s or %s", sort, protocol.SortTime, protocol.SortTokens)
	}
	return nil
}

// A page token is the sort key of the last row before it. So pages neither shift nor repeat when
// tasks are added, and a token is good in any generation.
const pageFormat = "%x_%x_%x_%x"

// List returns a page of tasks, the newest or the largest first.
func (x *Index) List(ctx context.Context, request protocol.ListRequest) (page TaskList, err error) {
	f, err := x.compile(&request.Filter)
	if err != nil {
		return page, err
	}
	limit, err := limitOf(request.Limit)
	if err != nil {
		return page, err
	}
	var after *row
	if request.Page != "" {
		after = &row{}
		if _, err := fmt.Sscanf(request.Page, pageFormat, &after.tokens, &after.since, &after.born, &after.id); err != nil {
			return page, errBadPage
		}
	}
	if err := CheckSort(request.Sort); err != nil {
		return page, err
	}
	find := x.newest
	if request.Sort == protocol.SortTokens {
		find = x.largest
	}

	x.mu.RLock()
	var rows []*row
	rows, page.Total, page.Hidden = find(f, after, limit+1)
	picks, tokens := make([]*pick, len(rows)), make([]string, len(rows))
	for i, r := range rows {
		picks[i], tokens[i] = x.pick(r), fmt.Sprintf(pageFormat, r.tokens, r.since, r.born, r.id)
	}
	page.Cursor = x.cursorAt(x.revision, 0).at(x.revision)
	x.mu.RUnlock()

	n, err := x.fetch(ctx, picks[:min(limit, len(picks))])
	if page.Tasks = viewsOf(picks[:n]); n > 0 && n < len(picks) {
		page.Next = tokens[n-1]
	}
	return page, err
}

// scan visits the rows that a filter could admit, from the newest, or from just before a row.
func (t *table) scan(f *filter, before *row, visit func(*row) bool) {
	older := func(r *row) bool {
		if !f.Since.IsZero() && r.since < f.Since.UnixMilli() {
			return false
		}
		return before != nil && byTime(r, before) >= 0 || visit(r)
	}
	switch {
	case f.ids != nil:
		var rows []*row
		for id := range f.ids {
			if r := t.byID[id]; r != nil && !r.gone {
				rows = append(rows, r)
			}
		}
		slices.SortFunc(rows, func(a, b *row) int { return byTime(b, a) })
		for _, r := range rows {
			if !older(r) {
				return
			}
		}
	case before != nil:
		t.byTime.Descend(before, older)
	default:
		t.byTime.Reverse(older)
	}
}

// newest returns the first rows in order of time and, for a first page, the counts of all.
func (t *table) newest(f *filter, after *row, limit int) (rows []*row, total, hidden int) {
	counting := after == nil && !f.byClassAlone()
	if after == nil && !counting {
		total, hidden = t.countClasses(f)
		if limit = min(limit, total); limit == 0 {
			return nil, total, hidden
		}
	}
	t.scan(f, after, func(r *row) bool {
		if !f.admits(r) {
			return true
		}
		shown := f.shows(r.counted())
		if shown && len(rows) < limit {
			rows = append(rows, r)
		}
		if counting && shown {
			total++
		} else if counting {
			hidden++
		}
		return counting || len(rows) < limit
	})
	return rows, total, hidden
}

func (t *table) countClasses(f *filter) (total, hidden int) {
	for c, n := range t.counts {
		if f.admitsClass(c) && f.shows(c) {
			total += n
		} else if f.admitsClass(c) {
			hidden += n
		}
	}
	return total, hidden
}

// largest is like newest, in order of tokens.
func (t *table) largest(f *filter, after *row, limit int) (rows []*row, total, hidden int) {
	var floor *row
	trim := func() {
		slices.SortFunc(rows, func(a, b *row) int { return byTokens(b, a) })
		if len(rows) > limit {
			rows, floor = rows[:limit], rows[limit]
		}
	}
	t.scan(f, nil, func(r *row) bool {
		switch {
		case !f.admits(r):
		case !f.shows(r.counted()):
			hidden++
		default:
			total++
			if (after == nil || byTokens(r, after) < 0) && (floor == nil || byTokens(r, floor) > 0) {
				if rows = append(rows, r); len(rows) > 4*limit {
					trim()
				}
			}
		}
		return true
	})
	if trim(); after != nil {
		return rows, 0, 0
	}
	return rows, total, hidden
}

// Runs returns a page of runs, the latest recorded first.
func (x *Index) Runs(ctx context.Context, request protocol.RunsRequest) (page RunList, err error) {
	limit, err := limitOf(request.Limit)
	if err != nil {
		return page, err
	}
	if _, err := bits("source", sources, request.Source); err != nil {
		return page, err
	}
	if _, err := bits("run status", []tasklog.RunStatus{tasklog.RunOpen, tasklog.RunClosed, tasklog.RunLost}, request.Status); err != nil {
		return page, err
	}
	const format = "%x_%s"
	var after run
	if _, err := fmt.Sscanf(request.Page, format, &after.recorded, &after.id); err != nil && request.Page != "" {
		return page, errBadPage
	}
	latestFirst := func(a, b *run) int { return cmp.Or(cmp.Compare(b.recorded, a.recorded), cmp.Compare(b.id, a.id)) }
	session := x.sessionRef(request.Session)

	x.mu.RLock()
	var runs []*run
	for _, r := range x.runs {
		if !session.selects(r.session) || !r.passes(&request.RunFilter) {
			continue
		}
		if page.Total++; request.Page == "" || latestFirst(&after, r) < 0 {
			runs = append(runs, r)
		}
	}
	slices.SortFunc(runs, latestFirst)
	var picks []*pick
	var tokens []string
	for _, r := range runs[:min(limit, len(runs))] {
		picks, tokens = append(picks, r.pick()), append(tokens, fmt.Sprintf(format, r.recorded, r.id))
	}
	x.mu.RUnlock()

	n, err := x.fetch(ctx, picks)
	if page.Runs = viewsOf(picks[:n]); n > 0 && n < len(runs) {
		page.Next = tokens[n-1]
	}
	return page, err
}

func (r *run) passes(f *tasklog.RunFilter) bool {
	return r.revision != 0 && HasLabels(r.labels, f.Labels) && IsWithin(r.since, f.Since, f.Until) &&
		(len(f.Status) == 0 || slices.Contains(f.Status, r.status)) && (len(f.Source) == 0 || slices.Contains(f.Source, r.source))
}

func (r *run) pick() *pick {
	return &pick{session: r.session.id, key: stored.KindRun + "." + r.id, revision: r.revision}
}
