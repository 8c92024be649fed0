package index

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// row is what the index knows of a task. The view itself stays in the stream.
//
// There may be a million rows, so a row is small and has few pointers for the garbage collector to follow.
// The order of its fields avoids padding, and a test limits its size.
type row struct {
	id uint64
	// revision is the stream sequence of the task's record.
	revision uint64
	// since is when the task first started or, if that is unknown, was recorded. lastEvent is the time of
	// its latest event, or else since. Both are in Unix milliseconds.
	since, lastEvent int64
	// firstSeq is the log sequence of the task's first event. It orders rows with the same since.
	firstSeq uint64
	// tokens is negative if the task has reported none.
	tokens int64

	// session and runs are never nil, even in a tombstone.
	session *session
	runs    *runSet
	// original is nil unless the task is a copy. Change it with table.setOriginal, which keeps the counts.
	original *row
	// attribution is nil for a task with no model, no workflow and nothing spent.
	attribution *attribution
	packed

	source sourceCode
	// class leaves out whether the task is a copy. effectiveClass adds that.
	class class
	// pastStatuses holds every status that the task has had, including the present one.
	pastStatuses stored.StatusSet
	// onlyEndSeen is true if the log has nothing of the task but an ending.
	onlyEndSeen bool
	copyRank    copyRank
	// removed is true while the row is in neither table.byTime nor table.byTaskID. Outside an update of
	// the table, that makes it the tombstone of a pruned task.
	removed bool
	// resumed is true if the task has had more than one life.
	resumed  bool
	duration optionalMillis
}

// unknownTokens is the tokens of a row whose task has reported none.
const unknownTokens = -1

// setFromRecord sets the fields that depend on the task's record alone, and not on the rest of the table.
func (r *row) setFromRecord(record *stored.Task) {
	view, meta := &record.View, &record.Meta
	r.since = unixMillis(meta.Since)
	r.lastEvent = cmp.Or(unixMillis(view.LastEventAt), r.since)
	r.firstSeq = meta.FirstSeq
	r.tokens = unknownTokens
	if view.Usage.Tokens != nil {
		r.tokens = *view.Usage.Tokens
	}
	r.packed = pack(record)
	r.class = classOf(view)
	r.pastStatuses = meta.PastStatuses
	r.onlyEndSeen = meta.OnlyEndSeen
	r.copyRank = copyRankOf(record)
	r.resumed = view.Life > 1
	r.duration = finishedDuration(view)
}

// recordKey returns the key of the task's record within its session.
func (r *row) recordKey() string { return stored.KindTask + "." + formatID(r.id) }

func (r *row) isCopy() bool { return r.original != nil }

// effectiveClass returns the class by which the row is counted and shown. A copy is always hidden.
func (r *row) effectiveClass() class {
	effective := r.class
	effective.copy = r.isCopy()
	effective.duplicate = effective.copy && r.copyRank.startMayBeCopied() && !r.copyRank.isOrphaned()
	effective.hidden = effective.hidden || effective.copy
	return effective
}

// compareByTime orders rows from the oldest. No two rows are equal.
func compareByTime(a, b *row) int {
	return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.firstSeq, b.firstSeq), cmp.Compare(a.id, b.id))
}

// measure gives a figure of tokens by which to sort rows. It is negative if the task has none.
type measure func(*row) int64

func latestTokens(r *row) int64 { return r.tokens }

func spentTokens(r *row) int64 {
	if spent := r.spent(); spent != nil {
		return spent.Total()
	}
	return unknownTokens
}

// compare orders rows from the fewest tokens, and then from the oldest.
func (m measure) compare(a, b *row) int {
	return cmp.Or(cmp.Compare(m(a), m(b)), compareByTime(a, b))
}

// idDigits is the length of a [tasklog.Task.ID], which is a uint64 in hexadecimal.
const idDigits = 16

// parseID reports false for anything but a whole task id.
func parseID(text string) (uint64, bool) {
	id, err := strconv.ParseUint(text, 16, 64)
	return id, err == nil && len(text) == idDigits
}

func formatID(id uint64) string { return fmt.Sprintf("%016x", id) }

// hasIDPrefix is strings.HasPrefix(formatID(id), prefix) without the allocation, since it runs for every row.
func hasIDPrefix(id uint64, prefix string) bool {
	const hexDigits = "0123456789abcdef"
	if len(prefix) > idDigits {
		return false
	}
	for i := range len(prefix) {
		digit := (id >> (60 - 4*i)) & 0xf
		if prefix[i] != hexDigits[digit] {
			return false
		}
	}
	return true
}

// unixMillis returns 0 for the zero time.
func unixMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// optionalMillis is a duration in four bytes. It holds the milliseconds plus 1, so that 0 can mean
// unknown, and it saturates at 49 days.
type optionalMillis uint32

func (d optionalMillis) isKnown() bool { return d != 0 }

// millis is valid only for a known duration.
func (d optionalMillis) millis() int64 { return int64(d - 1) }

// finishedDuration returns how long the task's latest life took. That is unknown until the life is over.
func finishedDuration(view *tasklog.Task) optionalMillis {
	if !view.Finished {
		return 0
	}
	elapsed, known := view.Elapsed(time.Time{})
	if !known || elapsed < 0 {
		return 0
	}
	return optionalMillis(min(elapsed.Milliseconds()+1, math.MaxUint32))
}
