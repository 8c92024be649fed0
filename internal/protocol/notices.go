package protocol

import (
	"cmp"
	"time"

	"github.com/tasklog-dev/tasklog"
)

// These are the methods that a reader of notices calls.
const (
	// Notices is [Endings] with more options. A request that uses none of them gets only endings, and a service
	// of the first release ignores them.
	Notices = Method[NoticesRequest, NoticePage](Endings)
	Alerts  = Method[AlertsRequest, AlertList]("tasklog.query.alerts")
)

// AlertHold is how long the log must have shown a task as waiting or silent before that is an alert. It lets a
// permission be granted automatically, and an import get past a state that is long over. Claude Code's stream
// shows that a slow command was allowed only 3 seconds later.
const AlertHold = 5 * time.Second

// DefaultStalledAfter is how long a task must be silent to count as stalled, in notices and in metrics, unless the
// user chooses another time.
const DefaultStalledAfter = 10 * time.Minute

// NoticesRequest asks for what a reader of notices has yet to see.
type NoticesRequest struct {
	EndingsRequest
	// Searched is that of an earlier reply to the same filter and options. The reader must have got past all of
	// that reply's entries, and After must not have moved back. Only the tasks that changed since are examined.
	Searched tasklog.Cursor `json:"searched,omitempty"`
	// NoEndings leaves the endings out.
	NoEndings bool `json:"no_endings,omitzero"`
	// SpentOver, if it is above 0, adds an entry for each task that has spent more, at the sequence of the event
	// that last changed its total. Its Life is 0.
	SpentOver int64 `json:"spent_over,omitzero"`
	// AlertRules, with Wait, also ends the wait once the digest of the alerts is other than AlertsDigest.
	AlertRules
	AlertsDigest uint64 `json:"alerts_digest,omitzero,string"`
}

// NoticePage is the reply to a [NoticesRequest].
type NoticePage struct {
	tasklog.EndingList
	NoticeProgress
}

// NoticeProgress is what a [NoticePage] adds to a list of endings.
type NoticeProgress struct {
	// Searched is empty only from a service of the first release. If More is true, it may not be used.
	Searched tasklog.Cursor `json:"searched,omitempty"`
	// AlertsDigest changes with the set of alerts that the request's rules give. It is 0 for none.
	AlertsDigest uint64 `json:"alerts_digest,omitzero,string"`
}

// AlertRules says which live tasks need attention.
type AlertRules struct {
	Waiting bool `json:"waiting,omitzero"`
	// StalledAfterMS, if it is above 0, adds the tasks that [tasklog.Filter.SilentSince] keeps for so long ago.
	StalledAfterMS int64 `json:"stalled_after_ms,omitzero"`
}

// AlertsRequest asks for the alerts that hold now, in the order of their tasks' ids. The filter's Status does
// not apply.
type AlertsRequest struct {
	tasklog.Filter
	AlertRules
	// After is the Task of the last alert of the reply before.
	After string `json:"after,omitempty"`
}

// AlertList is a page of alerts.
type AlertList struct {
	Alerts []Alert `json:"alerts"`
	More   bool    `json:"more,omitzero"`
	// Held is true if further tasks are waiting or silent, but have not been for [AlertHold].
	Held bool `json:"held,omitzero"`
}

// Alert says that a task is waiting for a person, or that it is running and has stalled.
type Alert struct {
	// Task is the [tasklog.Task.ID].
	Task   string         `json:"task"`
	Status tasklog.Status `json:"status"`
	// Seq is that of the event with which the wait or the silence began, so it is the same after a rebuild.
	Seq uint64 `json:"seq"`
	// Since is the agent's time of that event, if it is known.
	Since time.Time `json:"since,omitzero"`
}

// CompareEndingKeys orders keys by sequence, task and life. A key without a task comes after every ending
// of its sequence.
func CompareEndingKeys(a, b tasklog.EndingKey) int {
	const afterEveryID = "~"
	return cmp.Or(
		cmp.Compare(a.Seq, b.Seq),
		cmp.Compare(cmp.Or(a.Task, afterEveryID), cmp.Or(b.Task, afterEveryID)),
		cmp.Compare(a.Life, b.Life),
	)
}
