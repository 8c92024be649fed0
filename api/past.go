package api

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api/internal/index"
	"github.com/tasklog-dev/tasklog/internal/audit/history"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// listPast lists the tasks of a run or a session as they stood at options.At.
func (c *Client) listPast(ctx context.Context, filter tasklog.Filter, options ListOptions) (*TaskList, error) {
	if options.Page != "" {
		return nil, protocol.ErrInvalid.Withf("a list of the past has no pages")
	}
	if err := cmp.Or(index.CheckFilter(&filter), index.CheckSort(string(options.Sort))); err != nil {
		return nil, err
	}
	origin, err := index.NewOriginFilter(filter.Folder, filter.Commit, filter.Branch, filter.User)
	if err != nil {
		return nil, err
	}
	note, err := c.checkSources(ctx, filter.Source, options)
	if err != nil {
		return nil, err
	}
	scope, err := c.scopeOf(ctx, &filter)
	if err != nil {
		return nil, err
	}

	list := &TaskList{Tasks: []tasklog.Task{}, Note: note}
	var records []stored.Task
	// Two sessions are read only if one goes on from the other, and then a task that both have is one task.
	// As in the index, that holds only for built-in sources.
	originals := map[string]string{}
	for _, session := range scope.sessions {
		past, err := history.At(ctx, c.log, session, options.At, nil, filter.IDs...)
		if err != nil {
			return nil, err
		}
		if past.Now.After(list.At) {
			list.At = past.Now
		}
		matcher := newPastMatcher(&filter, past.State)
		for _, record := range past.TaskRecords() {
			if !scope.includes(&record) {
				continue
			}
			if view := &record.View; registry.IsBuiltIn(view.Source) {
				view.SameAs = originals[view.TaskID]
				originals[view.TaskID] = cmp.Or(view.SameAs, view.ID)
			}
			if matcher.matches(&record) && origin.MatchesTask(&record.View) {
				records = append(records, record)
			}
		}
	}

	slices.SortFunc(records, func(a, b stored.Task) int { return compareRecords(options.Sort, &b, &a) })
	showsHidden := filter.All || len(filter.IDs) > 0
	for _, record := range records {
		hidden := !record.View.Background || record.View.Ambient || record.View.SameAs != ""
		if hidden && !showsHidden {
			list.Hidden++
			continue
		}
		list.Total++
		if len(list.Tasks) < options.limit() {
			list.Tasks = append(list.Tasks, record.View)
		}
	}
	return list, nil
}

// checkSources returns the note or the error that a list of the present gives for a filter's sources.
func (c *Client) checkSources(ctx context.Context, sources []tasklog.Source, options ListOptions) (note string, err error) {
	if len(sources) == 0 {
		return "", nil
	}
	present, err := c.List(ctx, tasklog.Filter{Source: sources}, ListOptions{Limit: 1, AwaitSources: options.AwaitSources})
	if err != nil {
		return "", err
	}
	return present.Note, nil
}

// pastScope is the part of the log that a filter's run and session name.
type pastScope struct {
	// sessions holds the ids of the sessions to fold. The one that the filter names is last, after any that
	// it goes on from.
	sessions []string
	// runs holds the ids of the runs that the filter's session selects. It is nil if the filter has none.
	runs map[string]bool
	// whole is the session whose tasks are all included, even those of runs that the views lack as yet.
	whole string
}

func (s *pastScope) includes(record *stored.Task) bool {
	if s.runs == nil || record.View.Session == s.whole {
		return true
	}
	return slices.ContainsFunc(record.Meta.Runs, func(id string) bool { return s.runs[id] })
}

// scopeOf fails unless the filter names one run or one session.
func (c *Client) scopeOf(ctx context.Context, filter *tasklog.Filter) (*pastScope, error) {
	named, err := c.sessionOf(ctx, filter)
	if err != nil {
		return nil, err
	}
	scope := &pastScope{sessions: []string{named}}
	if filter.Session == "" {
		return scope, nil
	}
	selected, err := c.Runs(ctx, tasklog.RunFilter{Session: filter.Session}, ListOptions{Limit: -1})
	if err != nil {
		return nil, err
	}
	if filter.Run == "" {
		scope.whole = named
	}
	scope.runs = map[string]bool{}
	for _, run := range selected.Runs {
		scope.runs[run.ID] = true
		if filter.Run == "" && !slices.Contains(scope.sessions, run.Session) {
			scope.sessions = slices.Insert(scope.sessions, 0, run.Session)
		}
	}
	return scope, nil
}

