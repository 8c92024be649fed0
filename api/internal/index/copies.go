package index

import "slices"

// maxSameTaskID bounds the search for copies. Agents' ids are random, so only made-up ones repeat more often.
const maxSameTaskID = 64

// rowsWithTaskID returns up to maxSameTaskID rows that have an agent's id, the latest changed first.
func (t *table) rowsWithTaskID(taskID string) []*row {
	var rows []*row
	for r := t.byTaskID[t.bucketOf(taskID)]; r != nil && len(rows) < maxSameTaskID; r = r.nextInBucket {
		if r.taskID() == taskID {
			rows = append(rows, r)
		}
	}
	return rows
}

// linkCopies decides anew which are copies among the rows that share the agent's id of a row that has
// just been attached. Each copy is linked to the oldest row that it can be a copy of.
func (t *table) linkCopies(attached *row) {
	isAlone := attached.nextInBucket == nil
	if isAlone {
		return
	}
	rows := t.rowsWithTaskID(attached.taskID())
	slices.SortFunc(rows, compareByTime)
	for _, candidate := range rows {
		var original *row
		if i := slices.IndexFunc(rows, candidate.isCopyOf); i >= 0 {
			original = rows[i]
		}
		t.setOriginal(candidate, original)
	}
}

// setOriginal makes an attached row a copy of original or, if that is nil, no copy.
func (t *table) setOriginal(r, original *row) {
	t.classCounts[r.effectiveClass()]--
	r.original = original
	t.classCounts[r.effectiveClass()]++
}

// isCopyOf reports whether r is the same task as other, seen under another session id. The two rows
// must have the same agent's id.
func (r *row) isCopyOf(other *row) bool {
	canBeOriginal := other != r && !other.onlyEndSeen && other.class.source == r.class.source
	if !canBeOriginal {
		return false
	}
	// A forked agent guesses at the end of each task that it finds in its history.
	isGuessAfterFork := r.onlyEndSeen && r.orphaned
	if isGuessAfterFork {
		return true
	}
	// A run that goes on under a new session id may be recorded a second time under that id.
	return other.continuedInto(r.session) && !r.continuedInto(other.session)
}

// continuedInto reports whether one of the task's runs went on under the id of another session.
func (r *row) continuedInto(other *session) bool {
	return r.runs.containsFunc(func(run *run) bool {
		_, saw := run.otherSessionIDs[other.id]
		return saw
	})
}
