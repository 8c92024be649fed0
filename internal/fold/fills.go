package fold

import (
	"bytes"
	"iter"
	"maps"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// confirmsFills reports whether an event lets the fill events before it take effect. Damage to a run
// does so too, because their confirmation may be among the lost events.
func confirmsFills(event *tasklog.Event) bool {
	if event.Type == tasklog.EventFilled {
		return stored.FillOutcomeOf(event) == stored.FillConfirmed
	}
	return event.Type == tasklog.EventDamaged
}

// fillGroup is the fill events that share one position in an input. It is never empty. There can be
// several, because a selector may keep several frames on account of one.
type fillGroup []*tasklog.Event

func (g fillGroup) position() uint64 { return g[0].InputPosition }

// fillCollector gathers the fill events of one run from the log.
type fillCollector struct {
	// unconfirmed holds the groups of the recorder's latest attempt to fill, in order of position.
	unconfirmed []fillGroup
	// confirmed is keyed by position. A later attempt replaces the groups of an earlier one.
	confirmed map[uint64]fillGroup
}

// add takes the run's next event, of any type.
func (c *fillCollector) add(event *tasklog.Event) {
	if event.Type == tasklog.EventFill {
		c.addFill(event)
		return
	}
	if confirmsFills(event) {
		for _, group := range c.unconfirmed {
			c.confirmed[group.position()] = group
		}
	}
	if event.Type == tasklog.EventFilled {
		c.unconfirmed = nil
	}
}

func (c *fillCollector) addFill(fill *tasklog.Event) {
	if len(c.unconfirmed) > 0 {
		last := &c.unconfirmed[len(c.unconfirmed)-1]
		if stored.InputOf((*last)[0]) == stored.InputOf(fill) {
			*last = append(*last, fill)
			return
		}
		// Positions rise within an attempt, so one that does not rise begins another attempt.
		if fill.InputPosition <= last.position() {
			c.unconfirmed = nil
		}
	}
	c.unconfirmed = append(c.unconfirmed, fillGroup{fill})
}

// fillQueues holds, for each run, the confirmed groups that are yet to be folded, in order of position.
type fillQueues map[string][]fillGroup

// collectConfirmedFills reads a session's events and returns the fill events that are to take effect.
func collectConfirmedFills(events iter.Seq[*tasklog.Event]) fillQueues {
	collectors := map[string]*fillCollector{}
	for event := range events {
		collector := collectors[event.Run]
		if collector == nil {
			collector = &fillCollector{confirmed: map[uint64]fillGroup{}}
			collectors[event.Run] = collector
		}
		collector.add(event)
	}
	queues := fillQueues{}
	for runID, collector := range collectors {
		for _, position := range slices.Sorted(maps.Keys(collector.confirmed)) {
			queues[runID] = append(queues[runID], collector.confirmed[position])
		}
	}
	return queues
}

// takeBefore removes and returns the queued events that come before an event in its input.
func (q fillQueues) takeBefore(event *tasklog.Event) []*tasklog.Event {
	var taken []*tasklog.Event
	queue := q[event.Run]
	for len(queue) > 0 && queue[0].comesBefore(event) {
		taken = append(taken, queue[0]...)
		queue = queue[1:]
		q[event.Run] = queue
	}
	return taken
}

// comesBefore reports whether the group is earlier in the input than an event. An event such as a close
// has the position of the last frame before it, and so comes after a group at that same position.
func (g fillGroup) comesBefore(event *tasklog.Event) bool {
	if g.position() == event.InputPosition {
		return !stored.OccupiesPosition(event)
	}
	return g.position() < event.InputPosition
}

// replaceCopy reports whether the next queued group has a copy of an event, as a group at the edge of a
// gap may. If so, the event replaces its copy and is folded with that group, because only the original
// has the time at which the frame arrived.
func (q fillQueues) replaceCopy(event *tasklog.Event) bool {
	queue := q[event.Run]
	if len(queue) == 0 || !stored.OccupiesPosition(event) {
		return false
	}
	group := queue[0]
	if group.position() != event.InputPosition {
		return false
	}
	for i, fill := range group {
		if fill.Task == event.Task && bytes.Equal(fill.Data, event.Data) {
			group[i] = event
			return true
		}
	}
	return false
}
