package fold

import (
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// This file handles the notifications on disk that are no news: those that an agent sends again (rule 7),
// and those that turn out to have been pasted by a person (rule 3).

// maxRepeats bounds a life's Repeats.
const maxRepeats = 32

// notificationDigest is the same for two notifications that report the same work. The duration is left out,
// because it grows with each repeat.
func notificationDigest(update *source.Update) uint32 {
	hash := fnv.New32a()
	fmt.Fprintln(hash, update.Call, update.Status, update.Summary, update.Error, update.EndedAt.Unix())
	for _, count := range []*int64{update.Usage.Tokens, update.Usage.ToolUses} {
		if count != nil {
			fmt.Fprintln(hash, *count)
		}
	}
	return hash.Sum32()
}

// addRepeat remembers a notification that said the same as the life's own. It may yet turn out to be the end
// of a further life, whose start is in a file that has not been folded.
func (l *foldedLife) addRepeat(repeat endEvent) {
	isLatest := len(l.Repeats) == 0 || repeat.Moment.At.After(l.Repeats[len(l.Repeats)-1].Moment.At)
	if isLatest && len(l.Repeats) < maxRepeats {
		l.Repeats = append(l.Repeats, repeat)
	}
}

// claimRepeat ends a life that has just got its start, if a notification that was taken for a repeat of
// the previous life's came after that start.
func (l *foldedLife) claimRepeat(previous *foldedLife) {
	i := slices.IndexFunc(previous.Repeats, func(repeat endEvent) bool { return repeat.Moment.At.After(l.StartedAt) })
	if i < 0 || l.StartedAt.IsZero() || l.endedByAgent() {
		return
	}
	end := previous.Repeats[i]
	l.Repeats = slices.Clone(previous.Repeats[i+1:])
	previous.Repeats = previous.Repeats[:i]

	l.finish(previous.Status, tasklog.EndReported, end)
	l.EndedAt = end.Moment.At
	l.NativeStatus = previous.NativeStatus
	l.Summary = previous.Summary
	l.Error = previous.Error
	l.Usage = tasklog.Usage{Tokens: previous.Usage.Tokens, ToolUses: previous.Usage.ToolUses}
	l.NotifiedIn = []string{end.Run}
	l.Settled = true
}

// retract revives a life, if it was ended by the run's latest notification and the update repeats that.
func (t *foldedTask) retract(inRun *taskInRun, life *foldedLife, update *source.Update) {
	endedByIt := life.End.Run == inRun.Run && life.endedByAgent() && inRun.Notification == notificationDigest(update)
	if !endedByIt || life != t.latestLife() {
		return
	}
	life.revive()
	life.Life = tasklog.Life{Status: life.Status, StartedAt: life.StartedAt, ResumePrompt: life.ResumePrompt}
	life.FinalUsage = false
	life.NotifiedIn = nil
	inRun.Ended = false
}
