package index

import "github.com/tasklog-dev/tasklog"

// FillHealth sets the counts of tasks, runs, sessions, sources, events and frames, and the generation. It counts
// hidden tasks, but not copies.
func (x *Index) FillHealth(health *tasklog.Health) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	health.Tasks = x.countByStatus()
	x.totals.fillHealth(health)
	health.Sources = x.sources.countInLog()
	health.Runs = len(x.runs)
	health.Unreadable += x.checkpoint.Totals.Foreign
	health.ServiceEvents = x.checkpoint.Totals.Service
	health.Generation = x.Generation.Number
}

// countByStatus counts the tasks that are not copies. The result has an entry for every status.
func (t *table) countByStatus() map[tasklog.Status]int {
	counts := map[tasklog.Status]int{}
	for _, status := range allStatuses {
		counts[status] = 0
	}
	for c, rows := range t.classCounts {
		if c.status != unknownCode && !c.copy {
			counts[valueOf(allStatuses, c.status)] += rows
		}
	}
	return counts
}

// CountTasks counts the tasks that any of the runs reported.
func (x *Index) CountTasks(runIDs []string) tasklog.TaskCounts {
	x.mu.RLock()
	defer x.mu.RUnlock()
	wanted := map[*run]bool{}
	for _, id := range runIDs {
		wanted[x.runs[id]] = true
	}
	isWanted := func(r *run) bool { return wanted[r] }

	counts := tasklog.TaskCounts{Tasks: map[tasklog.Status]int{}}
	x.byTime.Scan(func(r *row) bool {
		if !r.runs.containsFunc(isWanted) {
			return true
		}
		if c := r.effectiveClass(); c.hidden || c.status == unknownCode {
			counts.Hidden++
		} else {
			counts.Tasks[valueOf(allStatuses, c.status)]++
		}
		return true
	})
	return counts
}

// CountSessions counts the tasks of each session by status, in one pass over the rows.
func (x *Index) CountSessions(ids []string) map[string]map[tasklog.Status]int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	wanted := map[*session]bool{}
	for _, id := range ids {
		wanted[x.sessions[id]] = true
	}
	counts := map[string]map[tasklog.Status]int{}
	x.byTime.Scan(func(r *row) bool {
		if !wanted[r.session] || r.class.status == unknownCode {
			return true
		}
		if counts[r.session.id] == nil {
			counts[r.session.id] = map[tasklog.Status]int{}
		}
		counts[r.session.id][valueOf(allStatuses, r.class.status)]++
		return true
	})
	return counts
}
