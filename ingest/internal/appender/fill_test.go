package appender_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// stepList is an [appender.Sink] that only collects.
type stepList []appender.Step

func (l *stepList) Put(step appender.Step) error {
	*l = append(*l, step)
	return nil
}

func stepsOf(t *testing.T, input string) []appender.Step {
	t.Helper()
	var steps stepList
	if _, err := decode.All(&steps, strings.NewReader(input), decode.Options{}, decode.CloseUnless(false)); err != nil {
		t.Fatal(err)
	}
	return steps
}

// history is the events that batches have made, in order.
type history []*tasklog.Event

// eventsFor returns what one batch of steps adds to a history, and the recording's result.
func (h history) eventsFor(steps []appender.Step) (added history, result appender.Result) {
	positions := map[eventlog.Run]*eventlog.Position{}
	for _, step := range steps {
		positions[step.Recording.Run] = &eventlog.Position{}
	}
	for _, e := range h {
		positions[eventlog.Run{Session: e.Session, ID: e.Run}].Advance(e)
	}
	msgs, result := appender.BatchOf(steps, positions)
	var seq uint64
	if len(h) > 0 {
		seq = h[len(h)-1].Seq
	}
	for _, msg := range msgs {
		seq++
		e, _ := new(eventlog.Assembler).Add(&stream.Message{Subject: msg.Subject, Header: msg.Header, Data: msg.Data, Seq: seq})
		added = append(added, e)
	}
	return added, result
}

// with returns the history after one batch of steps.
func (h history) with(steps []appender.Step) history {
	added, _ := h.eventsFor(steps)
	return slices.Concat(h, added)
}

func (h history) String() (text string) {
	for _, e := range h {
		text += fmt.Sprintf("%d:%s@%d ", e.Ordinal, e.Type, e.InputPosition)
	}
	return text
}

// fold folds the events of one session as a projector does.
func (h history) fold() *fold.Session {
	s := fold.NewSession(h[0].Session)
	for i, e := range h {
		s.Apply(e)
		if s.NeedsRefold(e) {
			s.Refold(slices.Values(h[:i+1]), e.Seq)
		}
	}
	return s
}

// lose returns a list without one or two stretches of it. The last item stays.
func lose[T any](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	for range 1 + random.IntN(2) {
		if len(items) > 1 {
			from := random.IntN(len(items) - 1)
			items = slices.Delete(items, from, from+1+random.IntN(min(len(items)-1-from, 6)))
		}
	}
	return items
}

// Whatever a run has lost, and however often a recorder is cut off, its whole input gives the views of a
// recording that never lacked anything.
func TestTheWholeInputRepairsAnyLoss(t *testing.T) {
	paths, _ := filepath.Glob("../../../testdata/claude/*.jsonl")
	random := rand.New(rand.NewPCG(1, 2))
	tried := 0
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		input := string(text)
		steps := stepsOf(t, input)
		hasSeveralRuns := slices.ContainsFunc(steps, func(s appender.Step) bool { return s.Recording != steps[0].Recording })
		if len(steps) < 4 || hasSeveralRuns {
			continue
		}
		tried++
		whole := history{}.with(steps)
		want := whole.fold()
		run := steps[0].Recording.ID
		for round := range 60 {
			var h history
			switch round % 3 {
			case 0: // a spool was full
				h = h.with(lose(random, stepsOf(t, input)))
			case 1: // a block was damaged
				h = lose(random, whole)
			case 2: // a block was damaged after a gap had been filled
				h = lose(random, h.with(lose(random, stepsOf(t, input))).with(stepsOf(t, input)))
			}
			for range random.IntN(3) { // a batch was torn
				added, _ := h.eventsFor(stepsOf(t, input))
				h = slices.Concat(h, added[:random.IntN(len(added)+1)])
			}
			h = h.with(stepsOf(t, input))

			got := h.fold()
			if diff := cmp.Diff(want.Tasks(), got.Tasks()); diff != "" {
				t.Fatalf("%s, round %d (-whole +repaired):\n%s\n%s", path, round, diff, h)
			}
			if view := got.Run(run); view.Gaps != 0 || view.Status != tasklog.RunClosed || view.Unreadable != want.Run(run).Unreadable {
				t.Fatalf("%s, round %d: the run is %+v\n%s", path, round, view, h)
			}
			if again, result := h.eventsFor(stepsOf(t, input)); len(again) > 0 || result.Stored > 0 {
				t.Fatalf("%s, round %d: the input once more adds %d events: %+v", path, round, len(again), result)
			}
		}
	}
	if tried < 5 {
		t.Fatalf("only %d recordings were tried", tried)
	}
}

const threeShells = "started b1\nnotification b1 status=completed\nstarted b2\nnotification b2 status=failed\nstarted b3\nnotification b3 status=completed"

// withoutSecondShell returns a history of threeShells in which a full spool has cost the frames of b2.
func withoutSecondShell(t *testing.T) history {
	return history{}.with(slices.DeleteFunc(stepsOf(t, agenttest.Frames("s", threeShells)), func(s appender.Step) bool {
		return !s.Last && len(s.Events) > 0 && s.Events[0].Task == "b2"
	}))
}

func TestOnlyTheMissingFramesCountAsStored(t *testing.T) {
	added, result := withoutSecondShell(t).eventsFor(stepsOf(t, agenttest.Frames("s", threeShells)))
	if want := (appender.Result{Stored: 2, Known: 4}); result != want || len(added) != 3 {
		t.Errorf("got %+v and %d events, want %+v, two fills and their confirmation", result, len(added), want)
	}
}

func TestAnotherInputCannotFillAGap(t *testing.T) {
	h := withoutSecondShell(t)
	forged := stepsOf(t, agenttest.Frames("s", strings.Replace(threeShells, "failed", "completed", 1)))
	added, result := h.eventsFor(forged)
	if !errors.Is(result.Err, appender.ErrRewritten) || stored.FillOutcomeOf(added[len(added)-1]) != stored.FillRejected {
		t.Fatalf("got %+v", result)
	}
	h = slices.Concat(h, added)
	if s := h.fold(); s.Task("b2") != nil || s.Run(h[0].Run).Gaps != 1 {
		t.Errorf("the other input gave the task %+v and the run %+v", s.Task("b2"), s.Run(h[0].Run))
	}
	if task := h.with(stepsOf(t, agenttest.Frames("s", threeShells))).fold().Task("b2"); task == nil || task.Status != tasklog.StatusFailed {
		t.Errorf("the right input then gave %+v", task)
	}
}

func TestDamageToAFillCostsOnlyWhatItHits(t *testing.T) {
	filled := withoutSecondShell(t).with(stepsOf(t, agenttest.Frames("s", threeShells)))
	damaged := eventlog.NewEvent(eventlog.Run{Session: "s", ID: filled[0].Run}, tasklog.EventDamaged, []byte("{}"))
	// The last three events are the start of b2, its end and their confirmation.
	for _, lost := range []int{len(filled) - 3, len(filled) - 1} {
		h := append(slices.Delete(slices.Clone(filled), lost, lost+1), &damaged)
		if task := h.fold().Task("b2"); task == nil || task.Status != tasklog.StatusFailed {
			t.Errorf("%s gives the task %+v", h, task)
		}
	}
}
