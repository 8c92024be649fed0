package history

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/when"
)

// ParsePoint parses digits as a sequence of the log, and anything else as a time.
func ParsePoint(text string, now time.Time) (tasklog.Point, error) {
	allDigits := text != "" && strings.Trim(text, "0123456789") == ""
	if allDigits {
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

// Past is a session as it stood at a point.
type Past struct {
	*fold.Session
	// Now is the time of the point, as nearly as is known, or the zero time.
	Now time.Time
}

// At returns a session as it stood at a point. The zero point is the end of the log. If visit is not nil,
// At calls it with each step on the way.
func At(ctx context.Context, log eventlog.Log, session string, point tasklog.Point, visit func(Step)) (Past, error) {
	past := Past{Session: fold.NewSession(session), Now: point.Time}
	for step, err := range stepsTo(ctx, log, session, point) {
		if err != nil {
			return past, err
		}
		past.Session = step.State
		if point.Time.IsZero() && step.At().After(past.Now) {
			past.Now = step.At()
		}
		if visit != nil {
			visit(step)
		}
	}
	return past, nil
}

// stepsTo folds a session's events up to a point.
//
// A time is that of the agent's work, not of its recording. Runs may have been imported in any order, so
// each has a cutoff of its own. A first pass over the session finds those, and a second folds up to them.
func stepsTo(ctx context.Context, log eventlog.Log, session string, point tasklog.Point) iter.Seq2[Step, error] {
	if point.Time.IsZero() {
		return Steps(ctx, log, session, eventlog.Range{Until: point.Seq})
	}
	return func(yield func(Step, error) bool) {
		cutoffs, err := findCutoffs(InPlace(ctx, log, session), point.Time)
		if err != nil {
			yield(Step{}, err)
			return
		}
		hadHappened := func(event *tasklog.Event) bool {
			cutoff := cutoffs[event.Run] // A run that began after the first pass has none.
			return cutoff != nil && cutoff.admit(event)
		}
		stepsInPlace(ctx, log, session, hadHappened)(yield)
	}
}
