package stored_test

import (
	"math/bits"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// spans builds a set from the two ends of each span.
func spans(ends ...uint64) (set stored.Spans) {
	for pair := range slices.Chunk(ends, 2) {
		set = append(set, stored.Span{From: pair[0], To: pair[1]})
	}
	return set
}

func TestSpansWith(t *testing.T) {
	tests := []struct {
		name     string
		set      stored.Spans
		from, to uint64
		want     stored.Spans
	}{
		{"empty set", nil, 2, 3, spans(2, 3)},
		{"apart", spans(1, 2), 4, 5, spans(1, 2, 4, 5)},
		{"touching", spans(1, 2), 3, 5, spans(1, 5)},
		{"inside the last span", spans(1, 9), 3, 5, spans(1, 9)},
		{"over several spans", spans(1, 1, 4, 5, 7, 8), 3, 9, spans(1, 1, 3, 9)},
	}
	for _, test := range tests {
		if got := test.set.With(test.from, test.to); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}

// The test compares every pair of sets of the numbers 0 to 6 with the same sets as bit masks.
func TestSpansAgreeWithBitMasks(t *testing.T) {
	const size = 7
	fromMask := func(mask uint) (set stored.Spans) {
		for n := range uint64(size) {
			if mask&(1<<n) != 0 {
				set = set.With(n, n)
			}
		}
		return set
	}
	for a := range uint(1 << size) {
		set := fromMask(a)
		if got := set.Count(); got != uint64(bits.OnesCount(a)) {
			t.Fatalf("%v counts %d", set, got)
		}
		for n := range uint64(size + 1) {
			if got, want := set.Has(n), a&(1<<n) != 0; got != want {
				t.Fatalf("%v.Has(%d) = %v", set, n, got)
			}
		}
		for b := range uint(1 << size) {
			other := fromMask(b)
			if got := set.Without(other); !slices.Equal(got, fromMask(a&^b)) {
				t.Fatalf("%v.Without(%v) = %v", set, other, got)
			}
			if got := set.Intersect(other); !slices.Equal(got, fromMask(a&b)) {
				t.Fatalf("%v.Intersect(%v) = %v", set, other, got)
			}
		}
	}
}

func TestAdvance(t *testing.T) {
	at := func(kind tasklog.EventType, position uint64) *tasklog.Event {
		return &tasklog.Event{Type: kind, InputPosition: position}
	}
	frame := func(position uint64) *tasklog.Event { return at(tasklog.EventFrame, position) }
	gap := func(position uint64) *tasklog.Event { return at(tasklog.EventGap, position) }
	fill := func(position uint64) *tasklog.Event { return at(tasklog.EventFill, position) }
	closed := func(position uint64) *tasklog.Event { return at(tasklog.EventRunClosed, position) }
	filled := func(position uint64, outcome stored.FillOutcome) *tasklog.Event {
		e := at(tasklog.EventFilled, position)
		e.Data = codec.MustMarshal(stored.Filled{Outcome: outcome})
		return e
	}
	const confirmed = stored.FillConfirmed
	// lost takes up an ordinal, but is never seen.
	var lost *tasklog.Event

	type events = []*tasklog.Event
	type state struct {
		Input   uint64
		Frames  int
		Closed  bool
		Missing stored.Spans
	}
	tests := []struct {
		name   string
		events events
		want   state
	}{
		{"frames in order", events{at(tasklog.EventRunOpened, 0), frame(1), frame(2)}, state{Input: 2, Frames: 1}},
		{"several frames in one place", events{frame(1), frame(1), frame(1)}, state{Input: 1, Frames: 3}},
		{"a refused frame has its place", events{frame(1), at(tasklog.EventRefused, 2)}, state{Input: 2, Frames: 1}},
		{"a close", events{frame(1), closed(1)}, state{Input: 1, Closed: true}},
		{"opened again", events{frame(1), closed(1), at(tasklog.EventRunOpened, 1)}, state{Input: 1}},
		{"a gap", events{frame(1), gap(3), frame(4)}, state{Input: 4, Frames: 1, Missing: spans(2, 3)}},
		{"a frame that skips places", events{frame(1), frame(4)}, state{Input: 4, Frames: 1, Missing: spans(2, 3)}},
		{"a loss includes both its sides", events{frame(1), frame(2), lost, frame(4)}, state{Input: 4, Frames: 1, Missing: spans(2, 4)}},
		{"a loss after a close", events{frame(1), closed(1), lost, frame(2)}, state{Input: 2, Frames: 1, Missing: spans(2, 2)}},
		{"a loss at the start", events{lost, frame(1)}, state{Input: 1, Frames: 1, Missing: spans(1, 1)}},
		{"an unconfirmed fill", events{gap(3), fill(1), fill(2)}, state{Input: 3, Missing: spans(1, 3)}},
		{"a confirmed fill", events{gap(3), fill(1), fill(2), filled(3, confirmed)}, state{Input: 3, Missing: spans(3, 3)}},
		{"a rejected fill", events{gap(3), fill(1), filled(3, stored.FillRejected), filled(3, confirmed)}, state{Input: 3, Missing: spans(1, 3)}},
		{"a superseded input", events{gap(3), filled(3, stored.FillSuperseded)}, state{Input: 3}},
		{"a fill leaves a run closed", events{gap(1), closed(1), fill(1), filled(1, confirmed)}, state{Input: 1, Closed: true}},
		{"a second attempt replaces the first", events{gap(3), fill(2), fill(3), fill(1), filled(3, confirmed)}, state{Input: 3, Missing: spans(2, 3)}},
		{
			"a loss within a fill",
			events{gap(5), fill(1), fill(2), lost, fill(4), fill(4), fill(5), filled(5, confirmed)},
			state{Input: 5, Missing: spans(2, 4)},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var position stored.Position
			for i, e := range test.events {
				if e == lost {
					continue
				}
				e.Ordinal = uint64(i + 1)
				position.Advance(e)
				position.Advance(e) // An event that comes twice takes effect once.
			}
			got := state{Input: position.Input.Position, Frames: position.Frames, Closed: position.Closed, Missing: position.Missing}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
			if position.Ordinal != uint64(len(test.events)) {
				t.Errorf("the ordinal is %d, want %d", position.Ordinal, len(test.events))
			}
		})
	}
}

func TestEachStatusHasItsOwnBit(t *testing.T) {
	taken := stored.WasShown
	for _, status := range tasklog.Statuses() {
		set := stored.StatusSetOf(status)
		if set == 0 || set&taken != 0 {
			t.Errorf("%s has the bits %b, and %b are taken", status, set, taken)
		}
		taken |= set
	}
	if set := stored.StatusSetOf("unheard-of"); set != 0 {
		t.Errorf("an unknown status has the bits %b", set)
	}
}

// Ids are stored and shown to users, so they must never change. The wanted values come from sha256sum.
func TestIDs(t *testing.T) {
	tests := []struct{ got, want string }{
		{stored.TaskID("s", "b1"), "d7e507723285aa7a"},
		{stored.TaskID("sb", "1"), "c20aa8874356467e"},
		{stored.RunID("claude-stream", "s", "origin"), "281d6f5406071df0"},
	}
	for _, test := range tests {
		if test.got != test.want {
			t.Errorf("got %s, want %s", test.got, test.want)
		}
	}
}
