package index

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/stored"
)

// searchBytes is how much of each text field can be searched.
const searchBytes = 512

// row is what the index knows of a task. There may be a million, so it is kept small, and the view
// itself stays in the stream.
type row struct {
	id uint64
	// revision is the sequence of the task's record in the stream.
	revision uint64
	// since and lastEvent are in milliseconds.
	since, lastEvent int64
	born             uint64
	tokens           int64
	endings          []ending

	session *session
	runs    []*run
	// names is the task's id and then its aliases, each followed by a NUL.
	names string
	// text is what a search looks in, in lower case.
	text   string
	parent string
	// original is set if the task is a copy.
	original *row
	// namesake is the next task with the same agent's id.
	namesake *row
	work     *work

	class class
	held  stored.Held
	// hearsay and orphaned say whether the task may be a copy, and gone that it was pruned.
	hearsay, orphaned, gone bool
	// relived is true if the task has had more than one life.
	relived bool
	lasted  lasted
}

// ending is what it takes to put a [stored.Ending] in order.
type ending struct {
	seq    uint64
	life   uint32
	status uint8
}

// class is the fields that most filters go by. There are few classes, so each keeps a count.
type class struct {
	status, kind, source uint8
	hidden, copy         bool
}

var statuses, kinds, sources = tasklog.Statuses(), tasklog.Kinds(), tasklog.Sources()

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
}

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
	r.since, r.born, r.held = millis(meta.Since), meta.Born, meta.Held
	r.lastEvent = cmp.Or(millis(v.LastEventAt), r.since)
	r.tokens, r.lasted = -1, lastedOf(v)
	if v.Usage.Tokens != nil {
		r.tokens = *v.Usage.Tokens
	}
	r.endings = make([]ending, len(meta.Endings))
	for i, e := range meta.Endings {
		r.endings[i] = ending{e.Seq, uint32(e.Life), code(statuses, e.Status)}
	}
	r.names = strings.Join(append([]string{v.TaskID}, v.Aliases...), "\x00") + "\x00"
	r.text, r.parent = searchText(v), v.Parent
	r.class = class{code(statuses, v.Status), code(kinds, v.Kind), code(sources, v.Source), !v.Background || v.Ambient, false}
	r.hearsay, r.orphaned, r.relived = meta.Hearsay, v.EndCause == tasklog.EndOrphaned, v.Life > 1
}

func (r *row) taskID() string {
	id, _, _ := strings.Cut(r.names, "\x00")
	return id
}

func (r *row) key() string { return stored.KindTask + "." + formatID(r.id) }

// counted returns the class that the row is counted in. A copy is hidden.
func (r *row) counted() class {
	c := r.class
	c.copy = r.original != nil
	c.hidden = c.hidden || c.copy
	return c
}

func searchText(v *tasklog.Task) string {
	fields := append([]string{v.TaskID, v.Title, v.Command, v.Summary, v.Error}, v.Aliases...)
	if v.Workflow != nil {
		fields = append(fields, v.Workflow.Name)
	}
	for i, field := range fields {
		fields[i] = field[:min(len(field), searchBytes)]
	}
	return strings.ToLower(strings.Join(fields, "\x00"))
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