// sessionOf returns the id of the one session that a filter's run or session names.
func (c *Client) sessionOf(ctx context.Context, filter *tasklog.Filter) (string, error) {
	switch {
	case filter.Run != "":
		run, err := c.Run(ctx, filter.Run)
		return run.Session, err
	case filter.Session != "":
		session, err := c.Session(ctx, filter.Session)
		return session.ID, err
	}
	return "", protocol.ErrInvalid.Withf("a list of the past needs a filter that names a run or a session")
}

// compareRecords orders tasks from the oldest, or from the one with the fewest tokens.
func compareRecords(sort Sort, a, b *stored.Task) int {
	byTime := cmp.Or(
		cmp.Compare(a.Meta.Since.UnixMilli(), b.Meta.Since.UnixMilli()),
		cmp.Compare(a.Meta.FirstSeq, b.Meta.FirstSeq),
		cmp.Compare(a.View.ID, b.View.ID),
	)
	return cmp.Or(cmp.Compare(tokensToSortBy(sort, &a.View), tokensToSortBy(sort, &b.View)), byTime)
}

// tokensToSortBy returns -1 if the task lacks the figure, or the order is by none.
func tokensToSortBy(sort Sort, task *tasklog.Task) int64 {
	switch {
	case sort == ByTokens && task.Usage.Tokens != nil:
		return *task.Usage.Tokens
	case sort == BySpent && task.Spent != nil:
		return task.Spent.Total()
	}
	return -1
}

// pastMatcher applies a filter to the views of one folded session. The index does the same for all
// sessions on its packed rows, and a property test holds the two to the same results.
type pastMatcher struct {
	filter  *tasklog.Filter
	session history.State
	current []string
}

func newPastMatcher(filter *tasklog.Filter, session history.State) pastMatcher {
	return pastMatcher{filter: filter, session: session, current: session.View().Current}
}

// matches reports whether a task passes every field of the filter but Session and the origin, whether or
// not it is hidden.
func (m pastMatcher) matches(record *stored.Task) bool {
	f := m.filter
	view := &record.View
	inRun := func(run string) bool { return strings.HasPrefix(run, f.Run) }
	return allows(f.Status, view.Status) && allows(f.Kind, view.Kind) && allows(f.Source, view.Source) && allows(f.IDs, view.ID) &&
		(f.Parent == "" || view.Parent == f.Parent) &&
		(!f.Current || slices.Contains(m.current, view.ID)) &&
		slices.ContainsFunc(record.Meta.Runs, inRun) &&
		slices.ContainsFunc(record.Meta.Runs, m.hasLabels) &&
		index.IsWithin(record.Meta.Since.UnixMilli(), f.Since, f.Until) &&
		index.HasText(view, f.Text) &&
		(f.Title == "" || index.TitleKey(view) == f.Title) &&
		(!f.FailedAgents || index.HasFailedAgents(view)) &&
		(f.SilentSince.IsZero() || m.isSilent(record))
}

// allows reports whether a value is among those that a filter wants. An empty list wants any value.
func allows[T comparable](wanted []T, value T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

func (m pastMatcher) hasLabels(run string) bool {
	return len(m.filter.Labels) == 0 || index.HasLabels(m.session.Run(run).Labels, m.filter.Labels)
}

func (m pastMatcher) isSilent(record *stored.Task) bool {
	view := &record.View
	sendsProgress := view.Kind == tasklog.KindAgent || view.Kind == tasklog.KindWorkflow
	lastHeard := cmp.Or(view.LastEventAt, record.Meta.Since)
	return view.Status == tasklog.StatusRunning && (sendsProgress || len(m.filter.Kind) > 0) &&
		lastHeard.UnixMilli() <= m.filter.SilentSince.UnixMilli()
}
