package index

import (
	"cmp"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Stats returns totals over the tasks that a filter selects. It never counts copies, and it fetches no view.
func (x *Index) Stats(request protocol.StatsRequest) (tasklog.Stats, error) {
	f, err := newFilter(&request.Filter)
	if err != nil {
		return tasklog.Stats{}, err
	}
	request.By = cmp.Or(request.By, tasklog.ByKind)
	if err := checkKnown("grouping", tasklog.Groupings(), request.By); err != nil {
		return tasklog.Stats{}, err
	}
	if err := CheckSort(request.Sort); err != nil {
		return tasklog.Stats{}, err
	}
	// The limit is only checked, because here 0 means all groups and there is no maximum.
	if _, err := pageLimit(request.Limit); err != nil {
		return tasklog.Stats{}, err
	}

	stats := tasklog.Stats{By: request.By}
	var total group
	x.mu.RLock()
	f.resolve(x.table)
	grouped := newGrouper(&request, &x.sources)
	cost := newCostScope(f)
	x.scan(f, nil, func(r *row) bool {
		if r.isCopy() || !f.matches(r) {
			return true
		}
		if !f.shows(r.class) {
			stats.Hidden++
			return true
		}
		used := r.totalUsage()
		total.add(r, used)
		grouped.add(r, used)
		cost.add(r)
		return true
	})
	stats.CostUSD = x.costOfRuns(cost.includes)
	x.mu.RUnlock()

	groups := grouped.sorted()
	if request.Limit > 0 && len(groups) > request.Limit {
		stats.MoreGroups = len(groups) - request.Limit
		groups = groups[:request.Limit]
	}
	stats.Total = total.summarize()
	stats.Groups = make([]tasklog.StatsGroup, len(groups))
	for i, group := range groups {
		stats.Groups[i] = group.summarize()
	}
	return stats, nil
}

// usage holds those figures of a task that can be divided among groups.
type usage struct {
	// tokens is negative if it is unknown.
	tokens               int64
	agents, failedAgents uint32
	// spent is nil if it is unknown.
	spent *tasklog.Spent
}

// totalUsage returns the usage of the whole task. A workflow's own tokens include those of its agents, so
// the result has the greater of the two figures and never their sum.
func (r *row) totalUsage() usage {
	total := usage{tokens: r.tokens, spent: r.spent()}
	if r.attribution == nil {
		return total
	}
	var agentTokens int64
	for _, share := range r.attribution.shares {
		agentTokens = addTokens(agentTokens, share.tokens)
		total.agents += share.agents
		total.failedAgents += share.failedAgents
	}
	if agentTokens > 0 {
		total.tokens = max(total.tokens, agentTokens)
	}
	return total
}

// group accumulates the figures of one [tasklog.StatsGroup].
type group struct {
	key                         string
	tasks, agents, failedAgents int
	// statusCounts is indexed by code.
	statusCounts [codeLimit]int32
	tokens       int64
	hasTokens    bool
	spent        tasklog.Spent
	hasSpent     bool
	spentUnknown int
	// durations holds only known ones.
	durations []optionalMillis
	// lastRow is the latest row that was added. It may be added again for another of its runs or models.
	lastRow *row
}

// add counts a row and its usage. Consecutive calls for one row add up the usage, but count the task once.
func (g *group) add(r *row, used usage) {
	g.agents += int(used.agents)
	g.failedAgents += int(used.failedAgents)
	g.tokens = addTokens(g.tokens, used.tokens)
	g.hasTokens = g.hasTokens || used.tokens >= 0
	if used.spent != nil {
		g.spent = g.spent.Plus(*used.spent)
		g.hasSpent = true
	}
	if g.lastRow == r {
		return
	}
	g.lastRow = r
	g.tasks++
	if used.tokens > 0 && r.spent() == nil {
		g.spentUnknown++
	}
	g.statusCounts[r.class.status]++
	if r.duration.isKnown() {
		g.durations = append(g.durations, r.duration)
	}
}

func (g *group) summarize() tasklog.StatsGroup {
	summary := tasklog.StatsGroup{
		Key:          g.key,
		Tasks:        g.tasks,
		Statuses:     map[tasklog.Status]int{},
		Duration:     summarizeDurations(g.durations),
		SpentUnknown: g.spentUnknown,
		Agents:       g.agents,
		FailedAgents: g.failedAgents,
	}
	finished := 0
	for i, status := range allStatuses {
		count := int(g.statusCounts[i+1]) // codes count from 1
		if count == 0 {
			continue
		}
		summary.Statuses[status] = count
		if status.Finished() {
			finished += count
		}
	}
	if finished > 0 {
		summary.FailureRate = new(float64(summary.Statuses[tasklog.StatusFailed]) / float64(finished))
	}
	if g.hasSpent {
		summary.Spent = &g.spent
	}
	if g.hasTokens {
		summary.Tokens = &g.tokens
	}
	return summary
}

// summarizeDurations sorts the durations in place. It returns nil if there are none.
func summarizeDurations(durations []optionalMillis) *tasklog.Durations {
	if len(durations) == 0 {
		return nil
	}
	slices.Sort(durations)
	percentile := func(percent int) int64 {
		nearestRank := (len(durations)*percent + 99) / 100
		return durations[nearestRank-1].millis()
	}
	summary := &tasklog.Durations{Median: percentile(50), P95: percentile(95), Max: percentile(100)}
	for _, duration := range durations {
		summary.Sum += duration.millis()
	}
	return summary
}
