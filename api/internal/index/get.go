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

// maxCandidates is how many matches an ambiguous name is answered with.
const maxCandidates = 5

// Task returns the view of the task that ref names: an id, an agent's id, an alias, or a prefix of one.
func (x *Index) Task(ctx context.Context, ref string) (json.RawMessage, error) {
	return x.get(ctx, "task", ref, func() (picks []*pick, names []string) {
		for _, r := range x.resolve(ref) {
			picks = append(picks, x.pick(r))
			names = append(names, fmt.Sprintf("%s (%.40q in session %.40q)", formatID(r.id), r.taskID(), r.session.id))
		}
		return picks, names
	})
}

// resolve returns the tasks that a name fits best. An original stands for its copies.
func (t *table) resolve(ref string) []*row {
	if id, ok := parseID(ref); ok && t.byID[id] != nil && !t.byID[id].gone {
		return []*row{t.byID[id]}
	}
	original := func(r *row) bool { return r.original == nil }
	if rows := slices.DeleteFunc(t.namesakes(ref, maxNamesakes), func(r *row) bool { return !original(r) }); len(rows) > 0 {
		return rows
	}
	var whole, partial []*row
	start, alias := "\x00"+ref, "\x00"+ref+"\x00"
	t.byTime.Reverse(func(r *row) bool {
		switch {
		case strings.Contains(r.names(), alias) && original(r):
			whole = append(whole, r)
		case len(partial) > maxCandidates:
		case hasIDPrefix(r.id, ref), original(r) && (strings.HasPrefix(r.names(), ref) || strings.Contains(r.names(), start)):
			partial = append(partial, r)
		}
		return len(whole) <= maxCandidates
	})
	if whole != nil {
		return whole
	}
	return partial
}

// Run returns the view of the run whose id starts with ref.
func (x *Index) Run(ctx context.Context, ref string) (json.RawMessage, error) {
	return x.get(ctx, "run", ref, func() (picks []*pick, names []string) {
		for id, r := range withPrefix(x.runs, ref) {
			picks, names = append(picks, r.pick()), append(names, id)
		}
		return picks, names
	})
}

// Session returns the view of the session whose id starts with ref.
func (x *Index) Session(ctx context.Context, ref string) (json.RawMessage, error) {
	return x.get(ctx, "session", ref, func() (picks []*pick, names []string) {
		for id := range withPrefix(x.sessions, ref) {
			picks, names = append(picks, &pick{session: id, key: stored.SessionKey}), append(names, fmt.Sprintf("%.60q", id))
		}
		return picks, names
	})
}

// withPrefix returns the entry with the key, or else some whose keys start with it.
func withPrefix[T any](entries map[string]*T, prefix string) map[string]*T {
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

// get returns the one view that find picks, or an error that names the candidates.
func (x *Index) get(ctx context.Context, noun, ref string, find func() ([]*pick, []string)) (json.RawMessage, error) {
	if ref == "" || strings.Contains(ref, "\x00") {
		return nil, protocol.ErrInvalid.Withf("name a %s", noun)
	}
	x.mu.RLock()
	picks, names := find()
	x.mu.RUnlock()
	if len(picks) > 1 {
		slices.Sort(names)
		if len(names) > maxCandidates {
			names = append(names[:maxCandidates], "and more")
		}
		return nil, protocol.ErrAmbiguous.Withf("%.80q fits more than one %s: %s", ref, noun, strings.Join(names, ", "))
	}
	if _, err := x.fetch(ctx, picks); err != nil {
		return nil, err
	}
	if views := viewsOf(picks); len(views) == 1 {
		return views[0], nil
	}
	return nil, protocol.ErrNotFound.Withf("no %s matches %.80q", noun, ref)
}
