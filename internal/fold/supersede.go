package fold

import (
	"cmp"

	"github.com/tasklog-dev/tasklog"
)

// A run supersedes another if it is a later release's recording of the same input (rule 11). Both are
// folded, as two recordings of the same lives, so nothing that the older one knew is lost.

// supersede links a run to those that its opening names. It takes from them what was known only when they
// were recorded, such as their labels.
func (s *Session) supersede(run *foldedRun, ids []string) {
	view := &run.view
	view.Supersedes = appendUnique(view.Supersedes, ids...)
	for _, older := range s.supersededBy(run) {
		older.view.SupersededBy = view.ID
		older.dirty = true
		view.Host = cmp.Or(older.view.Host, view.Host)
		view.Folder = cmp.Or(older.view.Folder, view.Folder)
		view.Commit = cmp.Or(older.view.Commit, view.Commit)
		view.Branch = cmp.Or(older.view.Branch, view.Branch)
		view.User = cmp.Or(older.view.User, view.User)
		view.Labels = mergeMaps(older.view.Labels, view.Labels)
	}
}

// supersededBy returns those of the session's runs that a run supersedes.
func (s *Session) supersededBy(run *foldedRun) []*foldedRun {
	var runs []*foldedRun
	for _, id := range run.view.Supersedes {
		if older := s.runByID[id]; older != nil && older != run {
			runs = append(runs, older)
		}
	}
	return runs
}

// closeSuperseded is called when a run closes. The runs that it supersedes close with it, because nobody
// else will come back to them, unless their recorder is still at work. Only they can know how the agent's
// process ended.
func (s *Session) closeSuperseded(event currentEvent) {
	view := &event.run.view
	for _, older := range s.supersededBy(event.run) {
		view.ExitCode = cmp.Or(view.ExitCode, older.view.ExitCode)
		view.Signal = cmp.Or(view.Signal, older.view.Signal)
		if older.isOpen() && !older.state.Heartbeat {
			older.dirty = true
			s.endRun(currentEvent{Event: event.Event, run: older, at: event.at}, tasklog.RunClosed, tasklog.EndRunClosed)
		}
	}
}

// frameScope returns the scope within which the run's frame ids are unique. A run that supersedes another
// has its own, so that the frames which it adds are folded among the others, in their true order.
func (r *foldedRun) frameScope(dialect string) string {
	if len(r.view.Supersedes) > 0 {
		return r.view.ID
	}
	return dialect
}
