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

// lossTracker follows the events of one run to work out what it has lost. A loss in the middle shows as
// a jump in the ordinals. A lost tail shows only in the damaged event that the projector logs for it.
type lossTracker struct {
	position stored.Position
	input    string
	lost     []stored.Span
	// lastBeforeLoss is the ordinal that the run had reached when it last lost its tail, and lastAfterLoss
	// the ordinal that it was cut back to. Both are 0 if it has lost no tail.
	lastBeforeLoss, lastAfterLoss uint64
}

// add takes the run's next event.
func (t *lossTracker) add(event *tasklog.Event) {
	if event.Type == tasklog.EventDamaged {
		t.addDamaged(event)
		return
	}
	if event.Type.FromService() {
		return
	}
	if expected := t.position.Ordinal + 1; event.Ordinal > expected {
		t.lost = append(t.lost, stored.Span{From: expected, To: event.Ordinal - 1})
	}
	t.position.Advance(event)
	if event.Type == tasklog.EventRunOpened && t.input == "" {
		var opened stored.Opened
		_ = codec.Unmarshal(event.Data, &opened) // The name is only for display.
		t.input = opened.Input
	}
}

// addDamaged takes a damaged event, which says how many events the run had before the damage.
func (t *lossTracker) addDamaged(event *tasklog.Event) {
	var damaged stored.Damaged
	_ = codec.Unmarshal(event.Data, &damaged) // Data that cannot be read adds nothing.
	t.input = cmp.Or(t.input, damaged.Opened.Input)
	lostTail := damaged.Events > t.position.Ordinal
	alreadyCounted := damaged.Events == t.lastBeforeLoss && t.position.Ordinal == t.lastAfterLoss
	if !lostTail || alreadyCounted {
		return
	}
	t.lastBeforeLoss = damaged.Events
	t.lastAfterLoss = t.position.Ordinal
	t.lost = append(t.lost, stored.Span{From: t.lastAfterLoss + 1, To: t.lastBeforeLoss})
}

// loss returns what the run has lost, or nil if that is nothing.
func (t *lossTracker) loss(run eventlog.Run) *Loss {
	if t.lost == nil {
		return nil
	}
	// The tail is back once the run is as long as it was, or has been closed since the loss.
	closedSinceLoss := t.position.Ordinal > t.lastAfterLoss && t.position.Closed
	tailRestored := t.position.Ordinal >= t.lastBeforeLoss || closedSinceLoss
	return &Loss{
		Run:      run,
		Input:    t.input,
		Events:   stored.Spans(t.lost).Count(),
		Ordinals: t.lost,
		Whole:    t.lastBeforeLoss > 0 && t.lastAfterLoss == 0,
		Filled:   tailRestored && len(t.position.Missing) == 0,
	}
}
