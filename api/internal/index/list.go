package index

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tasklog-dev/tasklog/internal/protocol"
)

var errBadPageToken = protocol.ErrInvalid.Withf("the page token is not one that a list gave out")

// pageLimit returns the size of a page for the limit that a request gave, where 0 means the default.
func pageLimit(requested int) (int, error) {
	if requested < 0 {
		return 0, protocol.ErrInvalid.Withf("the limit cannot be negative")
	}
	return min(cmp.Or(requested, protocol.DefaultLimit), protocol.MaxLimit), nil
}

// CheckSort returns an error unless sort is empty or names an order of lists.
func CheckSort(sort string) error {
	switch sort {
	case "", protocol.SortTime, protocol.SortTokens, protocol.SortSpent:
		return nil
	}
	return protocol.ErrInvalid.Withf("cannot sort by %.40q; use %s, %s or %s", sort, protocol.SortTime, protocol.SortTokens, protocol.SortSpent)
}

// A page token holds the sort keys of the last row of the page before. Pages therefore neither shift nor
// repeat when tasks are added, and a token is valid in any generation.
const taskPageTokenFormat = "%x_%x_%x_%x"

func taskPageToken(last *row, tokens measure) string {
	return fmt.Sprintf(taskPageTokenFormat, tokens(last), last.since, last.firstSeq, last.id)
}

// parseTaskPageToken returns a row that has only its sort keys, or nil for an empty token. Its tokens are
// those of the measure that the list is sorted by.
func parseTaskPageToken(token string) (*row, error) {
	if token == "" {
		return nil, nil
	}
	last := &row{}
	if _, err := fmt.Sscanf(token, taskPageTokenFormat, &last.tokens, &last.since, &last.firstSeq, &last.id); err != nil {
		return nil, errBadPageToken
	}
	return last, nil
}

// List returns a page of tasks, with the newest or those with the most tokens first.
func (x *Index) List(ctx context.Context, request protocol.ListRequest) (TaskList, error) {
	f, err := newFilter(&request.Filter)
	if err != nil {
		return TaskList{}, err
	}
	limit, err := pageLimit(request.Limit)
	if err != nil {
		return TaskList{}, err
	}
	after, err := parseTaskPageToken(request.Page)
	if err != nil {
		return TaskList{}, err
	}
	if err := CheckSort(request.Sort); err != nil {
		return TaskList{}, err
	}
	tokens := latestTokens
	if request.Sort == protocol.SortSpent {
		tokens = spentTokens
	}
	findRows := x.newestRows
	if request.Sort == protocol.SortTokens || request.Sort == protocol.SortSpent {
		findRows = func(f *filter, after *row, limit int) ([]*row, matchCounts) {
			return x.rowsWithMostTokens(f, tokens, after, limit)
		}
	}

	var page TaskList
	x.mu.RLock()
	f.resolve(x.table)
	rows, counts := findRows(f, after, limit+1) // the extra row shows whether another page follows
	results := make([]*result, len(rows))
	pageTokens := make([]string, len(rows))
	for i, r := range rows {
		results[i] = x.taskResult(r)
		pageTokens[i] = taskPageToken(r, tokens)
	}
	page.Cursor = x.newCursor(x.revision, 0).encode()
	x.mu.RUnlock()

	fetched, err := x.fetch(ctx, results[:min(limit, len(results))])
	page.Tasks = viewsOf(results[:fetched])
	page.Total = counts.shown
	page.Hidden = counts.hidden
	if fetched > 0 && fetched < len(results) {
		page.Next = pageTokens[fetched-1]
	}
	return page, err
}

// matchCounts counts the rows that match a filter.
type matchCounts struct{ shown, hidden int }

// add counts matching rows of a class. Duplicates do not count as hidden, because All would not show them.
func (c *matchCounts) add(f *filter, of class, rows int) {
	if f.shows(of) {
		c.shown += rows
	} else if !of.duplicate {
		c.hidden += rows
	}
}

