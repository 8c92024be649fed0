package index

import (
	"github.com/tasklog-dev/tasklog"
)

// Count fills in what the index knows of a log's health. Copies are not counted.
func (x *Index) Count(health *tasklog.Health) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	health.Tasks = map[tasklog.Status]int{}
	for _, status := range statuses {
		health.Tasks[status] = 0
	}
	for c, n := range x.counts {
		if c.status > 0 && !c.copy {
			health.Tasks[statuses[c.status-1]] += n
		}
	}
	sessions := map[*session]struct{}{}
	for _, r := range x.runs {
		health.Events += r.events
		health.Unreadable += uint64(max(r.unreadable, 0))
		sessions[r.session] = struct{}{}
	}
	health.Runs, health.Sessions = len(x.runs), len(sessions)
	health.Unreadable += x.checkpoint.Totals.Foreign
	health.ServiceEvents, health.Generation = x.checkpoint.Totals.Service, x.Generation.Number
}

// CountTasks counts the tasks that any of the runs spoke of.
func (x *Index) CountTasks(ids []string) tasklog.TaskCounts {
	x.mu.RLock()
	defer x.mu.RUnlock()
	wanted := map[*run]bool{}
	for _, id := range ids {
		wanted[x.runs[id]] = true
	}
	reply := tasklog.TaskCounts{Tasks: map[tasklog.Status]int{}}
	x.byTime.Scan(func(r *row) bool {
		switch c := r.counted(); {
		case !r.runs.any(func(run *run) bool { return wanted[run] }):
		case c.hidden || c.status == 0:
			reply.Hidden++
		default:
			reply.Tasks[statuses[c.status-1]]++
		}
		return true
	})
	return reply
}
