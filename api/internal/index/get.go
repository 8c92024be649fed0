package index

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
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
		return nil, protocol.ErrAmbiguous.Withf("%.80q fits more than one %s: %s", ref, noun, describeCandidates(candidates))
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

func describeCandidates(candidates []candidate) string {
	descriptions := make([]string, len(candidates))
	for i := range candidates {
		descriptions[i] = candidates[i].description
	}
	slices.Sort(descriptions)
	if len(descriptions) > maxCandidates {
		descriptions = append(descriptions[:maxCandidates], "and more")
	}
	return strings.Join(descriptions, ", ")
}

func (x *Index) taskCandidates(ref string) []candidate {
	var candidates []candidate
	for _, r := range x.resolveTask(ref) {
		candidates = append(candidates, candidate{
			result:      x.taskResult(r),
			description: fmt.Sprintf("%s (%.40q in session %.40q)", formatID(r.id), r.taskID(), r.session.id),
		})
	}
	return candidates
}

func (x *Index) runCandidates(ref string) []candidate {
	var candidates []candidate
	for id, run := range lookUpPrefix(x.runs, ref) {
		candidates = append(candidates, candidate{result: runResult(run), description: id})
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
	for id := range found {
		candidates = append(candidates, candidate{
			result:      &result{session: id, key: stored.SessionKey},
			description: fmt.Sprintf("%.60q", id),
		})
	}
	return candidates
}

// resolveTask returns the rows that a name fits best. It tries a whole id, an agent's id, an alias, and then
// a prefix of any of those. A copy is found only by its id or a prefix of that, since its other names are
// its original's too.
func (t *table) resolveTask(ref string) []*row {
	if id, ok := parseID(ref); ok {
		if r := t.liveRow(id); r != nil {
			return []*row{r}
		}
	}
	originals := slices.DeleteFunc(t.rowsWithTaskID(ref), (*row).isCopy)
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
