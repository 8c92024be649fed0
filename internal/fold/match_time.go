package fold

import (
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// This file matches the updates that have [source.Update.ByTime] set. They come from a recording that is
// spread over several files, each of which is a run. One run may have a life's start and another its end,
// so the order within a run says little, and calls and times have to decide.

// matchStartByTime returns the known life that a start belongs to, or nil if the start begins a new one.
func (t *foldedTask) matchStartByTime(inRun *taskInRun, start *source.Update) *foldedLife {
	// A tool-call id identifies one life. A start without one means that the subagent resumed.
	isResume := start.Call == ""
	sameStart := t.lives.byCall[start.Call]
	if isResume {
		sameStart = t.findUnstarted(inRun, t.resumedWithoutCall)
	}
	if sameStart != nil {
		return sameStart
	}

	awaitingStart := t.findUnstarted(inRun, func(life *foldedLife) bool {
		return !life.StartSeen && !life.endedByAgentBefore(start.StartedAt)
	})
	if awaitingStart != nil {
		return awaitingStart
	}

	// A subagent that resumes before the reported end of its latest life is still in that life.
	if last := t.latestLife(); isResume && last.endedByAgent() && last.EndedAt.After(start.StartedAt) {
		return last
	}
	return nil
}

// endedByAgentBefore reports whether the agent is known to have ended the life before a time.
func (l *foldedLife) endedByAgentBefore(at time.Time) bool {
	end := cmp.Or(l.EndedAt, l.End.Moment.At)
	return l.endedByAgent() && !end.IsZero() && end.Before(at)
}

// matchByTime returns the life for an update that is not a start. It never returns nil: if the update
// implies a life whose start has not been seen, it adds that life.
func (s *Session) matchByTime(event currentEvent, task *foldedTask, inRun *taskInRun, update *source.Update) *foldedLife {
	life := task.lifeAtTime(inRun, event.at)
	isSecondNotification := isReportedNotification(update) && slices.Contains(life.NotifiedIn, inRun.Run)
	isSubagent := cmp.Or(update.Kind, task.view.Kind) == tasklog.KindAgent
	if !isSecondNotification || !isSubagent {
		return life
	}
	isCopyOfOldRow := !event.at.IsZero() && !event.at.After(life.EndedAt)
	if isCopyOfOldRow {
		return life
	}
	if inRun.Notification == notificationDigest(update) {
		life.addRepeat(s.endEventOf(event))
		return life
	}

	// The subagent has resumed since this run recorded its end, so the notification is about its next life.
	// The start of that life is only in the subagent's own file, which may not have been folded yet.
	if life != task.latestLife() {
		return task.state.Lives[life.index+1]
	}
	next := s.addLife(event, task, inRun, &source.Update{Background: true})
	next.StartSeen = true
	if task.lives.byCall[update.Call] == nil {
		task.identify(next, "", update.Call)
	}
	return next
}

// lifeAtTime returns the last life that is known to have started by a time. It goes back from the life
// that the run is at only if that life is known to have started later.
func (t *foldedTask) lifeAtTime(inRun *taskInRun, at time.Time) *foldedLife {
	lives := t.state.Lives
	life := cmp.Or(t.lifeBySerial(inRun.Life), lives[0])
	for life != lives[0] && !at.IsZero() && at.Before(life.StartedAt) {
		life = t.lifeBefore(life)
	}
	for _, later := range lives[life.index+1:] {
		if !later.StartedAt.IsZero() && !later.StartedAt.After(at) {
			life = later
		}
	}
	return life
}

// isReportedNotification reports whether an update is a notification that cannot be a guess.
func isReportedNotification(update *source.Update) bool {
	return update.Signal == source.Notify && update.Guess == source.GuessNever
}
