package fold

import (
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// This file decides which life of a task an update is about (rule 7). That is easy if the update has the
// id of a known life. But frames need not have such ids, a recording may begin in the middle of a life,
// and two recordings of the same lives may be folded in either order.

// chooseLife returns the life that an update is about, which it adds if it is new, and records that the
// update's run has come that far.
func (s *Session) chooseLife(event currentEvent, task *foldedTask, inRun *taskInRun, update *source.Update) *foldedLife {
	life := s.matchLife(event, task, inRun, update)
	liveAgain := update.Signal == source.SetStatus && life == task.latestLife() && life.endedByAgent() && !inRun.isInside(life, update)
	if life == nil || liveAgain {
		life = s.addLife(event, task, inRun, update)
	}
	task.mayNeedEnding(life)

	isStart := update.Signal == source.Start
	if isStart {
		task.identify(life, update.Life, update.Call)
		inRun.addStart(life)
	}
	if update.ByTime && isReportedNotification(update) {
		life.NotifiedIn = appendUnique(life.NotifiedIn, inRun.Run)
		inRun.Notification = notificationDigest(update)
	}

	// A run only moves forward through a task's lives, with one exception. Until it has recorded a start,
	// the life that it is at is an assumption, which its first start corrects.
	movesForward := inRun.Life == 0 || life.index > task.currentLife(inRun).index
	correctsAssumption := isStart && len(inRun.Starts) == 1 && inRun.Life != life.Serial
	if movesForward || correctsAssumption {
		inRun.Life = life.Serial
		inRun.Ended = false
	}
	return life
}

// isInside reports whether the run, at an update, is known to be in a life and has not recorded its end.
// If the life has ended all the same, the run is a second recording that is catching up.
func (r *taskInRun) isInside(life *foldedLife, update *source.Update) bool {
	namesLife := update.Life != "" && update.Life == life.Key
	return (r.sawStartOf(life) || namesLife) && !r.Ended
}

// matchLife returns the life that an update is about, or nil if the caller has to add one.
func (s *Session) matchLife(event currentEvent, task *foldedTask, inRun *taskInRun, update *source.Update) *foldedLife {
	if life := task.lives.byKey[update.Life]; life != nil {
		return life
	}
	isStart := update.Signal == source.Start
	switch {
	case update.ByTime && isStart:
		return task.matchStartByTime(inRun, update)
	case update.ByTime:
		return s.matchByTime(event, task, inRun, update)
	case isStart:
		return task.matchStart(inRun, update)
	case update.Life == "":
		return task.matchWithoutKey(inRun, update)
	default:
		return task.matchNewKey(inRun, update)
	}
}

// matchStart returns the known life that a start belongs to, or nil if the start begins a new one.
// If the start has a life id, no life has that id yet.
func (t *foldedTask) matchStart(inRun *taskInRun, start *source.Update) *foldedLife {
	if life := t.findStartedInOtherRun(inRun, start); life != nil {
		return life
	}
	if life := t.findAwaitingStart(inRun, start); life != nil {
		return life
	}
	if life := t.lifeBySerial(inRun.Life); life != nil && life.isRepeatedStart(inRun, start) {
		return life
	}
	return nil
}

// hasOtherKey reports whether the life and a start both have ids. The start's id is that of no known
// life, so the two differ.
func (l *foldedLife) hasOtherKey(start *source.Update) bool { return l.Key != "" && start.Life != "" }

// findStartedInOtherRun returns the life for a start that another run has recorded already: the first
// life of the same call whose start this run has not recorded. It returns nil if there is none.
func (t *foldedTask) findStartedInOtherRun(inRun *taskInRun, start *source.Update) *foldedLife {
	return t.findUnstarted(inRun, func(life *foldedLife) bool {
		return life.StartSeen && !life.hasOtherKey(start) && t.callFits(inRun, life, start.Call)
	})
}

// findAwaitingStart returns the first life that is known only from frames other than its start, or nil.
// A life does not count if this run has recorded its end, because a start after that begins the next one.
func (t *foldedTask) findAwaitingStart(inRun *taskInRun, start *source.Update) *foldedLife {
	return t.findUnstarted(inRun, func(life *foldedLife) bool {
		if life.StartSeen || life.hasOtherKey(start) {
			return false
		}
		runIsAtItsEnd := inRun.Life == life.Serial && inRun.Ended
		endCameFromRun := life.End.Run == inRun.Run && life.endedByAgent()
		return !runIsAtItsEnd && !endCameFromRun
	})
}

// isRepeatedStart reports whether a start only repeats that of l, the life that the run is at.
// It does if the life is still going on.
func (l *foldedLife) isRepeatedStart(inRun *taskInRun, start *source.Update) bool {
	isOver := l.endedByAgent() || inRun.Ended
	if isOver || l.hasOtherKey(start) {
		return false
	}
	// A run that has recorded no start was only assumed to be at this life. If both name a call, they are
	// different calls, or findStartedInOtherRun would have matched them.
	contradictsAssumption := len(inRun.Starts) == 0 && l.Call != "" && start.Call != ""
	return !contradictsAssumption
}

// callFits reports whether a start that names a call, or none, could be the start of a life.
// The calls must be equal, unless the life resumed without a call of its own. Then two more starts fit:
//   - one that repeats the call of a life that this run started earlier;
//   - one that names no call, if this run has started the task before.
func (t *foldedTask) callFits(inRun *taskInRun, life *foldedLife, call string) bool {
	if life.Call == call {
		return true
	}
	if !t.resumedWithoutCall(life) {
		return false
	}
	return slices.ContainsFunc(inRun.Starts, func(serial int) bool {
		return call == "" || t.lifeBySerial(serial).Call == call
	})
}

// resumedWithoutCall reports whether a life after the first began with no tool call of its own.
// Recordings differ on whether such a life names the call of an earlier life, or none.
func (t *foldedTask) resumedWithoutCall(life *foldedLife) bool {
	if life == t.state.Lives[0] {
		return false
	}
	return life.Call == "" || life != t.lives.byCall[life.Call]
}

// matchWithoutKey returns the life for an update that is not a start and has no life id. That is the life
// that the run is at, unless the update names the call of another.
func (t *foldedTask) matchWithoutKey(inRun *taskInRun, update *source.Update) *foldedLife {
	current := t.currentLife(inRun)
	namesOtherCall := t.lives.byCall[update.Call] != nil && current.Call != "" && current.Call != update.Call
	if namesOtherCall {
		for _, life := range slices.Backward(t.state.Lives) {
			if life.Call == update.Call {
				return life
			}
		}
	}
	return current
}

// matchNewKey returns the life for an update that is not a start and whose life id is new, or nil if the
// update is about a new life. If it chooses the life that the run is at, that life takes the id.
func (t *foldedTask) matchNewKey(inRun *taskInRun, update *source.Update) *foldedLife {
	// A recording without life ids may know of lives that this run has not started. Only this run's start
	// can show which of them the id belongs to, so until then the first is assumed and does not take the id.
	startedElsewhere := t.findUnstarted(inRun, func(life *foldedLife) bool { return life.Key == "" && life.StartSeen })
	if startedElsewhere != nil {
		return startedElsewhere
	}

	current := t.currentLife(inRun)
	listedAfterEnd := inRun.Ended && update.Signal == source.Progress && update.Background
	if current.Key != "" || listedAfterEnd {
		return nil
	}
	t.identify(current, update.Life, "")
	return current
}

// addLife adds the life that an update is about. Only a task's latest life may be live, so this ends
// either the previous latest life or, if the new one turns out to be earlier, the new one.
func (s *Session) addLife(event currentEvent, task *foldedTask, inRun *taskInRun, update *source.Update) *foldedLife {
	previous := task.latestLife()
	life := task.insertLife(task.indexForNewLife(inRun, update, event.at))
	task.identify(life, update.Life, "")

	if life != task.latestLife() {
		life.inferEnd(tasklog.EndDropped, s.endEventOf(event))
		life.EndedAt = time.Time{} // The life ended at some unknown time before this event.
		return life
	}
	previous.inferEnd(tasklog.EndDropped, s.endEventOf(event))
	previous.Settled = true
	task.resetForNewLife()
	return life
}

// indexForNewLife returns where among the task's lives a new one belongs. That is the end, unless its
// id or its start time shows that it came earlier.
func (t *foldedTask) indexForNewLife(inRun *taskInRun, update *source.Update, frameTime time.Time) int {
	index := len(t.state.Lives)
	// What a run starts or lists after it has been at another life is later, whatever the ids look like.
	runWasAtOtherLife := inRun.Life != 0
	followsOwnStart := update.Signal == source.Start && len(inRun.Starts) > 0
	if runWasAtOtherLife && (followsOwnStart || update.Background) {
		return index
	}
	startedAt := cmp.Or(update.StartedAt, frameTime)
	for index > 0 && t.state.Lives[index-1].beganAfter(update.Life, startedAt) {
		index--
	}
	return index
}

// beganAfter reports whether l is known to have begun after the life with this id and start time.
// It relies on the order that [source.Update] requires of life ids.
func (l *foldedLife) beganAfter(key string, startedAt time.Time) bool {
	if key != "" && l.Key != "" {
		return l.Key > key
	}
	return !startedAt.IsZero() && l.StartedAt.After(startedAt)
}
