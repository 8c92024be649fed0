package index

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// A page token of runs holds the sort keys of the last run of the page before.
const runPageTokenFormat = "%x_%s"

func runPageToken(last *run) string { return fmt.Sprintf(runPageTokenFormat, last.recorded, last.id) }

// parseRunPageToken returns a run that has only its sort keys, or nil for an empty token.
func parseRunPageToken(token string) (*run, error) {
	if token == "" {
		return nil, nil
	}
	last := &run{}
	if _, err := fmt.Sscanf(token, runPageTokenFormat, &last.recorded, &last.id); err != nil {
		return nil, errBadPageToken
	}
	return last, nil
}

// Runs returns a page of runs, the latest recorded first.
func (x *Index) Runs(ctx context.Context, request protocol.RunsRequest) (RunList, error) {
	limit, err := pageLimit(request.Limit)
	if err != nil {
		return RunList{}, err
	}
	if err := checkRunFilter(&request.RunFilter); err != nil {
		return RunList{}, err
	}
	origin, err := NewOriginFilter(request.Folder, request.Commit, request.Branch, request.User)
	if err != nil {
		return RunList{}, err
	}
	after, err := parseRunPageToken(request.Page)
	if err != nil {
		return RunList{}, err
	}

	var results []*result
	var pageTokens []string
	x.mu.RLock()
	runs, total := x.latestRuns(&request.RunFilter, &origin, after)
	for _, run := range runs[:min(limit, len(runs))] {
		results = append(results, runResult(run))
		pageTokens = append(pageTokens, runPageToken(run))
	}
	var cost *float64
	if after == nil {
		cost = totalCost(slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return len(r.cost) == 0 }))
	}
	x.mu.RUnlock()

	fetched, err := x.fetch(ctx, results)
	page := RunList{Runs: viewsOf(results[:fetched])}
	page.Total = total
	page.CostUSD = cost
	if fetched > 0 && fetched < len(runs) {
		page.Next = pageTokens[fetched-1]
	}
	return page, err
}

func checkRunFilter(f *tasklog.RunFilter) error {
	runStatuses := []tasklog.RunStatus{tasklog.RunOpen, tasklog.RunClosed, tasklog.RunLost}
	return checkKnown("run status", runStatuses, f.Status...)
}

// latestRuns returns, in order, every matching run that follows after, which is nil for a first page.
// The total includes the runs of earlier pages.
func (t *table) latestRuns(f *tasklog.RunFilter, origin *OriginFilter, after *run) (runs []*run, total int) {
	session := t.matchSession(f.Session)
	sources := t.sources.match(f.Source)
	for _, run := range t.runs {
		isInScope := session.matchesRun(run) && sources.matches(run.source) && origin.matches(run.origin)
		if !isInScope || !run.matches(f) {
			continue
		}
		total++
		if after == nil || compareLatestFirst(after, run) < 0 {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, compareLatestFirst)
	return runs, total
}

func compareLatestFirst(a, b *run) int {
	return cmp.Or(cmp.Compare(b.recorded, a.recorded), cmp.Compare(b.id, a.id))
}

// matches checks every field of the filter but Session, Source and the origin. A run whose record has not
// been read never matches.
func (r *run) matches(f *tasklog.RunFilter) bool {
	hasRecord := r.revision != 0
	return hasRecord &&
		HasLabels(r.labels, f.Labels) &&
		IsWithin(r.since, f.Since, f.Until) &&
		(len(f.Status) == 0 || slices.Contains(f.Status, r.status))
}
