package index

import (
	"cmp"
	"slices"
	"unique"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// run is what the index knows of a run.
type run struct {
	id      string
	session *session
	// revision is the stream sequence of the run's record. It is 0 while only a task has named the run.
	revision uint64
	status   tasklog.RunStatus
	source   sourceCode
	labels   map[string]string
	origin   origin
	// otherSessionIDs holds the session ids that the run saw besides its own session's, each with the
	// revision at which the index learned of it.
	otherSessionIDs map[string]uint64
	// since is when the run started or, if that is unknown, was recorded. Both are in Unix milliseconds.
	since, recorded int64
	events          uint64
	unreadable      int
	// notUnderstood is 0 for a superseded run, whose frames count in the run that read them again.
	notUnderstood int
	agentVersion  string
	// gaps and lostRuns are what the run adds to the metrics, which is nothing if it is superseded.
	gaps, lostRuns int
	// cost is nil for a superseded run too.
	cost []stored.CostSpan
	// singleton is the set of just this run, which most of its tasks share. It is made on first use.
	singleton *runSet
}

func (r *run) setFromView(view *tasklog.Run, revision uint64) {
	r.revision = revision
	r.status = unique.Make(view.Status).Value()
	r.labels = view.Labels
	r.origin = origin{folder: view.Folder, commit: view.Commit, branch: view.Branch, user: view.User}.shared()
	r.recorded = unixMillis(view.RecordedAt)
	r.since = cmp.Or(unixMillis(view.StartedAt), r.recorded)
	r.events = view.Events
	r.unreadable = view.Unreadable
	r.agentVersion = internName(view.AgentVersion)
	r.notUnderstood = view.NotUnderstood
	r.gaps = view.Gaps
	r.lostRuns = 0
	if view.Status == tasklog.RunLost {
		r.lostRuns = 1
	}
	if view.SupersededBy != "" {
		r.notUnderstood = 0
		r.gaps = 0
		r.lostRuns = 0
	}

	seenBefore := r.otherSessionIDs
	r.otherSessionIDs = nil
	for _, id := range view.SessionIDs {
		if id != view.Session {
			r.addOtherSessionID(id, cmp.Or(seenBefore[id], revision))
		}
	}
}

func (r *run) addOtherSessionID(id string, revision uint64) {
	if r.otherSessionIDs == nil {
		r.otherSessionIDs = map[string]uint64{}
	}
	r.otherSessionIDs[id] = revision
}

// putRun adds or updates a run.
func (t *table) putRun(view *tasklog.Run, revision uint64, cost ...stored.CostSpan) {
	r := t.ensureRun(view.Session, view.ID)
	t.detachRun(r)
	r.setFromView(view, revision)
	r.cost = cost
	if view.SupersededBy != "" {
		r.cost = nil
	}
	r.source = t.sources.ensure(view.Source)
	t.attachRun(r)
}

// attachRun adds a run to runs, runsByOtherID and the counts. The run must not change until it is detached.
func (t *table) attachRun(r *run) {
	t.runs[r.id] = r
	t.countRun(r, 1)
	for id := range r.otherSessionIDs {
		if t.runsByOtherID[id] == nil {
			t.runsByOtherID[id] = map[*run]struct{}{}
		}
		t.runsByOtherID[id][r] = struct{}{}
	}
}

// detachRun undoes attachRun.
func (t *table) detachRun(r *run) {
	delete(t.runs, r.id)
	t.countRun(r, -1)
	for id := range r.otherSessionIDs {
		delete(t.runsByOtherID[id], r)
	}
}

// countRun is like countRow.
func (t *table) countRun(r *run, sign int) {
	source := t.sources.entries[r.source]
	source.runs += sign
	t.totals.count(r, source.name, sign)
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
