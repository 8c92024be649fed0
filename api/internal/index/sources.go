package index

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

// sourceCode stands for a source in a row. It is the source's position in sourceTable.entries.
// Code 0 is the empty name, which a tombstone has, and so does a run whose record has not been read.
type sourceCode uint32

// sourceEntry is what the index knows of a source.
type sourceEntry struct {
	name tasklog.Source
	// isBuiltIn caches [registry.IsBuiltIn].
	isBuiltIn bool
	// classCounts is the source's share of table.classCounts.
	classCounts classCounts
	rows, runs  int
}

// isInLog reports whether the source has a task or a run. It is false again once they are all pruned.
func (e *sourceEntry) isInLog() bool {
	return e.name != "" && (e.runs > 0 || e.rows > 0)
}

// sourceTable gives each source a code when it first appears. Any program may name a source, so there may be
// any number. A code is never given again, and means nothing in another table.
type sourceTable struct {
	entries []*sourceEntry
	codes   map[tasklog.Source]sourceCode
}

func newSourceTable() sourceTable {
	sources := sourceTable{codes: map[tasklog.Source]sourceCode{}}
	sources.ensure("")
	return sources
}

// ensure returns the code of a source, and adds the source if it is new.
func (s *sourceTable) ensure(name tasklog.Source) sourceCode {
	if known, ok := s.codes[name]; ok {
		return known
	}
	entry := &sourceEntry{
		name:        tasklog.Source(strings.Clone(string(name))),
		isBuiltIn:   registry.IsBuiltIn(name),
		classCounts: classCounts{},
	}
	added := sourceCode(len(s.entries))
	s.codes[entry.name] = added
	s.entries = append(s.entries, entry)
	return added
}

// countInLog counts the sources that have a task or a run.
func (s *sourceTable) countInLog() int {
	count := 0
	for _, entry := range s.entries {
		if entry.isInLog() {
			count++
		}
	}
	return count
}

// sourceMatcher holds the sources that a filter selects. The zero value selects all.
type sourceMatcher struct {
	// wanted is indexed by code. It is nil if the filter names no source.
	wanted []bool
	// entries holds each wanted source once.
	entries []*sourceEntry
}

// match resolves the names in a filter. The result is valid for as long as the lock is held.
func (s *sourceTable) match(names []tasklog.Source) sourceMatcher {
	if len(names) == 0 {
		return sourceMatcher{}
	}
	m := sourceMatcher{wanted: make([]bool, len(s.entries))}
	for _, name := range names {
		if known, ok := s.codes[name]; ok && !m.wanted[known] {
			m.wanted[known] = true
			m.entries = append(m.entries, s.entries[known])
		}
	}
	return m
}

func (m *sourceMatcher) matchesAll() bool { return m.wanted == nil }

func (m *sourceMatcher) matches(source sourceCode) bool { return m.matchesAll() || m.wanted[source] }

// AbsentSources returns, in order and once each, those of the names that no task and no run has as its source.
func (x *Index) AbsentSources(names []tasklog.Source) []tasklog.Source {
	x.mu.RLock()
	defer x.mu.RUnlock()
	absent := slices.DeleteFunc(slices.Clone(names), func(name tasklog.Source) bool {
		known, ok := x.sources.codes[name]
		return ok && x.sources.entries[known].isInLog()
	})
	slices.Sort(absent)
	return slices.Compact(absent)
}

// Sources returns the sources that have a task or a run, from the one with the most tasks.
func (x *Index) Sources(request protocol.SourcesRequest) (protocol.SourceList, error) {
	limit, err := pageLimit(request.Limit)
	if err != nil {
		return protocol.SourceList{}, err
	}
	sources := []protocol.SourceCount{}
	x.mu.RLock()
	for _, entry := range x.sources.entries {
		if entry.isInLog() && strings.HasPrefix(string(entry.name), request.Prefix) {
			sources = append(sources, protocol.SourceCount{Name: entry.name, Tasks: entry.classCounts.originals(), Runs: entry.runs})
		}
	}
	x.mu.RUnlock()

	slices.SortFunc(sources, func(a, b protocol.SourceCount) int {
		return cmp.Or(cmp.Compare(b.Tasks, a.Tasks), cmp.Compare(a.Name, b.Name))
	})
	return protocol.SourceList{Sources: sources[:min(limit, len(sources))], Total: len(sources)}, nil
}
