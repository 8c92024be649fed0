package index

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

const (
	// maxMetricSources bounds the series of a metric, because any program may name a source.
	maxMetricSources = 100
	// otherSources stands for the rest. No source can have this name.
	otherSources = "_other"
)

// sourceSums accumulates a [protocol.SourceFigures].
type sourceSums struct {
	// endings is indexed by code.
	endings [codeLimit]int
	spent   tasklog.Spent
}

// Figures returns the figures for monitoring as of a time.
func (x *Index) Figures(request protocol.MetricsRequest, now time.Time) (protocol.Figures, error) {
	stalled, err := newFilter(&tasklog.Filter{SilentSince: time.UnixMilli(now.UnixMilli() - request.StalledAfterMS)})
	if err != nil {
		return protocol.Figures{}, err
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	stalled.resolve(x.table)

	var figures protocol.Figures
	for _, run := range x.runs {
		figures.Gaps += run.gaps
		figures.LostRuns += run.lostRuns
	}
	x.bySilence.Scan(func(r *row) bool {
		if stalled.selects(r) {
			figures.StalledTasks++
		}
		if r.class.status == waitingCode && !r.effectiveClass().hidden {
			figures.WaitingTasks++
		}
		return true
	})

	sumsByName, sumsByCode := x.newSourceSums()
	x.byTime.Scan(func(r *row) bool {
		if !r.isCopy() {
			sumsByCode[r.source].add(r)
		}
		return true
	})
	for _, name := range slices.Sorted(maps.Keys(sumsByName)) {
		figures.Sources = append(figures.Sources, sumsByName[name].summarize(name))
	}
	return figures, nil
}

// newSourceSums returns empty sums for each source that has a task. The sources with the fewest tasks share
// one, if there are too many.
func (t *table) newSourceSums() (byName map[tasklog.Source]*sourceSums, byCode []*sourceSums) {
	entries := t.sources.entries
	var codes []int
	for code, entry := range entries {
		if entry != nil && entry.rows > 0 {
			codes = append(codes, code)
		}
	}
	slices.SortFunc(codes, func(a, b int) int {
		return cmp.Or(cmp.Compare(entries[b].rows, entries[a].rows), cmp.Compare(entries[a].name, entries[b].name))
	})
	byName = map[tasklog.Source]*sourceSums{}
	byCode = make([]*sourceSums, len(entries))
	for rank, code := range codes {
		name := cmp.Or(entries[code].name, otherSources)
		if rank >= maxMetricSources {
			name = otherSources
		}
		if byName[name] == nil {
			byName[name] = &sourceSums{}
		}
		byCode[code] = byName[name]
	}
	return byName, byCode
}

func (s *sourceSums) add(r *row) {
	if spent := r.spent(); spent != nil {
		s.spent = s.spent.Plus(*spent)
	}
	if r.class.hidden {
		return
	}
	// A correction replaces the earlier ending of its life.
	statusByLife := map[uint32]code{}
	for _, ending := range r.endings() {
		if corrected, has := statusByLife[ending.life]; has {
			s.endings[corrected]--
		}
		statusByLife[ending.life] = ending.status
		s.endings[ending.status]++
	}
}

func (s *sourceSums) summarize(name tasklog.Source) protocol.SourceFigures {
	figures := protocol.SourceFigures{Name: name, Endings: map[tasklog.Status]int{}, Spent: s.spent}
	for _, status := range allStatuses {
		if status.Finished() {
			figures.Endings[status] = s.endings[codeOf(allStatuses, status)]
		}
	}
	return figures
}
