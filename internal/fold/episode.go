package fold

import (
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// This file keeps track of what alerts are made from: a task's waits, its silences and its spending.

// mergeWait moves the latest life between running and waiting, and reports whether the update's activity
// describes the result. The activity describes a wait while that lasts.
func (t *foldedTask) mergeWait(event currentEvent, update *source.Update) (activityApplies bool) {
	switch {
	case update.InferredWait != nil:
		return t.mergeInferredWait(event, *update.InferredWait)
	case update.Waiting != nil:
		t.state.InferredWait = time.Time{}
		t.setWaiting(*update.Waiting)
	}
	return true
}

// mergeInferredWait takes a [source.Update.InferredWait]. It leaves alone a wait that the agent reported.
func (t *foldedTask) mergeInferredWait(event currentEvent, since time.Time) (activityApplies bool) {
	life := t.latestLife()
	previous := t.state.InferredWait
	if life.Status == tasklog.StatusWaiting && previous.IsZero() {
		return false
	}
	if !previous.IsZero() && !previous.Equal(since) {
		t.state.InferredWait = time.Time{}
		t.meta.Episode = stored.Episode{}
		t.setWaiting(false)
		// No row is written when a person answers, and the time of the wait must not count as silence.
		if event.Live && since.IsZero() && !life.Status.Finished() {
			t.view.LastEventAt = latest(t.view.LastEventAt, event.Time)
		}
	}
	if since.IsZero() {
		return true
	}
	t.setWaiting(true)
	if life.Status != tasklog.StatusWaiting {
		return false
	}
	t.state.InferredWait = since
	return true
}

func (t *foldedTask) setWaiting(waiting bool) {
	life := t.latestLife()
	switch {
	case waiting && life.Status == tasklog.StatusRunning:
		life.Status = tasklog.StatusWaiting
	case !waiting && life.Status == tasklog.StatusWaiting:
		life.Status = tasklog.StatusRunning
		t.view.Activity = t.view.LastTool
	case !waiting && life.StatusBeforeEnd == tasklog.StatusWaiting:
		life.StatusBeforeEnd = tasklog.StatusRunning
	}
}

// trackEpisode begins a new [stored.Episode] if an event has begun a wait, or has shown a running task at work.
// An episode outlasts an inferred end, so that a task whose run is lost and found again is not reported twice.
func (t *foldedTask) trackEpisode(event *tasklog.Event) {
	life := t.latestLife()
	if life.Status.Finished() && !life.endedByAgent() {
		return
	}
	if life.Status != tasklog.StatusRunning && life.Status != tasklog.StatusWaiting {
		t.meta.Episode = stored.Episode{}
		return
	}
	current := t.meta.Episode
	isSameState := current.Status == life.Status && current.Life == life.Serial
	hasWorkedSince := life.Status == tasklog.StatusRunning && !current.At.Equal(t.view.LastEventAt)
	if isSameState && !hasWorkedSince {
		return
	}
	t.meta.Episode = stored.Episode{
		Status:     life.Status,
		Life:       life.Serial,
		Seq:        event.Seq,
		At:         t.view.LastEventAt,
		ReceivedAt: event.Time,
	}
}

// trackSpending notes the sequence of an event that has changed the task's total.
func (t *foldedTask) trackSpending(seq uint64) {
	if total := t.spent().Total(); total != t.meta.Spending.Total {
		t.meta.Spending = stored.Spending{Seq: seq, Total: total}
	}
}
