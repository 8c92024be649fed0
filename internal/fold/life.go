package fold

import (
	"cmp"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
)

// life is one start-to-end of a task.
type life struct {
	// Life is saved as part of the task's view.
	tasklog.Life `json:"-"`

	// Serial names the life within its task. Lives are not always learned of in order.
	Serial int `json:"serial"`
	// Key is the agent's id for the life, and Call that of the tool call that began it.
	Key     string `json:"key,omitempty"`
	Call    string `json:"call,omitempty"`
	Started bool   `json:"started,omitzero"`
	// Dated is true if a frame gave StartedAt outright.
	Dated bool `json:"dated,omitzero"`
	// Live is the status that the life had before an inferred end, and has again if it revives.
	Live tasklog.Status `json:"live,omitempty"`

	End       ending `json:"end,omitzero"`
	Tentative bool   `json:"tentative,omitzero"`
	Vanished  bool   `json:"vanished,omitzero"`
	Settled   bool   `json:"settled,omitzero"`
	// Notified is true once a notification has given the last word on usage.
	Notified bool `json:"notified,omitzero"`
	// NotifiedIn holds the runs that have had the life's notification, of those that are matched by time.
	NotifiedIn []string `json:"notified_in,omitempty"`
	// Announced is the status in the life's latest ending record.
	Announced tasklog.Status `json:"announced,omitempty"`
}

// ending is the event that ended a life.
type ending struct {
	Run     string `json:"run"`
	Ordinal uint64 `json:"ordinal"`
	Moment  moment `json:"moment"`
}

func (s *Session) ending(st step) ending {
	return ending{st.run.view.ID, st.run.view.Events, moment{s.state.Step, st.at}}
}

func newLife(serial int) *life {
	return &life{Life: tasklog.Life{Status: tasklog.StatusRunning}, Serial: serial}
}

// weight ranks the evidence for an end. Only heavier evidence replaces it. A live life has none.
var weight = map[tasklog.EndCause]int{
	tasklog.EndRunLost:   1,
	tasklog.EndRunClosed: 2,
	tasklog.EndDropped:   3,
	tasklog.EndOrphaned:  4,
	tasklog.EndReported:  5,
}

func (l *life) endedWithRun() bool {
	return l.EndCause == tasklog.EndRunClosed || l.EndCause == tasklog.EndRunLost
}

// told reports whether the agent has said that the life is over, if only by a guess.
func (l *life) told() bool {
	return weight[l.EndCause] >= weight[tasklog.EndOrphaned] && !l.Tentative
}

func (l *life) unsettledBy(r *run) bool {
	return l.Status.Finished() && !l.Settled && l.End.Run == r.view.ID
}

func (l *life) finish(status tasklog.Status, cause tasklog.EndCause, by ending) {
	if !l.Status.Finished() {
		l.Live = l.Status
	}
	l.Status, l.EndCause, l.End, l.Settled, l.Vanished = status, cause, by, false, false
}

// infer ends the life with no outcome, unless better is known. It reports whether it did.
func (l *life) infer(cause tasklog.EndCause, by ending) bool {
	if weight[cause] <= weight[l.EndCause] {
		return false
	}
	l.finish(tasklog.StatusEnded, cause, by)
	l.EndedAt, l.NativeStatus = by.Moment.At, ""
	return true
}

// revive takes back an end that was inferred or tentative.
func (l *life) revive() {
	l.Status, l.EndCause, l.EndedAt = cmp.Or(l.Live, tasklog.StatusRunning), "", time.Time{}
	l.End, l.Live, l.Settled, l.Tentative, l.Vanished = ending{}, "", false, false, false
}

func (l *life) setStatus(status tasklog.Status) {
	if l.told() {
		return
	}
	l.revive()
	l.Status = status
}

// end takes a terminal frame. The first reported outcome stands, and later frames only fill in.
func (l *life) end(u *source.Update, guess bool, kind tasklog.Kind, by ending) {
	if u.Vanished {
		l.Vanished = l.infer(tasklog.EndDropped, by) || l.Vanished
		return
	}
	cause := tasklog.EndReported
	if guess {
		cause = tasklog.EndOrphaned
	}
	if guess && l.EndCause == tasklog.EndReported {
		return
	}
	by.Moment.At = cmp.Or(u.EndedAt, by.Moment.At)
	if weight[cause] > weight[l.EndCause] || l.Tentative {
		if l.EndCause == tasklog.EndOrphaned || l.Tentative && u.Summary != "" {
			l.Summary, l.Error, l.Notified = "", "", false
		}
		if !guess { // a guess is made at resume, which is not when the task ended
			l.EndedAt = by.Moment.At
		}
		l.finish(u.Status, cause, by)
		l.NativeStatus, l.Tentative = u.NativeStatus, u.Tentative
	}
	if !guess {
		l.EndedAt = cmp.Or(u.EndedAt, l.EndedAt, by.Moment.At)
	}
	l.Summary, l.Error = cmp.Or(l.Summary, u.Summary), cmp.Or(l.Error, u.Error)
	if kind != tasklog.KindAgent && kind != tasklog.KindWorkflow {
		l.ExitCode = cmp.Or(l.ExitCode, u.ExitCode)
	}
	if kind == tasklog.KindShell && l.Status == tasklog.StatusCompleted && l.ExitCode != nil && *l.ExitCode != 0 {
		l.Status = tasklog.StatusFailed
	}
	l.Settled = l.Settled || u.Signal == source.Notify
}

// note takes an update's times, usage and words, whatever its signal. Late progress only fills in.
func (l *life) note(u *source.Update, at time.Time, late bool) {
	l.Started = l.Started || u.Signal == source.Start
	switch {
	case !u.StartedAt.IsZero() && !l.Dated:
		l.StartedAt, l.Dated = u.StartedAt, true
	case l.StartedAt.IsZero() && (u.Signal == source.Start || !l.Started && u.Signal == source.Progress && u.Background):
		l.StartedAt = at
	}
	if !l.Status.Finished() {
		l.NativeStatus, l.Error = cmp.Or(u.NativeStatus, l.NativeStatus), cmp.Or(u.Error, l.Error)
	}

	newer, older := u.Usage, l.Usage
	if l.Notified || late && u.Signal == source.Progress {
		newer, older = older, newer
	}
	l.Usage = tasklog.Usage{
		Tokens:     cmp.Or(newer.Tokens, older.Tokens),
		ToolUses:   cmp.Or(newer.ToolUses, older.ToolUses),
		DurationMS: cmp.Or(newer.DurationMS, older.DurationMS),
	}
	l.Notified = l.Notified || u.Signal == source.Notify && u.Usage != (tasklog.Usage{})
}