// scan visits rows from the newest until visit returns false. If olderThan is not nil, it starts below that
// row. It uses the filter's Since and IDs to skip rows, but visit must still check that a row matches.
func (t *table) scan(f *filter, olderThan *row, visit func(*row) bool) {
	step := func(r *row) bool {
		isTooOld := !f.Since.IsZero() && r.since < f.Since.UnixMilli()
		if isTooOld {
			return false
		}
		isTooNew := olderThan != nil && compareByTime(r, olderThan) >= 0
		if isTooNew {
			return true
		}
		return visit(r)
	}
	switch {
	case f.ids != nil:
		for _, r := range t.rowsWithIDs(f.ids) {
			if !step(r) {
				return
			}
		}
	case olderThan != nil:
		t.byTime.Descend(olderThan, step)
	default:
		t.byTime.Reverse(step)
	}
}

// rowsWithIDs returns the live rows with the ids, the newest first.
func (t *table) rowsWithIDs(ids map[uint64]bool) []*row {
	var rows []*row
	for id := range ids {
		if r := t.liveRow(id); r != nil {
			rows = append(rows, r)
		}
	}
	slices.SortFunc(rows, func(a, b *row) int { return compareByTime(b, a) })
	return rows
}

// newestRows returns up to limit selected rows that follow after, the newest first. For a first page, where
// after is nil, it also counts all the rows that match.
func (t *table) newestRows(f *filter, after *row, limit int) ([]*row, matchCounts) {
	var counts matchCounts
	isFirstPage := after == nil
	countByScan := isFirstPage && !f.dependsOnlyOnClass()
	if isFirstPage && !countByScan {
		counts = t.countByClass(f)
		// With the total known, the scan can stop at the last row that there is to find.
		limit = min(limit, counts.shown)
		if limit == 0 {
			return nil, counts
		}
	}

	var rows []*row
	t.scan(f, after, func(r *row) bool {
		if !f.matches(r) {
			return true
		}
		isShown := f.shows(r.effectiveClass())
		if isShown && len(rows) < limit {
			rows = append(rows, r)
		}
		if countByScan {
			counts.add(f, r.effectiveClass(), 1)
			return true
		}
		return len(rows) < limit
	})
	return rows, counts
}

// countByClass counts without a scan. It is valid only for a filter that depends only on the class.
func (t *table) countByClass(f *filter) matchCounts {
	var counts matchCounts
	addMatching := func(byClass classCounts) {
		for c, rows := range byClass {
			if f.matchesClass(c) {
				counts.add(f, c, rows)
			}
		}
	}
	if f.sources.matchesAll() {
		addMatching(t.classCounts)
	}
	for _, source := range f.sources.entries {
		addMatching(source.classCounts)
	}
	return counts
}

// rowsWithMostTokens is like newestRows, in descending order of tokens. No tree has that order, so
// every page takes a whole scan.
func (t *table) rowsWithMostTokens(f *filter, tokens measure, after *row, limit int) ([]*row, matchCounts) {
	var counts matchCounts
	top := topByTokens{tokens: tokens, limit: limit}
	t.scan(f, nil, func(r *row) bool {
		if !f.matches(r) {
			return true
		}
		isShown := f.shows(r.effectiveClass())
		counts.add(f, r.effectiveClass(), 1)
		if !isShown {
			return true
		}
		wasOnEarlierPage := after != nil && cmp.Or(cmp.Compare(tokens(r), after.tokens), compareByTime(r, after)) >= 0
		if !wasOnEarlierPage {
			top.offer(r)
		}
		return true
	})
	top.sortAndTrim()
	if after != nil {
		return top.rows, matchCounts{}
	}
	return top.rows, counts
}

// topByTokens keeps the rows with the most tokens among those that it is offered. It sorts only when it has
// gathered several times its limit.
type topByTokens struct {
	tokens measure
	limit  int
	rows   []*row
	// cutoff is the best row that has been trimmed, if any. No row below it can be among the top ones.
	cutoff *row
}

func (t *topByTokens) offer(r *row) {
	if t.cutoff != nil && t.tokens.compare(r, t.cutoff) <= 0 {
		return
	}
	t.rows = append(t.rows, r)
	if len(t.rows) > 4*t.limit {
		t.sortAndTrim()
	}
}

// sortAndTrim leaves at most limit rows, with the most tokens first.
func (t *topByTokens) sortAndTrim() {
	slices.SortFunc(t.rows, func(a, b *row) int { return t.tokens.compare(b, a) })
	if len(t.rows) > t.limit {
		t.cutoff = t.rows[t.limit]
		t.rows = t.rows[:t.limit]
	}
}
