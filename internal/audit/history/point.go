package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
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
	State
	// Now is the time of the point, as nearly as is known, or the zero time.
	Now time.Time
}

// At returns a session as it stood at a point of its history. The zero point is the end. If visit is not nil,
// At calls it with each step on the way. A caller that asks about certain tasks gives their [tasklog.Task.ID].
func At(ctx context.Context, log eventlog.Log, session string, point tasklog.Point, visit func(Step), about ...string) (Past, error) {
	h, err := Read(ctx, log, session)
	if err != nil {
		return Past{}, err
	}
	end := h.endOf(point, about)
	past := Past{State: State{session: fold.NewSession(session), history: h, position: end - 1}, Now: point.Time}
	for step, err := range h.foldUpTo(ctx, past.session, end) {
		if err != nil {
			return Past{}, err
		}
		if point.Time.IsZero() && step.At.After(past.Now) {
			past.Now = step.At
		}
		if visit != nil {
			visit(step)
		}
	}
	if end == len(h.entries) && h.present != nil {
		past.session = h.present
	}
	return past, nil
}

// endOf returns how many entries of the history lead up to a point.
//
// The sequence of a frame, or of another event that changed a task, stands for its step. Any other sequence
// stands for the first point by which all that was stored up to it has happened. So does the session's last
// sequence, which makes the end of the log the present, unless it is a step of a task that is asked about.
func (h *History) endOf(point tasklog.Point, about []string) int {
	if point.IsZero() {
		return len(h.entries)
	}
	if !point.Time.IsZero() {
		return sort.Search(len(h.entries), func(i int) bool { return h.entries[i].place.due.After(point.Time) })
	}
	position := h.positionOf(point.Seq)
	isStep := position >= 0 && (h.entries[position].holdsFrame() || len(h.concerned[point.Seq]) > 0)
	if point.Seq == h.survey.lastSeq {
		isStep = slices.ContainsFunc(h.concerned[point.Seq], func(task string) bool {
			return slices.Contains(about, stored.TaskID(h.survey.session, task))
		})
	}
	if isStep {
		return position + 1
	}
	for position, e := range slices.Backward(h.entries) {
		if e.seq <= point.Seq {
			return position + 1
		}
	}
	return 0
}
