package history

import (
	"cmp"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
)

// Change is a change of a life's status, or of how its ending is known.
type Change struct {
	// Life is the number of the life, from 1.
	Life int `json:"life"`
	// From is the earlier status. It is absent if the event began the life.
	From     tasklog.Status   `json:"from,omitempty"`
	Status   tasklog.Status   `json:"status"`
	EndCause tasklog.EndCause `json:"end_cause,omitempty"`
	// Inferred is true if the status follows from the event, which did not report it.
	Inferred bool `json:"inferred"`
	// At is when the change happened. It is absent if the frames give no time.
	At    time.Time      `json:"at,omitzero"`
	Event *tasklog.Event `json:"event"`
}

// Timeline collects the changes of one task.
type Timeline struct {
	// Task is the task's key, from [fold.KeyOf].
	Task    string
	Changes []Change

	// lives holds the task's lives as of the last step that concerned it.
	lives []tasklog.Life
}

// Note takes the session's next step, and appends what it changed of the task.
func (t *Timeline) Note(step Step) {
	if !step.Concerns(t.Task) {
		return
	}
	before := t.lives
	t.lives = step.holderOf(t.Task).Lives(t.Task)
	t.Changes = append(t.Changes, diffLives(step, t.Task, before, t.lives)...)
	t.backfillStart()
}

// backfillStart gives the latest change its life's start time, if that change began the life. The frame
// that first mentions a life often has no time, and one soon after it has.
func (t *Timeline) backfillStart() {
	if len(t.Changes) == 0 {
		return
	}
	latest := &t.Changes[len(t.Changes)-1]
	isStart := latest.From == "" && !latest.Status.Finished()
	if isStart && latest.Life <= len(t.lives) {
		latest.At = cmp.Or(t.lives[latest.Life-1].StartedAt, latest.At)
	}
}

// diffLives returns what a step changed of a task, given the task's lives before and after it.
//
// A step may add a life before those that were known, so the lives cannot be paired by index. While there
// are more lives left in after than in before, only an equal start shows that two are the same.
func diffLives(step Step, key string, before, after []tasklog.Life) []Change {
	var changes []Change
	unpaired := before
	for i, life := range after {
		var previous tasklog.Life // It stays zero for a new life.
		noneAreNew := len(after)-i == len(unpaired)
		isKnown := len(unpaired) > 0 && (noneAreNew || life.StartedAt.Equal(unpaired[0].StartedAt))
		if isKnown {
			previous = unpaired[0]
			unpaired = unpaired[1:]
		}
		if life.Status != previous.Status || life.EndCause != previous.EndCause {
			changes = append(changes, newChange(step, key, i+1, &previous, &life))
		}
	}
	return changes
}

// newChange describes how a step changed the life with a number.
func newChange(step Step, key string, number int, previous, life *tasklog.Life) Change {
	change := Change{Life: number, From: previous.Status, Status: life.Status, EndCause: life.EndCause, Event: step.Event}
	switch {
	case life.Status.Finished():
		change.At = life.EndedAt
		change.Inferred = life.EndCause != tasklog.EndReported
	case previous.Status == "":
		change.At = life.StartedAt
	default:
		// A life that ended only because its run did is live again when the run goes on.
		endedWithRun := previous.EndCause == tasklog.EndRunClosed || previous.EndCause == tasklog.EndRunLost
		change.Inferred = endedWithRun && fold.KeyOfEvent(step.Event) != key
	}
	change.At = cmp.Or(change.At, step.ownTime)
	return change
}
