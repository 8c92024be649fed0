package index

import (
	"cmp"
	"strings"
)

// session is what the index knows of a session. It stays after it is pruned, because tombstones point to it.
type session struct {
	id string
	// current holds the ids in [tasklog.Session.Current].
	current []uint64
	// runCount is how many of the table's runs are the session's. It is 0 once the session is pruned.
	runCount int
}

// hasSession reports whether a session that has not been pruned has an id as its own.
func (t *table) hasSession(id string) bool {
	return t.sessions[id] != nil && t.sessions[id].runCount > 0
}

// sessionMatcher holds what a session's id, or a prefix of ids, selects.
//
// A run may see other ids than that of its session. If no session has such an id, it is another name for
// the run's whole session, as after /clear. If one has, as after a fork, the id selects that session and
// those runs of others that saw it.
type sessionMatcher struct {
	// idOrPrefix is empty to select everything.
	idOrPrefix string
	// exact is true if idOrPrefix is a whole id, which wins over prefix matches.
	exact bool
	// renamed holds the sessions that are selected by another name, each with the revision since which it has been.
	renamed map[*session]uint64
	// runs holds the runs that are selected without their sessions.
	runs map[*run]bool
	// fitsOtherID is true if idOrPrefix fits an id that a run of another session saw, even a pruned run.
	fitsOtherID bool
}

// matchSession resolves an id or a prefix. The result is valid for as long as the lock is held.
func (t *table) matchSession(idOrPrefix string) sessionMatcher {
	m := sessionMatcher{idOrPrefix: idOrPrefix}
	if idOrPrefix == "" {
		return m
	}
	m.renamed = map[*session]uint64{}
	m.runs = map[*run]bool{}
	m.exact = t.sessions[idOrPrefix] != nil || t.runsByOtherID[idOrPrefix] != nil
	if m.exact {
		m.addRunsThatSaw(t, idOrPrefix)
		return m
	}
	for id := range t.runsByOtherID {
		if m.fits(id) {
			m.addRunsThatSaw(t, id)
		}
	}
	return m
}

func (m *sessionMatcher) addRunsThatSaw(t *table, id string) {
	runs, seen := t.runsByOtherID[id]
	m.fitsOtherID = m.fitsOtherID || seen
	hasOwnSession := t.hasSession(id)
	for run := range runs {
		if hasOwnSession {
			m.runs[run] = true
		} else if !m.fits(run.session.id) {
			seenAt := run.otherSessionIDs[id]
			m.renamed[run.session] = min(seenAt, cmp.Or(m.renamed[run.session], seenAt))
		}
	}
}

func (m *sessionMatcher) fits(id string) bool {
	if m.exact {
		return id == m.idOrPrefix
	}
	return strings.HasPrefix(id, m.idOrPrefix)
}

func (m *sessionMatcher) matchesSession(s *session) bool {
	_, isRenamed := m.renamed[s]
	return isRenamed || m.fits(s.id)
}

func (m *sessionMatcher) matchesRun(r *run) bool { return m.runs[r] || m.matchesSession(r.session) }

func (m *sessionMatcher) matchesRow(r *row) bool {
	return m.matchesSession(r.session) || (len(m.runs) > 0 && r.runs.containsFunc(m.matchesRun))
}

// mayHaveMatched reports whether a pruned task of a session could have been selected. The runs that saw the
// id may have been pruned with it, so the answer errs towards true.
func (m *sessionMatcher) mayHaveMatched(s *session) bool {
	return m.matchesSession(s) || m.fitsOtherID
}

// widenedAfter reports whether a session came to be selected after a revision. Its tasks then began to
// match without a change of their own.
func (m *sessionMatcher) widenedAfter(revision uint64) bool {
	for _, since := range m.renamed {
		if since > revision {
			return true
		}
	}
	return false
}
