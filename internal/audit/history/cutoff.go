package history

import (
	"iter"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
)

// runCutoff decides which events of one run had happened by a time. The first pass over the session calls
// observe with each event, and the second calls admit.
//
// Many saved frames have no time. One that changes a status, such as the inventory that drops a task, may
// have come at any moment before the next frame that has a time, so it is taken to happen with that frame.
// Any other, such as the notification after an ending, is taken to happen with the frame before it.
//
// The counts below are of the run's events in the order of folding, without those of the service.
type runCutoff struct {
	at time.Time

	// observed counts the events of the first pass.
	observed uint64
	// confirmed counts the leading events that are known to have happened by the cutoff's time.
	confirmed uint64
	// awaitingTime is true if an event after the confirmed ones changed a status and has no time.
	awaitingTime bool
	// hasClock is true if any frame of the run has a time.
	hasClock bool
	// clockPassed is true if the run's clock has gone beyond the time.
	clockPassed bool

	// offered counts the events of the second pass.
	offered uint64
}

// findCutoffs makes the first pass over a session, and returns the cutoff of each run by its id.
func findCutoffs(steps iter.Seq2[Step, error], at time.Time) (map[string]*runCutoff, error) {
	cutoffs := map[string]*runCutoff{}
	livesByTask := map[string][]tasklog.Life{}
	for step, err := range steps {
		if err != nil {
			return nil, err
		}
		var changes []Change
		for _, taskID := range step.State.Changed() {
			lives := step.State.Lives(taskID)
			changes = append(changes, diffLives(step, taskID, livesByTask[taskID], lives)...)
			livesByTask[taskID] = lives
		}
		cutoff := cutoffs[step.Event.Run]
		if cutoff == nil {
			cutoff = &runCutoff{at: at}
			cutoffs[step.Event.Run] = cutoff
		}
		if !step.Event.Type.FromService() {
			cutoff.observe(step, changes)
		}
	}
	return cutoffs, nil
}

// observe takes the run's next step in the first pass, with the changes of status that it made.
func (c *runCutoff) observe(step Step, changes []Change) {
	c.observed++
	clock := step.At()
	c.hasClock = !clock.IsZero()
	c.clockPassed = clock.After(c.at)
	if c.clockPassed {
		return
	}
	datedInTime := !step.ownTime.IsZero() || slices.ContainsFunc(changes, func(change Change) bool {
		return !change.At.IsZero() && !change.At.After(c.at)
	})
	followsConfirmed := c.confirmed > 0 && !c.awaitingTime
	switch {
	case datedInTime:
		c.confirmed = c.observed
		c.awaitingTime = false
	case len(changes) > 0:
		c.awaitingTime = true
	case followsConfirmed:
		c.confirmed = c.observed
	}
}

// admit takes the run's next event in the second pass, and reports whether it had happened by the cutoff's time.
// It must be called once for each event, in order. The events of the service, and those of a run without
// a clock, go by when they were stored.
func (c *runCutoff) admit(event *tasklog.Event) bool {
	if event.Type.FromService() {
		return !event.Time.After(c.at)
	}
	c.offered++
	switch {
	case c.offered > c.observed: // The event was stored after the first pass.
		return false
	case !c.hasClock:
		return !event.Time.After(c.at)
	case c.clockPassed:
		return c.offered <= c.confirmed
	default: // The run's last known time is not after the cutoff, so all of it had happened.
		return true
	}
}
