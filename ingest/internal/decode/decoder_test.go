package decode_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

func TestPositionsAndDigestsDependOnlyOnTheFrames(t *testing.T) {
	b1 := started("s", "b1")
	b2 := started("s", "b2")
	want, _ := read(t, decode.Options{}, b1, b2)

	for name, input := range map[string]string{
		"CRLF":                b1 + "\r\n" + b2 + "\r\n",
		"prefixes":            "10:00 " + b1 + "\n10:01 " + b2,
		"an array":            "[" + b1 + ",\n" + b2 + "]",
		"indentation":         strings.NewReplacer("{", "{\n  ", ",", ",\n  ", "}", "\n}\n").Replace(b1 + b2),
		"escapes":             strings.ReplaceAll(b1+"\n"+b2, "b", `\u0062`),
		"order of members":    strings.ReplaceAll(b1+"\n"+b2, `"type":"system","subtype":"task_started"`, `"subtype":"task_started","type":"system"`),
		"lines without tasks": b1 + "\nhello\n" + chatFrame + "\n" + b2,
	} {
		got, _ := read(t, decode.Options{}, input)
		if diff := cmp.Diff(want.ids(), got.ids()); diff != "" {
			t.Errorf("with %s (-want +got):\n%s", name, diff)
		}
	}

	changed, _ := read(t, decode.Options{}, withMember(b1, "description", `"x"`), b2)
	if changed[1].Input == want[1].Input {
		t.Error("a change to the first frame does not reach the digest of the second")
	}
}

func TestWhatAnEventHolds(t *testing.T) {
	b1 := started("s", "b1")
	steps, _ := read(t, decode.Options{}, initFrame, strings.ReplaceAll(b1, ",", " , "))
	if cut := steps[0].Events[0]; !cut.Cut || bytes.Contains(cut.Data, []byte("tools")) {
		t.Errorf("the init frame is not cut down: %s", cut.Data)
	}
	if whole := steps[1].Events[0]; whole.Cut || string(whole.Data) != b1 || whole.Dialect != claude.Stream.Name {
		t.Errorf("the task frame is not whole, compact and in its dialect: %+v", whole)
	}
}

func TestRedactionChangesEventsButNotDigests(t *testing.T) {
	lines := []string{withMember(started("s", "b1"), "description", `"hunter2"`), started("s", "b2")}
	plain, _ := read(t, decode.Options{}, lines...)
	redacted, _ := read(t, decode.Options{Redact: func(_ *source.Dialect, frame []byte) ([]byte, bool) {
		out := bytes.ReplaceAll(frame, []byte("hunter2"), []byte("gone"))
		return out, !bytes.Equal(out, frame)
	}}, lines...)

	if diff := cmp.Diff(plain.ids(), redacted.ids()); diff != "" {
		t.Errorf("(-plain +redacted):\n%s", diff)
	}
	if event := redacted[0].Events[0]; !event.Redacted || bytes.Contains(event.Data, []byte("hunter2")) {
		t.Errorf("the secret is not redacted in %s", event.Data)
	}
	if redacted[1].Events[0].Redacted {
		t.Error("a frame without a secret is marked as redacted")
	}
}

func TestHowAnInputEnds(t *testing.T) {
	errRead := errors.New("the disk is gone")
	for _, c := range []struct {
		name     string
		keepOpen bool
		readErr  error
		last     []string
	}{
		{name: "closed", last: []string{"s@1 last closed", "other@1 last closed"}},
		{name: "kept open", keepOpen: true, last: []string{"s@1 last", "other@1 last"}},
		{name: "closed after a failed read", readErr: errRead, last: []string{"s@1 last closed", "other@1 last closed"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var input io.Reader = textOf(started("s", "b1"), started("other", "b2"), "", "")
			if c.readErr != nil {
				input = io.MultiReader(input, iotest.ErrReader(c.readErr))
			}
			var steps stepList
			if _, err := decode.All(&steps, input, decode.Options{}, decode.CloseUnless(c.keepOpen)); !errors.Is(err, c.readErr) {
				t.Errorf("got %v, want %v", err, c.readErr)
			}
			expectSteps(t, steps, append([]string{"s@1 frame:b1", "other@1 frame:b2"}, c.last...)...)
		})
	}
}

