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

// noKey is the key of the group for tasks that have no value for the grouping.
const noKey = ""

// grouper adds rows to the groups that a request asks for.
type grouper struct {
	request *protocol.StatsRequest
	sources *sourceTable
	byKey   map[string]*group
	// byRun and byDay cache lookups in byKey, so that no key is formatted for each row.
	byRun map[*run][]*group
	byDay map[int64]*group
}

func newGrouper(request *protocol.StatsRequest, sources *sourceTable) *grouper {
	return &grouper{
		request: request,
		sources: sources,
		byKey:   map[string]*group{},
		byRun:   map[*run][]*group{},
		byDay:   map[int64]*group{},
	}
}

func (g *grouper) ensureGroup(key string) *group {
	found := g.byKey[key]
	if found == nil {
		found = &group{key: key}
		g.byKey[key] = found
	}
	return found
}

// add adds a row with its total usage to every group that it belongs to.
func (g *grouper) add(r *row, total usage) {
	by := g.request.By
	switch {
	case by == tasklog.ByDay:
		g.dayGroup(r.since).add(r, total)
	case by == tasklog.ByLabel:
		g.addByLabel(r, total)
	case by == tasklog.BySource:
		g.ensureGroup(string(g.sources.entries[r.source].name)).add(r, total)
	case by == tasklog.ByTitle:
		g.ensureGroup(r.title()).add(r, total)
	case by == tasklog.ByFolder:
		g.ensureGroup(r.origin().folder).add(r, total)
	case by == tasklog.ByKind && r.class.kind != unknownCode:
		g.ensureGroup(string(valueOf(allKinds, r.class.kind))).add(r, total)
	case by == tasklog.ByWorkflow && r.attribution != nil:
		g.ensureGroup(r.attribution.workflow).add(r, total)
	case by == tasklog.ByModel && r.attribution != nil:
		g.addByModel(r, total)
	default:
		g.ensureGroup(noKey).add(r, total)
	}
}

// dayGroup returns the group for the date that a time in Unix milliseconds has in the request's zone.
func (g *grouper) dayGroup(at int64) *group {
	const dayMillis = 24 * 60 * 60 * 1000
	local := at + zoneOffsetMillis(g.request.Zone, at)
	sinceMidnight := (local%dayMillis + dayMillis) % dayMillis // never negative, even before 1970
	midnight := local - sinceMidnight

	day := g.byDay[midnight]
	if day == nil {
		day = g.ensureGroup(time.UnixMilli(midnight).UTC().Format(time.DateOnly))
		g.byDay[midnight] = day
	}
	return day
}

// zoneOffsetMillis returns how far a zone is ahead of UTC at a time in Unix milliseconds.
func zoneOffsetMillis(zone []protocol.Offset, at int64) int64 {
	if len(zone) == 0 {
		return 0
	}
	firstLater := sort.Search(len(zone), func(i int) bool { return zone[i].Since.UnixMilli() > at })
	return 1000 * int64(zone[max(firstLater-1, 0)].Seconds)
}

// addByLabel adds a row to the group of each label of its runs, once even if several runs have the label.
func (g *grouper) addByLabel(r *row, total usage) {
	hasLabel := false
	for _, run := range r.runs.all {
		for _, group := range g.labelGroups(run) {
			hasLabel = true
			if group.lastRow != r {
				group.add(r, total)
			}
		}
	}
	if !hasLabel {
		g.ensureGroup(noKey).add(r, total)
	}
}

// labelGroups returns a group for each label of a run that the request asks about.
func (g *grouper) labelGroups(r *run) []*group {
	groups, cached := g.byRun[r]
	if cached || len(r.labels) == 0 {
		return groups
	}
	for key, value := range r.labels {
		if g.request.LabelKey == "" || key == g.request.LabelKey {
			groups = append(groups, g.ensureGroup(key+"="+value))
		}
	}
	g.byRun[r] = groups
	return groups
}

// addByModel divides a workflow's usage among its agents' models. A workflow may report more tokens than its
// agents have reported so far. The remainder goes to the agents' model if they all use the same, and
// otherwise to the workflow's own. A task without agents goes to its own model.
func (g *grouper) addByModel(r *row, total usage) {
	ownModel, shares := r.attribution.model, r.attribution.shares
	if total.spent != nil && (len(shares) > 1 || r.attribution.spentByModel != nil) {
		g.addSpentByModel(r)
		total.spent = nil
	}
	if len(shares) == 1 {
		g.ensureGroup(cmp.Or(shares[0].model, ownModel)).add(r, total)
		return
	}
	remainder := total.tokens
	for _, share := range shares {
		// If the task's tokens are unknown, which is negative, min makes the share's unknown too.
		used := usage{tokens: min(share.tokens, total.tokens), agents: share.agents, failedAgents: share.failedAgents}
		g.ensureGroup(cmp.Or(share.model, ownModel)).add(r, used)
		remainder -= share.tokens
	}
	if remainder > 0 || len(shares) == 0 {
		g.ensureGroup(ownModel).add(r, usage{tokens: remainder, spent: total.spent})
	}
}

// addSpentByModel divides what a workflow has spent among its agents' models. If it is not known which spent what,
// all goes to the workflow's own model.
func (g *grouper) addSpentByModel(r *row) {
	of := r.attribution
	if of.spentByModel == nil {
		g.ensureGroup(of.model).add(r, usage{tokens: unknownTokens, spent: of.spent})
	}
	for model, spent := range of.spentByModel {
		if spent.Total() > 0 {
			g.ensureGroup(truncate(model, maxNameBytes)).add(r, usage{tokens: unknownTokens, spent: &spent})
		}
	}
}

// sorted returns days from the newest, and other groups from the largest, unless the request sorts by tokens.
// The group without a key comes last.
func (g *grouper) sorted() []*group {
	return slices.SortedFunc(maps.Values(g.byKey), func(a, b *group) int {
		// Descending order of keys puts both the newest day first and the empty key last.
		if a.key == noKey || b.key == noKey {
			return cmp.Compare(b.key, a.key)
		}
		byTokens := cmp.Compare(g.sortedTokens(b), g.sortedTokens(a))
		if g.request.By == tasklog.ByDay {
			return cmp.Or(byTokens, cmp.Compare(b.key, a.key))
		}
		return cmp.Or(byTokens, cmp.Compare(b.tasks, a.tasks), cmp.Compare(a.key, b.key))
	})
}

// sortedTokens returns a group's tokens by the measure that the request sorts by, or 0 if it sorts by none.
func (g *grouper) sortedTokens(of *group) int64 {
	switch g.request.Sort {
	case protocol.SortTokens:
		return of.tokens
	case protocol.SortSpent:
		return of.spent.Total()
	}
	return 0
}
