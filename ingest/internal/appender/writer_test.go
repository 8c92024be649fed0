package appender_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// recordingOf returns a new recording of the one run that these tests give a session.
func recordingOf(session string, labels map[string]string) *appender.Recording {
	run := eventlog.Run{Session: session, ID: stored.RunID("test", session, "")}
	return appender.NewRecording(run, stored.Opened{Labels: labels}, false)
}

// frameStep returns a step with a number of frames.
func frameStep(recording *appender.Recording, position int, digest string, frames int) appender.Step {
	step := appender.Step{Recording: recording, Input: eventlog.Input{Position: uint64(position), Digest: digest}}
	for range frames {
		step.Events = append(step.Events, eventlog.NewEvent(recording.Run, tasklog.EventFrame, []byte("{}")))
	}
	return step
}

// script returns a recording's steps from a short notation, in which each word is a step:
//
//	a    one frame at the next position; the digest is that of all the letters so far
//	bb   two frames at one position
//	_c   a step that was dropped, and so only moves the position and the digest
//	=x   a snapshot of a state with the digest x, with one frame for each letter
//	.    a last step that closes the run
//	,    a last step that leaves it open
func script(recording *appender.Recording, text string) (steps []appender.Step) {
	digest := ""
	for word := range strings.FieldsSeq(text) {
		switch word[0] {
		case '.', ',':
			step := frameStep(recording, len(digest), digest, 0)
			step.Last = true
			if word == "." {
				step.Events = []tasklog.Event{eventlog.NewEvent(recording.Run, tasklog.EventRunClosed, []byte("{}"))}
			}
			steps = append(steps, step)
		case '=':
			step := frameStep(recording, 0, word[1:], len(word)-1)
			step.Snapshot = true
			steps = append(steps, step)
		case '_':
			digest += word[1:]
		default:
			digest += word[:1]
			steps = append(steps, frameStep(recording, len(digest), digest, len(word)))
		}
	}
	return steps
}

// outline returns the type and the position of each event, such as "opened@0 frame@1 closed@1".
// A filled event is given by its outcome.
func (h history) outline() string {
	var words []string
	for _, event := range h {
		name := string(event.Type)
		switch event.Type {
		case tasklog.EventRunOpened:
			name = "opened"
		case tasklog.EventRunClosed:
			name = "closed"
		case tasklog.EventFilled:
			name = string(stored.FillOutcomeOf(event))
		}
		words = append(words, fmt.Sprintf("%s@%d", name, event.InputPosition))
	}
	return strings.Join(words, " ")
}

func TestWhatStepsAddToARun(t *testing.T) {
	type result = appender.Result
	for _, c := range []struct {
		name string
		// logged is the script of an earlier recording. torn is how many of its final events the log lacks.
		logged string
		torn   int
		// offered is the script of the recording under test, which has the labels.
		offered string
		labels  map[string]string
		added   string
		result  result
	}{
		{name: "a new run", offered: "a bb .",
			added: "opened@0 frame@1 frame@2 frame@2 closed@2", result: result{Stored: 3}},
		{name: "a run without frames", offered: ".",
			added: "opened@0 closed@0"},
		{name: "the same input again", logged: "a bb .", offered: "a bb .",
			result: result{Known: 3}},
		{name: "an input that has grown", logged: "a .", offered: "a b .",
			added: "frame@2 closed@2", result: result{Stored: 1, Known: 1}},
		{name: "only the close is new", logged: "a ,", offered: "a .",
			added: "closed@1", result: result{Known: 1}},
		{name: "an earlier copy does not close the run", logged: "a b ,", offered: "a .",
			result: result{Known: 1}},
		{name: "a rewritten input adds nothing", logged: "a b ,", offered: "a x c .",
			result: result{Known: 1, Err: appender.ErrRewritten}},
		{name: "a torn step is completed", logged: "a bbb", torn: 2, offered: "a bbb c",
			added: "frame@2 frame@2 frame@3", result: result{Stored: 3, Known: 2}},

		{name: "dropped steps show as a gap", offered: "a _b _c d",
			added: "opened@0 frame@1 gap@1 frame@4", result: result{Stored: 2}},
		{name: "a gap at the end", offered: "a _b .",
			added: "opened@0 frame@1 gap@2 closed@2", result: result{Stored: 1}},
		{name: "a gap is filled", logged: "a _b c .", offered: "a b c .",
			added: "fill@2 confirmed@3", result: result{Stored: 1, Known: 2}},
		{name: "a gap is not filled from a rewritten input", logged: "a _b c .", offered: "a x c .",
			added: "fill@2 rejected@3", result: result{Stored: 1, Known: 1, Err: appender.ErrRewritten}},

		{name: "labels repeat the opening once", logged: "a ,", offered: "a b c", labels: map[string]string{"pr": "1"},
			added: "opened@1 frame@2 frame@3", result: result{Stored: 2, Known: 1}},
		{name: "labels alone add nothing", logged: "a .", offered: "a .", labels: map[string]string{"pr": "1"},
			result: result{Known: 1}},

		{name: "an unchanged snapshot", logged: "=x", offered: "=x",
			result: result{Known: 1}},
		{name: "a snapshot of an earlier state is new", logged: "=x =y", offered: "=x",
			added: "frame@3", result: result{Stored: 1}},
		{name: "a torn snapshot is stored again", logged: "=x =yy", torn: 1, offered: "=yy",
			added: "frame@1 frame@2", result: result{Stored: 2}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var log history
			if c.logged != "" {
				log = log.with(script(recordingOf("s", nil), c.logged))
				log = log[:len(log)-c.torn]
			}
			added, got := log.eventsFor(script(recordingOf("s", c.labels), c.offered))
			if added.outline() != c.added || got != c.result {
				t.Errorf("got  %q and %+v\nwant %q and %+v", added.outline(), got, c.added, c.result)
			}

			// A recording that succeeded has left nothing for another to add.
			again, _ := slices.Concat(log, added).eventsFor(script(recordingOf("s", c.labels), c.offered))
			if c.result.Err == nil && len(again) > 0 {
				t.Errorf("the same steps once more add %q", again.outline())
			}
		})
	}
}

func TestAPrunedRunTakesNothing(t *testing.T) {
	recording := recordingOf("s", nil)
	positions := map[eventlog.Run]*eventlog.Position{recording.Run: {Erased: true}}
	msgs, got := appender.BatchOf(script(recording, "a b ."), positions)
	if want := (appender.Result{Err: appender.ErrErased}); len(msgs) > 0 || got != want {
		t.Errorf("got %d messages and %+v, want none and %+v", len(msgs), got, want)
	}
}
