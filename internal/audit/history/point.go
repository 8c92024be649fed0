package history

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/when"
)

// ParsePoint takes digits as a sequence, and anything else as a time.
func ParsePoint(text string, now time.Time) (tasklog.Point, error) {
	if text != "" && strings.Trim(text, "0123456789") == "" {
		seq, err := strconv.ParseUint(text, 10, 64)
		if err != nil || seq == 0 {
			return tasklog.Point{}, errors.New("no event has that sequence; they count from 1")
		}
		return tasklog.Point{Seq: seq}, nil
	}
	at, err := when.Parse(text, now)
	if err != nil {
		return tasklog.Point{}, fmt.Errorf("%w, or an event's sequence", err)
	}
	return tasklog.Point{Time: at}, nil
}

// stepsTo folds a session's events up to a point.
//
// A time is that of the agent's work, not of its recording. Runs may have been imported in any
// order, so each is cut at its own place, which takes a first pass to find.
func stepsTo(ctx context.Context, log eventlog.Log, session string, p tasklog.Point) iter.Seq2[Step, error] {
	if p.Time.IsZero() {
		return Steps(ctx, log, session, eventlog.Range{Until: p.Seq})
	}
	return func(yield func(Step, error) bool) {
		cuts, err := cutsAt(InPlace(ctx, log, session), p.Time)
		if err != nil {
			yield(Step{}, err)
			return
		}
		happened := func(e *tasklog.Event) bool { return cuts[e.Run].keeps(e, p.Time) }
		stepsInPlace(ctx, log, session, happened)(yield)
	}
}

// Past is a session as it stood at a point.
type Past struct {
	*fold.Session
	// Now is the time of the point, as nearly as is known, or the zero time.
	Now time.Time
}

// At returns a session as it stood at a point. It calls visit, unless that is nil, on the way.
func At(ctx context.Context, log eventlog.Log, session string, p tasklog.Point, visit func(Step)) (Past, error) {
	past := Past{fold.NewSession(session), p.Time}
	for step, err := range stepsTo(ctx, log, session, p) {
		if err != nil {
			return past, err
		}
		past.Session = step.State
		if p.Time.IsZero() && step.At().After(past.Now) {
			past.Now = step.At()
		}
		if visit != nil {
			visit(step)
		}
	}
	return past, nil
}

// cut is how much of a run had happened by a time.
//
// Many saved frames have no time. One that changes a status, such as the inventory that drops a
// task, may have come at any moment before the next frame that has one, so it waits for that frame.
// Any other, such as the notification after an end, goes with the frame before it.
type cut struct {
	// known is the number of the last event that is known to have happened, and last that of the last
	// event that was looked at. They count the run's events in the order of folding, from 1.
	known, last uint64
	// asked counts the events that keeps has been asked about.
	asked uint64
	// dated is true if the run has any time at all, and past if it has one after the point.
	dated, past bool
	// waiting is true once an event after known has had to wait.
	waiting bool
}

func cutsAt(steps iter.Seq2[Step, error], at time.Time) (map[string]*cut, error) {
	cuts, lives := map[string]*cut{}, map[string][]tasklog.Life{}
	for step, err := range steps {
		if err != nil {
			return nil, err
		}
		var changes []Change
		for _, task := range step.State.Changed() {
			after := step.State.Lives(task)
			changes = append(changes, changesOf(step, task, lives[task], after)...)
			lives[task] = after
		}
		if cuts[step.Event.Run] == nil {
			cuts[step.Event.Run] = &cut{}
		}
		if !step.Event.Type.FromService() {
			cuts[step.Event.Run].advance(step, changes, at)
		}
	}
	return cuts, nil
}

func (c *cut) advance(step Step, changes []Change, at time.Time) {
	c.last++
	clock := step.At()
	c.dated, c.past = !clock.IsZero(), clock.After(at)
	byThen := func(change Change) bool { return !change.At.IsZero() && !change.At.After(at) }
	switch {
	case c.past:
	case !step.Happened.IsZero(), slices.ContainsFunc(changes, byThen):
		c.known, c.waiting = c.last, false
	case len(changes) > 0:
		c.waiting = true
	case !c.waiting && c.known > 0:
		c.known = c.last
	}
}

// keeps reports whether an event of the run had happened. The service's events, and those of a run
// without any time, go by when they were stored. It must be asked about each event once, in order.
func (c *cut) keeps(e *tasklog.Event, at time.Time) bool {
	if c == nil {
		return false
	}
	if e.Type.FromService() {
		return !e.Time.After(at)
	}
	c.asked++
	switch {
	case !c.dated:
		return c.asked <= c.last && !e.Time.After(at)
	case c.past:
		return c.asked <= c.known
	}
	return c.asked <= c.last
}
