package index

import (
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// copySearchReach bounds the search for copies, in rows on either side of a row's time. Agents' ids are random,
// so only made-up ones repeat more often.
const copySearchReach = 64

// maxStartSkew is how far two recordings may differ on when a task started.
const maxStartSkew = time.Minute

// linkCopies decides anew which are copies among the rows that share the agent's id of a row that has
// just been attached. Each copy is linked to the oldest row that it can be a copy of.
func (t *table) linkCopies(attached *row) {
	if !t.sourceOf(attached).isBuiltIn {
		return
	}
	rows := t.byTaskID.around(attached, copySearchReach)
	for _, candidate := range rows {
		if !t.mayBeCopy(candidate) {
			continue
		}
		var original *row
		if i := slices.IndexFunc(rows, candidate.isCopyOf); i >= 0 {
			original = rows[i]
		}
		t.setOriginal(candidate, original)
	}
}

// mayBeCopy is false only for a row that is a copy of no other, and spares comparing it with each. Only
// built-in agents fork. In any other source, people name the tasks, and a name that repeats is another task.
func (t *table) mayBeCopy(r *row) bool {
	hasSignOfCopy := r.onlyEndSeen || r.copyRank.startMayBeCopied() || t.runsByOtherID[r.session.id] != nil
	return hasSignOfCopy && t.sourceOf(r).isBuiltIn
}

// unlinkCopies makes an attached row neither a copy nor an original.
func (t *table) unlinkCopies(r *row) {
	t.setOriginal(r, nil)
	for _, linked := range slices.Clone(t.copies[r]) {
		t.setOriginal(linked, nil)
	}
}

// setOriginal makes an attached row a copy of original or, if that is nil, no copy.
func (t *table) setOriginal(r, original *row) {
	former := r.original
	if former == original {
		return
	}
	if former != nil {
		t.copies[former] = slices.DeleteFunc(t.copies[former], func(linked *row) bool { return linked == r })
		if len(t.copies[former]) == 0 {
			delete(t.copies, former)
		}
	}
	if original != nil {
		t.copies[original] = append(t.copies[original], r)
	}
	t.countRow(r, -1)
	r.original = original
	t.countRow(r, 1)
}

// isCopyOf reports whether r is the same task as other, seen under another session id. The two rows
// must have the same agent's id.
func (r *row) isCopyOf(other *row) bool {
	canBeOriginal := other != r && !other.onlyEndSeen && other.source == r.source
	if !canBeOriginal {
		return false
	}
	// A forked agent guesses at the end of each task that it finds in its history, and may repeat a real end.
	hasSameEnd := r.class.status == other.class.status && other.copyRank.startMayBeCopied()
	isCopiedEnd := r.onlyEndSeen && (r.copyRank.isOrphaned() || hasSameEnd)
	if isCopiedEnd || r.isCopiedStartOf(other) {
		return true
	}
	if other.isCopiedStartOf(r) {
		return false
	}
	// A run that goes on under a new session id may be recorded a second time under that id.
	return other.continuedInto(r.session) && !r.continuedInto(other.session)
}

// isCopiedStartOf reports whether r's start is a fork's copy of other's. If nothing tells the two apart, the one
// that was recorded first is the original. A task that only the fork has resumed is no mere copy.
func (r *row) isCopiedStartOf(other *row) bool {
	startedTogether := max(r.since-other.since, other.since-r.since) <= maxStartSkew.Milliseconds()
	if !r.copyRank.startMayBeCopied() || !startedTogether || (r.resumed && !other.resumed) {
		return false
	}
	return cmp.Or(cmp.Compare(r.copyRank, other.copyRank), cmp.Compare(r.firstSeq, other.firstSeq)) > 0
}

// copyRank is higher the more a task looks like a fork's copy. It goes by the task's start, and then by its end:
// only the original is told of the true end, and only a copy has to guess.
type copyRank uint8

// The ranks of ends. A copyRank is one of these, plus ranksOfEnds for each level of [stored.TaskMeta.CopyLikelihood].
const (
	reportedEnd copyRank = iota
	otherEnd
	guessedEnd
	ranksOfEnds
)

func copyRankOf(record *stored.Task) copyRank {
	ofStart := copyRank(record.Meta.CopyLikelihood) * ranksOfEnds
	switch record.View.EndCause {
	case tasklog.EndReported:
		return ofStart + reportedEnd
	case tasklog.EndOrphaned:
		return ofStart + guessedEnd
	default:
		return ofStart + otherEnd
	}
}

func (c copyRank) startMayBeCopied() bool { return c >= ranksOfEnds }

func (c copyRank) isOrphaned() bool { return c%ranksOfEnds == guessedEnd }

// continuedInto reports whether one of the task's runs went on under the id of another session.
func (r *row) continuedInto(other *session) bool {
	return r.runs.containsFunc(func(run *run) bool {
		_, saw := run.otherSessionIDs[other.id]
		return saw
	})
}
