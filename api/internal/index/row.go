package index

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unique"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// row is what the index knows of a task. There may be a million, so it is kept small and has few
// pointers for the collector to follow. The view itself stays in the stream.
type row struct {
	id uint64
	// revision is the sequence of the task's record in the stream.
	revision uint64
	// since and lastEvent are in milliseconds.
	since, lastEvent int64
	born             uint64
	tokens           int64

	session *session
	runs    *runSet
	// original is set if the task is a copy.
	original *row
	// namesake is the next task with the same agent's id.
	namesake *row
	work     *work
	packed

	class class
	held  stored.StatusSet
	// hearsay and orphaned say whether the task may be a copy, and gone that it was pruned.
	hearsay, orphaned, gone bool
	// relived is true if the task has had more than one life.
	relived bool
	lasted  lasted
}

// class is the fields that most filters go by. There are few classes, so each keeps a count.
type class struct {
	status, kind, source uint8
	hidden, copy         bool
}

var statuses, kinds, sources = tasklog.Statuses(), tasklog.Kinds(), registry.Sources()

// code returns a value's place in its list, counting from 1. An unknown value is 0.
func code[T comparable](list []T, value T) uint8 { return uint8(slices.Index(list, value) + 1) }

type session struct {
	id string
	// current is the session's current list.
	current []uint64
}

type run struct {
	id       string
	session  *session
	revision uint64
	status   tasklog.RunStatus
	source   tasklog.Source
	labels   map[string]string
	// sessionIDs holds the ids that the run saw besides its session's.
	sessionIDs []string
	// since and recorded are in milliseconds.
	since, recorded int64
	events          uint64
	unreadable      int
	// alone is the set of just this run, which most of its tasks share.
	alone *runSet
}

// runSet is the runs that spoke of a task. It never changes.
type runSet struct{ all []*run }

var noRuns = &runSet{}

func setOf(runs []*run) *runSet {
	if len(runs) == 0 {
		return noRuns
	} else if len(runs) > 1 {
		return &runSet{slices.Clone(runs)}
	}
	if runs[0].alone == nil {
		runs[0].alone = &runSet{slices.Clone(runs)}
	}
	return runs[0].alone
}

func (s *runSet) any(holds func(*run) bool) bool { return slices.ContainsFunc(s.all, holds) }

func parseID(id string) (uint64, bool) {
	n, err := strconv.ParseUint(id, 16, 64)
	return n, err == nil && len(id) == 16
}

func formatID(id uint64) string { return fmt.Sprintf("%016x", id) }

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// fill sets what a row takes from its record alone.
func (r *row) fill(record *stored.Task) {
	v, meta := &record.View, &record.Meta
	r.since, r.born, r.held = millis(meta.Since), meta.FirstSeq, meta.PastStatuses
	r.lastEvent = cmp.Or(millis(v.LastEventAt), r.since)
	r.tokens, r.lasted = -1, lastedOf(v)
	if v.Usage.Tokens != nil {
		r.tokens = *v.Usage.Tokens
	}
	r.packed = pack(record)
	r.class = class{code(statuses, v.Status), code(kinds, v.Kind), code(sources, v.Source), !v.Background || v.Ambient, false}
	r.hearsay, r.orphaned, r.relived = meta.OnlyEndSeen, v.EndCause == tasklog.EndOrphaned, v.Life > 1
}

func (r *row) key() string { return stored.KindTask + "." + formatID(r.id) }

// counted returns the class that the row is counted in. A copy is hidden.
func (r *row) counted() class {
	c := r.class
	c.copy = r.original != nil
	c.hidden = c.hidden || c.copy
	return c
}

func (r *run) fill(v *tasklog.Run) {
	r.status, r.source, r.labels = unique.Make(v.Status).Value(), unique.Make(v.Source).Value(), v.Labels
	r.recorded = millis(v.RecordedAt)
	r.since = cmp.Or(millis(v.StartedAt), r.recorded)
	r.events, r.unreadable = v.Events, v.Unreadable
	r.sessionIDs = nil
	for _, id := range v.SessionIDs {
		if id != v.Session {
			r.sessionIDs = append(r.sessionIDs, id)
		}
	}
}

// byTime orders rows from the oldest.
func byTime(a, b *row) int {
	return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.born, b.born), cmp.Compare(a.id, b.id))
}

func byTokens(a, b *row) int { return cmp.Or(cmp.Compare(a.tokens, b.tokens), byTime(a, b)) }
