package bundle

import (
	"cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Loss is what damage to the log has cost one run.
type Loss struct {
	eventlog.Run
	// Input names the file or the program that the run was recorded from, if that is known.
	Input string `json:"input,omitempty"`
	// Events counts the lost events, and Ordinals says which they were.
	Events   uint64        `json:"events"`
	Ordinals []stored.Span `json:"ordinals"`
	// Whole is true if nothing was left of the run.
	Whole bool `json:"whole,omitzero"`
	// Filled is true if the run's input has since been recorded again.
	Filled bool `json:"filled"`
}

// lossTracker follows one run's events, to tell what it has lost.
type lossTracker struct {
	position stored.Position
	input    string
	lost     []stored.Span
	whole    bool
	// had is the ordinal that the run had reached before it lost its end, and cutAt what was left.
	had, cutAt uint64
}

func (t *lossTracker) add(e *tasklog.Event) {
	switch {
	case e.Type == tasklog.EventDamaged:
		t.addDamage(e)
	case e.Type.FromService():
	default:
		if e.Ordinal > t.position.Ordinal+1 {
			t.lost = append(t.lost, stored.Span{From: t.position.Ordinal + 1, To: e.Ordinal - 1})
		}
		t.position.Advance(e)
	}
	if e.Type == tasklog.EventRunOpened && t.input == "" {
		var opened stored.Opened
		_ = codec.Unmarshal(e.Data, &opened) // the name is only for show
		t.input = opened.Input
	}
}

func (t *lossTracker) addDamage(e *tasklog.Event) {
	var damaged stored.Damaged
	_ = codec.Unmarshal(e.Data, &damaged) // one that cannot be read adds nothing
	t.input = cmp.Or(t.input, damaged.Opened.Input)
	repeated := damaged.Events == t.had && t.position.Ordinal == t.cutAt
	if damaged.Events > t.position.Ordinal && !repeated {
		t.had, t.cutAt = damaged.Events, t.position.Ordinal
		t.lost = append(t.lost, stored.Span{From: t.cutAt + 1, To: t.had})
		t.whole = t.cutAt == 0
	}
}

// loss returns nil for a run that has lost nothing.
func (t *lossTracker) loss(run eventlog.Run) *Loss {
	if t.lost == nil {
		return nil
	}
	p := &t.position
	endIsBack := p.Ordinal >= t.had || p.Ordinal > t.cutAt && p.Closed
	return &Loss{
		Run: run, Input: t.input, Events: stored.Spans(t.lost).Count(), Ordinals: t.lost, Whole: t.whole,
		Filled: endIsBack && len(p.Missing) == 0,
	}
}
