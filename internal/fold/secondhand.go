package fold

import (
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// This file weighs what a parent's file says of a task against what the task's own file says (rule 14).
// Either may be folded first, and either may be missing.

// isWitness reports whether a run can show that the task's latest life goes on. The run must be at that life, and
// if it has only heard of the life, no run may be there that has seen it.
func (t *foldedTask) isWitness(inRun *taskInRun) bool {
	latest := t.latestLife().Serial
	hasSeenIt := func(other *taskInRun) bool { return other.Life == latest && !other.Secondhand }
	return inRun.Life == latest && (!inRun.Secondhand || !slices.ContainsFunc(t.state.Runs, hasSeenIt))
}

// outranks reports whether the life's end stands against an update because one of the two is secondhand.
// The task's own outcome is best, then a secondhand one, and then an end with an unknown outcome.
func (l *foldedLife) outranks(update *source.Update) bool {
	hasOutcome := l.EndCause == tasklog.EndReported && l.Status != tasklog.StatusEnded
	if l.Secondhand {
		return hasOutcome && update.Status == tasklog.StatusEnded
	}
	return hasOutcome && update.Secondhand
}
