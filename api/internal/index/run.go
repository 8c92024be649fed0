package index

import (
	"cmp"
	"slices"
	"unique"

	"github.com/tasklog-dev/tasklog"
)

// session is what the index knows of a session.
type session struct {
	id string
	// current holds the ids in [tasklog.Session.Current].
	current []uint64
}

// run is what the index knows of a run.
type run struct {
	id      string
	session *session
	// revision is the stream sequence of the run's record. It is 0 while only a task has named the run.
	revision uint64
	status   tasklog.RunStatus
	source   tasklog.Source
	labels   map[string]string
	// otherSessionIDs holds the session ids that the run saw besides its own session's.
	otherSessionIDs []string
	// since is when the run started or, if that is unknown, was recorded. Both are in Unix milliseconds.
	since, recorded int64
	events          uint64
	unreadable      int
	// singleton is the set of just this run, which most of its tasks share. It is made on first use.
	singleton *runSet
}

func (r *run) setFromView(view *tasklog.Run) {
	r.status = unique.Make(view.Status).Value()
	r.source = unique.Make(view.Source).Value()
	r.labels = view.Labels
	r.recorded = unixMillis(view.RecordedAt)
	r.since = cmp.Or(unixMillis(view.StartedAt), r.recorded)
	r.events = view.Events
	r.unreadable = view.Unreadable
	r.otherSessionIDs = nil
	for _, id := range view.SessionIDs {
		if id != view.Session {
			r.otherSessionIDs = append(r.otherSessionIDs, id)
		}
	}
}

// runSet holds the runs that reported a task. It is immutable, so rows can share one. A row points to
// it because a pointer takes a third of the room of a slice.
type runSet struct{ all []*run }

var emptyRunSet = &runSet{}

// runSetOf returns a set of the runs, which is a shared one if possible. It does not keep the slice.
func runSetOf(runs []*run) *runSet {
	switch len(runs) {
	case 0:
		return emptyRunSet
	case 1:
		only := runs[0]
		if only.singleton == nil {
			only.singleton = &runSet{all: slices.Clone(runs)}
		}
		return only.singleton
	default:
		return &runSet{all: slices.Clone(runs)}
	}
}

func (s *runSet) containsFunc(match func(*run) bool) bool { return slices.ContainsFunc(s.all, match) }
