package index

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// Stats returns totals over the rows that pass a filter. It fetches no view.
func (x *Index) Stats(request protocol.StatsRequest) (reply tasklog.Stats, err error) {
	f, err := x.compile(&request.Filter)
	if err != nil {
		return reply, err
	}
	request.By = cmp.Or(request.By, tasklog.ByKind)
	if _, err := bits("grouping", tasklog.Groupings(), []tasklog.Grouping{request.By}); err != nil {
		return reply, err
	}
	if _, err := limitOf(request.Limit); err != nil {
		return reply, err
	}
	g := grouper{StatsRequest: &request, groups: map[string]*group{}, ofRun: map[*run][]*group{}, ofDay: map[int64]*group{}}
	var total group

	x.mu.RLock()
	x.scan(f, nil, func(r *row) bool {
		switch {
		case r.original != nil || !f.admits(r):
		case !f.shows(r.class):
			reply.Hidden++
		default:
			whole := r.portion()
			total.add(r, whole)
			g.add(r, whole)
		}
		return true
	})
	x.mu.RUnlock()

	groups := g.sorted()
	if request.Limit > 0 && len(groups) > request.Limit {
		groups, reply.MoreGroups = groups[:request.Limit], len(groups)-request.Limit
	}
	reply.By, reply.Total, reply.Groups = request.By, total.totals(), make([]tasklog.StatsGroup, len(groups))
	for i, group := range groups {
		reply.Groups[i] = group.totals()
	}
	return reply, nil
}

// portion is what a task brings to a group besides its status and its duration.
type portion struct {
	// tokens is negative if unknown.
	tokens         int64
	agents, failed uint32
}

// portion returns all of a task's. A workflow's tokens are those of its agents over again, so it
// has the greater of the two figures and never their sum.
func (r *row) portion() portion {
	p := portion{tokens: r.tokens}
	if r.work == nil {
		return p
	}
	var tokens int64
	for _, s := range r.work.shares {
		tokens, p.agents, p.failed = addTokens(tokens, s.tokens), p.agents+s.agents, p.failed+s.failed
	}
	if tokens > 0 {
		p.tokens = max(p.tokens, tokens)
	}
	return p
}

// group gathers the figures of some tasks.
type group struct {
	key                   string
	tasks, agents, failed int
	statuses              [16]int32
	tokens                int64
	hasTokens             bool
	durations             []lasted
	// last is the latest row added, which may come again by way of another run or share.
	last *row
}

func (g *group) add(r *row, p portion) {
	g.agents, g.failed = g.agents+int(p.agents), g.failed+int(p.failed)
	g.tokens, g.hasTokens = addTokens(g.tokens, p.tokens), g.hasTokens || p.tokens >= 0
	if g.last == r {
		return
	}
	g.last = r
	g.tasks++
	g.statuses[r.class.status]++
	if r.lasted != 0 {
		g.durations = append(g.durations, r.lasted)
	}
}

func (g *group) totals() tasklog.StatsGroup {
	t := tasklog.StatsGroup{Key: g.key, Tasks: g.tasks, Statuses: map[tasklog.Status]int{}, Agents: g.agents, FailedAgents: g.failed}
	finished := 0
	for i, status := range statuses {
		if n := int(g.statuses[i+1]); n > 0 {
			if t.Statuses[status] = n; status.Finished() {
				finished += n
			}
		}
	}
	if finished > 0 {
		t.FailureRate = new(float64(t.Statuses[tasklog.StatusFailed]) / float64(finished))
	}
	if g.hasTokens {
		t.Tokens = &g.tokens
	}
	if n := len(g.durations); n > 0 {
		slices.Sort(g.durations)
		percentile := func(p int) int64 { return int64(g.durations[(n*p+99)/100-1] - 1) }
		t.Duration = &tasklog.Durations{Median: percentile(50), P95: percentile(95), Max: percentile(100)}
		for _, d := range g.durations {
			t.Duration.Sum += int64(d - 1)
		}
	}
	return t
}

// grouper puts rows in their groups.
type grouper struct {
	*protocol.StatsRequest
	groups map[string]*group
	// ofRun and ofDay save making a key for each row.
	ofRun map[*run][]*group
	ofDay map[int64]*group
}

func (g *grouper) named(key string) *group {
	found := g.groups[key]
	if found == nil {
		found = &group{key: key}
		g.groups[key] = found
	}
	return found
}

func (g *grouper) add(r *row, whole portion) {
	switch {
	case g.By == tasklog.ByDay:
		g.day(r.since).add(r, whole)
	case g.By == tasklog.ByLabel:
		g.addByLabel(r, whole)
	case g.By == tasklog.ByKind && r.class.kind > 0:
		g.named(string(kinds[r.class.kind-1])).add(r, whole)
	case g.By == tasklog.ByWorkflow && r.work != nil:
		g.named(r.work.workflow).add(r, whole)
	case g.By == tasklog.ByModel && r.work != nil:
		g.addByModel(r, whole)
	default:
		g.named("").add(r, whole)
	}
}

func (g *grouper) day(at int64) *group {
	const dayLength = 24 * 60 * 60 * 1000
	if len(g.Zone) > 0 {
		next := sort.Search(len(g.Zone), func(i int) bool { return g.Zone[i].Since.UnixMilli() > at })
		at += 1000 * int64(g.Zone[max(next-1, 0)].Seconds)
	}
	start := at - (at%dayLength+dayLength)%dayLength
	if g.ofDay[start] == nil {
		g.ofDay[start] = g.named(time.UnixMilli(start).UTC().Format(time.DateOnly))
	}
	return g.ofDay[start]
}

func (g *grouper) addByLabel(r *row, whole portion) {
	labelled := false
	for _, run := range r.runs.all {
		for _, group := range g.labelsOf(run) {
			if labelled = true; group.last != r {
				group.add(r, whole)
			}
		}
	}
	if !labelled {
		g.named("").add(r, whole)
	}
}

func (g *grouper) labelsOf(r *run) []*group {
	groups, known := g.ofRun[r]
	if known || len(r.labels) == 0 {
		return groups
	}
	for key, value := range r.labels {
		if g.LabelKey == "" || key == g.LabelKey {
			groups = append(groups, g.named(key+"="+value))
		}
	}
	g.ofRun[r] = groups
	return groups
}

// addByModel divides a workflow's tokens among its agents' models. A workflow may report more than
// its agents have yet, and unless they all use one model, the rest is its own.
func (g *grouper) addByModel(r *row, whole portion) {
	if len(r.work.shares) == 1 {
		g.named(cmp.Or(r.work.shares[0].model, r.work.model)).add(r, whole)
		return
	}
	left := whole.tokens
	for _, s := range r.work.shares {
		g.named(cmp.Or(s.model, r.work.model)).add(r, portion{min(s.tokens, whole.tokens), s.agents, s.failed})
		left -= s.tokens
	}
	if left > 0 || len(r.work.shares) == 0 {
		g.named(r.work.model).add(r, portion{tokens: left})
	}
}

// sorted puts the group without a key last.
func (g *grouper) sorted() []*group {
	return slices.SortedFunc(maps.Values(g.groups), func(a, b *group) int {
		if g.By == tasklog.ByDay || a.key == "" || b.key == "" {
			return cmp.Compare(b.key, a.key)
		}
		return cmp.Or(cmp.Compare(b.tasks, a.tasks), cmp.Compare(a.key, b.key))
	})
}
