package fold

import (
	"cmp"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// foldedLife is one life of a task, from a start to an end.
type foldedLife struct {
	// Life is saved as part of the task's view. Its EndCause is set exactly when its Status is finished.
	tasklog.Life `json:"-"`

	// index is the life's position in its task's Lives.
	index int
	// Serial identifies the life within its task, counting from 1 in order of discovery. That need not be
	// the order in which the lives happened.
	Serial int `json:"serial"`
	// Key is the agent's id for the life, and Call is that of the tool call that began it.
	// Either may be unknown. Only [foldedTask.identify] sets them.
	Key  string `json:"key,omitempty"`
	Call string `json:"call,omitempty"`
	// StartSeen is true once some run has recorded the life's start.
	StartSeen bool `json:"started,omitzero"`
	// ExactStart is true if a frame gave StartedAt outright. Otherwise StartedAt is a frame's own time.
	ExactStart bool `json:"dated,omitzero"`
	// StatusBeforeEnd is the live status that a finished life had last, and has again if it revives.
	StatusBeforeEnd tasklog.Status `json:"live,omitempty"`

	// End is zero while the life is live.
	End endEvent `json:"end,omitzero"`
	// Tentative, Vanished and Secondhand are the flags of the [source.Update] that ended the life.
	Secondhand bool `json:"secondhand,omitzero"`
	Tentative  bool `json:"tentative,omitzero"`
	Vanished   bool `json:"vanished,omitzero"`
	// Settled is true once the end can be acted on (rule 8). Only a finished life is settled.
	Settled bool `json:"settled,omitzero"`
	// Final is true if the life's end is inferred, and the program that ran the task is known to be over.
	// A result may still replace that end, but the life does not revive when its run goes on.
	Final bool `json:"final,omitzero"`
	// FinalUsage is true once a notification has given the usage. Later figures only fill in what it lacks.
	FinalUsage bool `json:"notified,omitzero"`
	// NotifiedIn lists the runs that have recorded the life's notification. Only updates that are matched
	// by time add to it.
	NotifiedIn []string `json:"notified_in,omitempty"`
	// Repeats holds the later notifications that said the same as the life's own, oldest first.
	Repeats []endEvent `json:"repeats,omitempty"`
	// HasLastError is true while Error is a [source.Update.LastError].
	HasLastError bool `json:"last_error,omitzero"`
	// Announced is the status in the life's latest [tasklog.Ending], or empty if it has had none.
	Announced tasklog.Status `json:"announced,omitempty"`
}

// endEvent identifies the event that ended a life.
type endEvent struct {
	Run     string `json:"run"`
	Ordinal uint64 `json:"ordinal"`
	Moment  moment `json:"moment"`
}

// endEventOf describes the current event as the one that ends a life.
func (s *Session) endEventOf(event currentEvent) endEvent {
	return endEvent{Run: event.run.view.ID, Ordinal: event.run.view.Events, Moment: s.momentOf(event)}
}

func newLife(serial int) *foldedLife {
	return &foldedLife{Life: tasklog.Life{Status: tasklog.StatusRunning}, Serial: serial}
}

// certainty ranks the causes of an end. An end is replaced only by one that is more certain.
// A live life has no cause, which ranks lowest.
func certainty(cause tasklog.EndCause) int {
	switch cause {
	case tasklog.EndRunLost:
		return 1
	case tasklog.EndRunClosed:
		return 2
	case tasklog.EndDropped:
		return 3
	case tasklog.EndOrphaned:
		return 4
	case tasklog.EndReported:
		return 5
	default:
		return 0
	}
}

// endedWithRun reports whether the life is finished only because a run closed or was lost.
func (l *foldedLife) endedWithRun() bool {
	return l.EndCause == tasklog.EndRunClosed || l.EndCause == tasklog.EndRunLost
}

// endedByAgent reports whether the agent has said that the life is over, by a report or by a guess, and
// not just tentatively. Such a life never revives.
func (l *foldedLife) endedByAgent() bool {
	fromAgent := l.EndCause == tasklog.EndReported || l.EndCause == tasklog.EndOrphaned
	return fromAgent && !l.Tentative
}

// awaitsSettling reports whether an event of the run ended the life, and the life is not yet settled.
func (l *foldedLife) awaitsSettling(run *foldedRun) bool {
	return l.Status.Finished() && !l.Settled && l.End.Run == run.view.ID
}

// finish gives the life a new, unsettled end in place of any that it had.
func (l *foldedLife) finish(status tasklog.Status, cause tasklog.EndCause, end endEvent) {
	if !l.Status.Finished() {
		l.StatusBeforeEnd = l.Status
	}
	l.Status = status
	l.EndCause = cause
	l.End = end
	l.Settled = false
	l.Vanished = false
}

// inferEnd ends the life with an unknown outcome, unless it has an end that is at least as certain.
// It reports whether it changed the life.
func (l *foldedLife) inferEnd(cause tasklog.EndCause, end endEvent) bool {
	if certainty(cause) <= certainty(l.EndCause) {
		return false
	}
	l.finish(tasklog.StatusEnded, cause, end)
	l.EndedAt = end.Moment.At
	l.NativeStatus = ""
	return true
}

// revive takes back an end that was inferred or tentative.
func (l *foldedLife) revive() {
	l.Status = cmp.Or(l.StatusBeforeEnd, tasklog.StatusRunning)
	l.StatusBeforeEnd = ""
	l.EndCause = ""
	l.EndedAt = time.Time{}
	l.End = endEvent{}
	l.Settled = false
	l.Tentative = false
	l.Vanished = false
	l.Final = false
}

// setLiveStatus revives the life with a live status, unless the agent has ended it.
func (l *foldedLife) setLiveStatus(status tasklog.Status) {
	if l.endedByAgent() {
		return
	}
	l.revive()
	l.Status = status
}

// applyEnd takes an update whose signal is End or Notify. The first reported outcome stands, and later
// frames only fill in details (rule 3). A guess never changes a reported end (rule 6).
func (l *foldedLife) applyEnd(update *source.Update, isGuess bool, kind tasklog.Kind, end endEvent) {
	if update.Vanished {
		ended := !l.Final && l.inferEnd(tasklog.EndDropped, end)
		if ended {
			l.Vanished = true
		}
		return
	}
	cause := tasklog.EndReported
	if isGuess {
		if l.EndCause == tasklog.EndReported {
			return
		}
		cause = tasklog.EndOrphaned
	}
	if l.outranks(update) {
		l.EndedAt = cmp.Or(update.EndedAt, l.EndedAt)
		return
	}
	if update.Secondhand && l.EndCause == tasklog.EndReported {
		end.Moment.At = l.EndedAt // Later hearsay is only further from the time of the end.
	}
	end.Moment.At = cmp.Or(update.EndedAt, end.Moment.At)
	if l.Tentative || l.Secondhand || certainty(cause) > certainty(l.EndCause) {
		l.replaceOutcome(update, cause, end)
	}
	if !isGuess {
		l.EndedAt = cmp.Or(update.EndedAt, l.EndedAt, end.Moment.At)
	}
	l.fillInOutcome(update, kind)
	if update.Signal == source.Notify {
		l.Settled = true
	}
}

// replaceOutcome makes an update's outcome that of the life.
func (l *foldedLife) replaceOutcome(update *source.Update, cause tasklog.EndCause, end endEvent) {
	// The text that came with a guess must not outlive it. That of a tentative end stays until there is better.
	replacesText := l.EndCause == tasklog.EndOrphaned || (l.Tentative && update.Summary != "") || (l.Secondhand && (!update.Secondhand || l.Status != update.Status))
	if replacesText {
		l.Summary = ""
		l.Error = ""
		l.FinalUsage = false
	}
	// A guess is made when the agent resumes, which is not when the task ended.
	if cause == tasklog.EndReported {
		l.EndedAt = end.Moment.At
	}
	l.finish(update.Status, cause, end)
	l.NativeStatus = update.NativeStatus
	l.Tentative = update.Tentative
	l.Secondhand = update.Secondhand
}

// fillInOutcome takes the details of an end that the life does not have yet.
func (l *foldedLife) fillInOutcome(update *source.Update, kind tasklog.Kind) {
	l.Summary = cmp.Or(l.Summary, update.Summary)
	if l.HasLastError && update.Error != "" {
		l.HasLastError = false
		l.Error = ""
	}
	l.Error = cmp.Or(l.Error, update.Error)
	// Agents and workflows have no exit code, though their summaries may quote one.
	if kind != tasklog.KindAgent && kind != tasklog.KindWorkflow {
		l.ExitCode = cmp.Or(l.ExitCode, update.ExitCode)
	}
	exitedNonZero := l.ExitCode != nil && *l.ExitCode != 0
	if kind == tasklog.KindShell && l.Status == tasklog.StatusCompleted && exitedNonZero {
		l.Status = tasklog.StatusFailed
	}
}

// mergeStart takes what an update of any signal says about the life's start. A time that the update gives
// outright is better than frameTime, the time of the frame itself.
func (l *foldedLife) mergeStart(update *source.Update, frameTime time.Time) {
	isStart := update.Signal == source.Start
	if isStart {
		l.StartSeen = true
	}
	// An inventory may list a task before its start is recorded, or in a recording that missed the start.
	listedBeforeStart := !l.StartSeen && update.Signal == source.Progress && update.Background
	switch {
	case !update.StartedAt.IsZero() && !l.ExactStart:
		l.StartedAt = update.StartedAt
		l.ExactStart = true
	case l.StartedAt.IsZero() && (isStart || listedBeforeStart):
		l.StartedAt = frameTime
	}
}

// mergeLiveDetails takes the agent's latest status word and error, as long as the life is live.
func (l *foldedLife) mergeLiveDetails(update *source.Update) {
	if l.Status.Finished() {
		return
	}
	l.NativeStatus = cmp.Or(update.NativeStatus, l.NativeStatus)
	l.Error = cmp.Or(update.Error, l.Error)
}

// mergeAccount takes what the task itself said of its result, apart from the ending (rule 12).
func (l *foldedLife) mergeAccount(update *source.Update) {
	l.Summary = cmp.Or(update.Report, l.Summary)
	if update.LastError != nil && (l.Error == "" || l.HasLastError) {
		l.Error = *update.LastError
		l.HasLastError = l.Error != ""
	}
}

// mergeUsage takes an update's figures. They replace the life's own, unless those are final or the
// update is late progress: then they only fill in what is unknown.
func (l *foldedLife) mergeUsage(update *source.Update, isLate bool) {
	preferred, fallback := update.Usage, l.Usage
	isLateProgress := isLate && update.Signal == source.Progress
	if l.FinalUsage || isLateProgress {
		preferred, fallback = fallback, preferred
	}
	l.Usage = tasklog.Usage{
		Tokens:     cmp.Or(preferred.Tokens, fallback.Tokens),
		ToolUses:   cmp.Or(preferred.ToolUses, fallback.ToolUses),
		DurationMS: cmp.Or(preferred.DurationMS, fallback.DurationMS),
	}
	if update.Signal == source.Notify && update.Usage != (tasklog.Usage{}) {
		l.FinalUsage = true
	}
}