func TestBrokenLinesAreCountedInOneCloseOnly(t *testing.T) {
	steps, _ := decodeAll(t, started("s", "b1"), `{"type":`, `{"type":`, started("other", "b2"))
	var broken []int
	for _, step := range steps {
		if step.Last {
			var closed stored.Closed
			check(t, codec.Unmarshal(step.Events[0].Data, &closed))
			broken = append(broken, closed.Broken)
		}
	}
	if want := []int{0, 2}; !slices.Equal(broken, want) {
		t.Errorf("the closes count %v broken lines, want %v", broken, want)
	}
}

// failingSink is an [appender.Sink] that takes nothing.
type failingSink struct{ err error }

func (s failingSink) Put(appender.Step) error { return s.err }

func TestAFailingSinkStopsTheDecoder(t *testing.T) {
	errFull := errors.New("the sink is full")
	d := decode.NewDecoder(failingSink{errFull}, decode.Options{})
	if err := d.ReadAll(textOf(started("s", "b1"), "hello")); !errors.Is(err, errFull) || d.Tally.TextLines > 0 {
		t.Errorf("got %v, and %d lines were read after it", err, d.Tally.TextLines)
	}
}

func TestResumingAtAnyLineGivesTheSameSteps(t *testing.T) {
	lines := []string{initFrame, started("s", "b1"), started("other", "b2"), nestedTo(frames.MaxDepth + 1), started("s", "b3")}
	want, _ := decodeAll(t, lines...)
	options := decode.Options{Dialect: claude.Stream}

	for split := range len(lines) + 1 {
		steps, first := read(t, options, lines[:split]...)
		var bookmarks []decode.Bookmark
		check(t, codec.Unmarshal(codec.MustMarshal(first.Bookmarks()), &bookmarks))

		second := decode.NewDecoder(&steps, options)
		second.Resume(bookmarks)
		check(t, second.ReadAll(textOf(lines[split:]...)))
		check(t, second.End(&stored.Closed{}))
		if diff := cmp.Diff(want.ids(), steps.ids()); diff != "" {
			t.Errorf("resumed after %d lines (-want +got):\n%s", split, diff)
		}
	}
}

func TestAGapTakesOnePosition(t *testing.T) {
	var steps stepList
	d := decode.NewDecoder(&steps, decode.Options{})
	check(t, d.ReadAll(textOf(started("s", "b1"))))
	check(t, d.Gap("s", 7))
	check(t, d.Gap("without a run", 7))
	check(t, d.ReadAll(textOf(started("s", "b2"))))
	expectSteps(t, steps, "s@1 frame:b1", "s@2 gap", "s@3 frame:b2")
}

func TestOnlyTheLastStepOfASnapshotHasItsDigest(t *testing.T) {
	for _, c := range []struct {
		frames    int
		stepSizes []int
	}{
		{0, nil},
		{1, []int{1}},
		{50, []int{50}},
		{101, []int{50, 50, 1}},
	} {
		var changed []source.Kept
		for i := range c.frames {
			task := fmt.Sprint("b", i)
			changed = append(changed, source.Kept{Task: task, Cut: wire.Split([]byte(started("s", task)))})
		}
		var steps stepList
		check(t, decode.NewDecoder(&steps, decode.Options{Dialect: claude.Stream}).Snapshot("s", "origin", "state", changed))

		var sizes []int
		for i, step := range steps {
			sizes = append(sizes, len(step.Events))
			isLast := i == len(steps)-1
			hasDigest := step.Input.Digest == "state"
			if !step.Snapshot || hasDigest != isLast {
				t.Errorf("of %d frames, step %d has Snapshot %v and the digest %q", c.frames, i, step.Snapshot, step.Input.Digest)
			}
		}
		if !slices.Equal(sizes, c.stepSizes) {
			t.Errorf("%d frames give steps of %v, want %v", c.frames, sizes, c.stepSizes)
		}
	}
}
