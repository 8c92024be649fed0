package index

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// maxCandidates is how many matches the error for an ambiguous name lists. A search stops at one more
// than that, which shows that the list is incomplete.
const maxCandidates = 5

// candidate is a record that a name may refer to.
type candidate struct {
	result *result
	// description tells the candidate from the others in an error.
	description string
}

// Task returns the view of the task that ref names: an id, an agent's id, an alias, or a prefix of one.
func (x *Index) Task(ctx context.Context, ref string) (json.RawMessage, error) {
	return x.getOne(ctx, "task", ref, x.taskCandidates)
}

// Run returns the view of the run whose id is ref, or else starts with ref.
func (x *Index) Run(ctx context.Context, ref string) (json.RawMessage, error) {
	return x.getOne(ctx, "run", ref, x.runCandidates)
}

// Session returns the view of the session whose id is ref, or else starts with ref. The id may be another
// name for the session; see sessionMatcher.
func (x *Index) Session(ctx context.Context, ref string) (json.RawMessage, error) {
	return x.getOne(ctx, "session", ref, x.sessionCandidates)
}

// getOne returns the view of the only candidate for ref. It calls find with the lock held. Its errors call
// the record a noun.
func (x *Index) getOne(ctx context.Context, noun, ref string, find func(ref string) []candidate) (json.RawMessage, error) {
	if ref == "" || strings.Contains(ref, separator) {
		return nil, protocol.ErrInvalid.Withf("name a %s by its id, or by the start of it", noun)
	}
	x.mu.RLock()
	candidates := find(ref)
	x.mu.RUnlock()

	if len(candidates) > 1 {
		return nil, ambiguousError(noun, ref, candidates)
	}
	if len(candidates) == 1 {
		only := candidates[0].result
		if _, err := x.fetch(ctx, []*result{only}); err != nil {
			return nil, err
		}
		if only.record != nil {
			return only.record.View, nil
		}
	}
	return nil, protocol.ErrNotFound.Withf("no %s matches %.80q", noun, ref)
}

// ambiguousError lists the first few candidates in their order, one on each line.
func ambiguousError(noun, ref string, candidates []candidate) error {
	lines := []string{fmt.Sprintf("%.80q fits more than one %s; name one by its id:", ref, noun)}
	for _, listed := range candidates[:min(len(candidates), maxCandidates)] {
		lines = append(lines, listed.description)
	}
	if len(candidates) > maxCandidates {
		lines = append(lines, "and more")
	}
	return protocol.ErrAmbiguous.Withf("%s", strings.Join(lines, "\n  "))
}

// taskCandidates returns the newest first.
func (x *Index) taskCandidates(ref string) []candidate {
	var candidates []candidate
	for _, r := range x.resolveTask(ref) {
		candidates = append(candidates, candidate{result: x.taskResult(r), description: x.describeTask(r)})
	}
	return candidates
}

// describeTask returns a row's id, and what tells it from other tasks of the same name.
func (t *table) describeTask(r *row) string {
	status := tasklog.Status("unknown")
	if r.class.status != unknownCode {
		status = valueOf(allStatuses, r.class.status)
	}
	since := time.UnixMilli(r.since).UTC().Format(time.RFC3339)
	source := textfmt.Clean(string(t.sourceOf(r).name))
	return fmt.Sprintf("%s  %s  %-9s  %.40q from %.40s in session %.40q", formatID(r.id), since, status, r.taskID(), source, r.session.id)
}

func (x *Index) runCandidates(ref string) []candidate {
	var candidates []candidate
	found := lookUpPrefix(x.runs, ref)
	for _, id := range slices.Sorted(maps.Keys(found)) {
		candidates = append(candidates, candidate{result: runResult(found[id]), description: id})
	}
	return candidates
}

func (x *Index) sessionCandidates(ref string) []candidate {
	matcher := x.matchSession(ref)
	found := map[string]bool{}
	if x.hasSession(ref) {
		found[ref] = true
	} else if !matcher.exact {
		for id := range x.sessions {
			if matcher.fits(id) && x.hasSession(id) && len(found) <= maxCandidates {
				found[id] = true
			}
		}
	}
	for session := range matcher.renamed {
		found[session.id] = true
	}

	var candidates []candidate
	for _, id := range slices.Sorted(maps.Keys(found)) {
		candidates = append(candidates, candidate{
			result:      &result{session: id, key: stored.SessionKey},
			description: fmt.Sprintf("%.60q", id),
		})
	}
	return candidates
}

// resolveTask returns the newest rows that a name fits best. It tries a whole id, an agent's id, an alias,
// and then a prefix of any of those. A copy is found only by its id or a prefix of that, since its other names
// are its original's too.
func (t *table) resolveTask(ref string) []*row {
	if id, ok := parseID(ref); ok {
		if r := t.liveRow(id); r != nil {
			return []*row{r}
		}
	}
	var originals []*row
	for r := range t.byTaskID.newestFirst(ref) {
		if !r.isCopy() {
			originals = append(originals, r)
		}
		if len(originals) > maxCandidates {
			break
		}
	}
	if len(originals) > 0 {
		return originals
	}
	byAlias, byPrefix := t.searchNames(ref)
	if len(byAlias) > 0 {
		return byAlias
	}
	return byPrefix
}

// searchNames scans for the newest rows that have ref as an alias, and for those that have it as a prefix
// of their id, agent's id or an alias.
func (t *table) searchNames(ref string) (byAlias, byPrefix []*row) {
	// Among a row's names, each alias stands between two separators.
	aliasPrefix := separator + ref
	wholeAlias := separator + ref + separator
	hasPrefix := func(r *row) bool {
		if hasIDPrefix(r.id, ref) {
			return true
		}
		return !r.isCopy() && (strings.HasPrefix(r.names(), ref) || strings.Contains(r.names(), aliasPrefix))
	}
	t.byTime.Reverse(func(r *row) bool {
		switch {
		case strings.Contains(r.names(), wholeAlias) && !r.isCopy():
			byAlias = append(byAlias, r)
		case len(byPrefix) <= maxCandidates && hasPrefix(r):
			byPrefix = append(byPrefix, r)
		}
		return len(byAlias) <= maxCandidates
	})
	return byAlias, byPrefix
}

// lookUpPrefix returns the entry whose key is prefix, or else some entries whose keys start with it.
func lookUpPrefix[T any](entries map[string]*T, prefix string) map[string]*T {
	if entry := entries[prefix]; entry != nil {
		return map[string]*T{prefix: entry}
	}
	found := map[string]*T{}
	for key, entry := range entries {
		if strings.HasPrefix(key, prefix) && len(found) <= maxCandidates {
			found[key] = entry
		}
	}
	return found
}
