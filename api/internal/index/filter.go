package index

import (
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// filter is a [tasklog.Filter] that has been checked, and compiled to run over many rows.
//
// A row matches if it fits every field but All. It is selected if it matches and is not hidden. The two
// are kept apart because a list counts the matching rows that are hidden.
type filter struct {
	*tasklog.Filter
	statuses, kinds codeSet
	// pastStatuses is the statuses of Filter.Status in the form of row.pastStatuses.
	pastStatuses stored.StatusSet
	// ids is nil unless the filter names tasks.
	ids map[uint64]bool
	// words is Filter.Text, as searchWords returns it.
	words   []string
	session sessionMatcher
	sources sourceMatcher
	origin  OriginFilter
}

// CheckFilter returns an error if a filter has a value that no task can have. It does not check sources,
// which depend on the log.
func CheckFilter(spec *tasklog.Filter) error {
	_, err := newFilter(spec)
	return err
}

// newFilter checks and compiles a filter. A query must call resolve before it matches rows.
func newFilter(spec *tasklog.Filter) (*filter, error) {
	f := &filter{Filter: spec, words: searchWords(spec.Text)}
	var err error
	f.statuses, err = codeSetOf("status", allStatuses, spec.Status)
	if err != nil {
		return nil, err
	}
	f.kinds, err = codeSetOf("kind", allKinds, spec.Kind)
	if err != nil {
		return nil, err
	}
	f.ids, err = parseIDSet(spec.IDs)
	if err != nil {
		return nil, err
	}
	f.origin, err = NewOriginFilter(spec.Folder, spec.Commit, spec.Branch, spec.User)
	if err != nil {
		return nil, err
	}
	for _, status := range allStatuses {
		if f.statuses.has(codeOf(allStatuses, status)) {
			f.pastStatuses |= stored.StatusSetOf(status)
		}
	}
	if !spec.SilentSince.IsZero() {
		f.narrowToSilentCandidates()
	}
	return f, nil
}

// resolve looks up the filter's session and sources. It must be called with the lock held, and holds for as long
// as the lock is.
func (f *filter) resolve(t *table) {
	f.session = t.matchSession(f.Session)
	f.sources = t.sources.match(f.Source)
}

// narrowToSilentCandidates keeps only running tasks and, unless the filter names kinds, only those kinds
// that report progress.
func (f *filter) narrowToSilentCandidates() {
	f.statuses &= codeOf(allStatuses, tasklog.StatusRunning).asSet()
	if len(f.Kind) == 0 {
		f.kinds = codeOf(allKinds, tasklog.KindAgent).asSet() | codeOf(allKinds, tasklog.KindWorkflow).asSet()
	}
}

// parseIDSet returns nil for an empty list.
func parseIDSet(texts []string) (map[uint64]bool, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	ids := map[uint64]bool{}
	for _, text := range texts {
		id, ok := parseID(text)
		if !ok {
			return nil, protocol.ErrInvalid.Withf("%.40q is not a whole task id of 16 hex digits", text)
		}
		ids[id] = true
	}
	return ids, nil
}

// dependsOnlyOnClass reports whether a row's class and source alone decide if it matches.
func (f *filter) dependsOnlyOnClass() bool {
	usesIDs := f.ids != nil || f.Session != "" || f.Run != "" || f.Parent != ""
	usesText := len(f.words) > 0 || f.Title != "" || len(f.Labels) > 0 || !f.origin.matchesAll()
	usesTime := !f.Since.IsZero() || !f.Until.IsZero() || !f.SilentSince.IsZero()
	return !usesIDs && !usesText && !usesTime && !f.Current && !f.FailedAgents
}

// selects reports whether a list with this filter would hold the row.
func (f *filter) selects(r *row) bool {
	return !r.removed && f.matches(r) && f.shows(r.effectiveClass())
}

// shows reports whether the matching rows of a class are listed, and not just counted as hidden.
func (f *filter) shows(c class) bool {
	if c.duplicate {
		return f.ids != nil
	}
	return !c.hidden || f.showsHidden()
}

func (f *filter) showsHidden() bool { return f.All || f.ids != nil }

// matches reports whether a row fits the filter, whether or not it is hidden.
func (f *filter) matches(r *row) bool {
	return f.matchesClass(r.class) &&
		f.sources.matches(r.source) &&
		f.matchesStableFields(r) &&
		f.matchesText(r) &&
		(f.Title == "" || r.title() == f.Title) &&
		(!f.FailedAgents || r.totalUsage().failedAgents > 0) &&
		f.matchesSilence(r) &&
		f.matchesCurrent(r)
}

func (f *filter) matchesClass(c class) bool {
	return f.statuses.has(c.status) && f.kinds.has(c.kind)
}

// matchesStableFields checks those fields that a task keeps matching once it has matched them.
func (f *filter) matchesStableFields(r *row) bool {
	return f.matchesID(r) &&
		IsWithin(r.since, f.Since, f.Until) &&
		f.session.matchesRow(r) &&
		f.origin.matchesRow(r) &&
		(f.Parent == "" || r.parent() == f.Parent) &&
		(f.Run == "" || r.hasRunWithPrefix(f.Run)) &&
		(len(f.Labels) == 0 || r.hasRunWithLabels(f.Labels))
}

func (f *filter) matchesID(r *row) bool { return f.ids == nil || f.ids[r.id] }

func (r *row) hasRunWithPrefix(prefix string) bool {
	return r.runs.containsFunc(func(run *run) bool { return strings.HasPrefix(run.id, prefix) })
}

func (r *row) hasRunWithLabels(labels map[string]string) bool {
	return r.runs.containsFunc(func(run *run) bool { return HasLabels(run.labels, labels) })
}

// matchesText must agree with [HasText].
func (f *filter) matchesText(r *row) bool {
	for _, word := range f.words {
		startsID := len(word) >= minIDSearch && hasIDPrefix(r.id, word)
		if !startsID && !strings.Contains(r.searchText(), word) {
			return false
		}
	}
	return true
}

func (f *filter) matchesSilence(r *row) bool {
	return f.SilentSince.IsZero() || r.lastEvent <= f.SilentSince.UnixMilli()
}

func (f *filter) matchesCurrent(r *row) bool {
	return !f.Current || slices.Contains(r.session.current, r.id)
}

// mayHaveSelected reports whether the filter could have selected an earlier state of the row, so that a
// watcher may be holding the task. The index keeps no earlier states, so it errs towards true: a needless
// removal does no harm, but a missing one leaves the watcher with an outdated task.
func (f *filter) mayHaveSelected(r *row) bool {
	if r.removed {
		// A tombstone has nothing but its id and its session.
		return f.matchesID(r) && f.session.mayHaveMatched(r.session)
	}
	statusMatched := r.pastStatuses&f.pastStatuses != 0
	wasShown := f.showsHidden() || r.pastStatuses&stored.WasShown != 0
	if !statusMatched || !wasShown {
		return false
	}
	// Any task may have been of the kind "other" until a frame gave its real kind.
	kindMatched := f.kinds.has(r.class.kind) || f.kinds.has(codeOf(allKinds, tasklog.KindOther))
	if !kindMatched || !f.sources.matches(r.source) || !f.matchesStableFields(r) {
		return false
	}
	// A new life replaces the summary and the error, so an earlier life may have had any text.
	return r.resumed || f.matchesText(r)
}

// IsWithin reports whether a time in Unix milliseconds is at or after since, and before until.
// A zero bound does not apply.
func IsWithin(at int64, since, until time.Time) bool {
	if !since.IsZero() && at < since.UnixMilli() {
		return false
	}
	return until.IsZero() || at < until.UnixMilli()
}

// minIDSearch is how long a word must be to be looked for at the start of ids. Shorter ones would match by chance.
const minIDSearch = 8

// searchWords returns the distinct words of a search, in lower case.
func searchWords(text string) []string {
	words := strings.Fields(strings.ToLower(text))
	slices.Sort(words)
	return slices.Compact(words)
}

// HasText reports whether a view has every word of a search.
func HasText(view *tasklog.Task, text string) bool {
	searchText := searchTextOf(view)
	for _, word := range searchWords(text) {
		startsID := len(word) >= minIDSearch && strings.HasPrefix(view.ID, word)
		if !startsID && !strings.Contains(searchText, word) {
			return false
		}
	}
	return true
}

// HasFailedAgents reports whether [tasklog.Filter.FailedAgents] keeps a view.
func HasFailedAgents(view *tasklog.Task) bool {
	hasFailure := func(share modelShare) bool { return share.failedAgents > 0 }
	return view.Workflow != nil && slices.ContainsFunc(modelSharesOf(view.Workflow.Agents), hasFailure)
}

// HasLabels reports whether a run's labels include all that are wanted.
func HasLabels(labels, wanted map[string]string) bool {
	for key, want := range wanted {
		if value, ok := labels[key]; !ok || value != want {
			return false
		}
	}
	return true
}
