package decode_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// counts holds the counters of a tally.
type counts struct{ Other, Text, Broken, Refused int }

func countsOf(tally decode.Tally) counts {
	return counts{Other: tally.OtherFrames, Text: tally.TextLines, Broken: tally.Broken, Refused: tally.Refused}
}

// nestedTo returns a task-bearing frame whose deepest value is at the given depth.
func nestedTo(depth int) string {
	return withMember(started("s", "deep"), "x", strings.Repeat("[", depth-1)+strings.Repeat("]", depth-1))
}

func TestWhichLinesBecomeSteps(t *testing.T) {
	b1 := started("s", "b1")
	b2 := started("s", "b2")
	longestID := strings.Repeat("x", stored.MaxID)
	const toolCall = `{"type":"assistant","session_id":"s","uuid":"call",` +
		`"message":{"content":[{"type":"tool_use","id":"c1","name":"Bash","input":{"command":"make"}}]}}`

	for _, c := range []struct {
		name   string
		lines  []string
		steps  []string
		counts counts
	}{
		{
			name:  "blank lines are not counted",
			lines: []string{"", b1, "  \t", b2},
			steps: []string{"s@1 frame:b1", "s@2 frame:b2"},
		},
		{
			name:  "a frame may follow a prefix",
			lines: []string{"12:00:01 {job} " + b1, "data: " + b2},
			steps: []string{"s@1 frame:b1", "s@2 frame:b2"},
		},
		{
			name:   "a line may hold several frames",
			lines:  []string{initFrame, b1 + chatFrame + " " + b2},
			steps:  []string{"s@1 frame", "s@2 frame:b1", "s@3 frame:b2"},
			counts: counts{Other: 1},
		},
		{
			name:  "each session has its own positions",
			lines: []string{b1, started("other", "b9"), b2},
			steps: []string{"s@1 frame:b1", "other@1 frame:b9", "s@2 frame:b2"},
		},
		{
			name:   "a frame about no task takes no position",
			lines:  []string{b1, chatFrame, b2},
			steps:  []string{"s@1 frame:b1", "s@2 frame:b2"},
			counts: counts{Other: 1},
		},
		{
			name:   "a session's first frame opens its run even if it is not kept",
			lines:  []string{chatFrame, b1},
			steps:  []string{"s@0", "s@1 frame:b1"},
			counts: counts{Other: 1},
		},
		{
			name:   "a frame that was held back joins the step that releases it",
			lines:  []string{initFrame, toolCall, withMember(b1, "tool_use_id", `"c1"`)},
			steps:  []string{"s@1 frame", "s@2 frame:b1 frame:b1"},
			counts: counts{Other: 1},
		},
		{
			name:   "text and unknown objects are counted",
			lines:  []string{"starting up", `{"level":"info"}`, b1, "[1, 2]"},
			steps:  []string{"s@1 frame:b1"},
			counts: counts{Other: 1, Text: 2},
		},
		{
			name:   "the dialect is found after any number of unknown objects",
			lines:  append(slices.Repeat([]string{`{"level":"info"}`}, 1500), b1),
			steps:  []string{"s@1 frame:b1"},
			counts: counts{Other: 1500},
		},
		{
			name:   "a line that was cut short is broken and takes no position",
			lines:  []string{b1, chatFrame[:30], b2},
			steps:  []string{"s@1 frame:b1", "s@2 frame:b2"},
			counts: counts{Broken: 1},
		},
		{
			name:   "a message that quotes some JSON is text",
			lines:  []string{b1, `error near {"name": ...`},
			steps:  []string{"s@1 frame:b1"},
			counts: counts{Text: 1},
		},
		{
			name:   "a frame behind a prefix that was cut short is broken",
			lines:  []string{b1, "data: " + b2[:30]},
			steps:  []string{"s@1 frame:b1"},
			counts: counts{Broken: 1},
		},
		{
			name:  "frames at the limits are kept",
			lines: []string{nestedTo(frames.MaxDepth), started("s", longestID), started(longestID, "b1")},
			steps: []string{"s@1 frame:deep", "s@2 frame:" + longestID, longestID + "@1 frame:b1"},
		},
		{
			name:   "a frame that is nested too deeply is refused",
			lines:  []string{b1, nestedTo(frames.MaxDepth + 1), b2},
			steps:  []string{"s@1 frame:b1", "s@0", "s@2 refused", "s@3 frame:b2"},
			counts: counts{Refused: 1},
		},
		{
			name:   "a long task id is refused in its own session",
			lines:  []string{b1, started("other", longestID+"x")},
			steps:  []string{"s@1 frame:b1", "other@0", "other@1 refused"},
			counts: counts{Refused: 1},
		},
		{
			name:   "a long session id is refused in the latest run",
			lines:  []string{b1, started(longestID+"x", "b2")},
			steps:  []string{"s@1 frame:b1", "s@0", "s@2 refused"},
			counts: counts{Refused: 1},
		},
		{
			name:   "a refusal before any run follows the first step",
			lines:  []string{nestedTo(frames.MaxDepth + 1), b1, b2},
			steps:  []string{"s@1 frame:b1", "s@2 refused", "s@3 frame:b2"},
			counts: counts{Refused: 1},
		},
		{
			name:  "an array is stored like lines",
			lines: []string{"[" + initFrame + "," + b1 + "]"},
			steps: []string{"s@1 frame", "s@2 frame:b1"},
		},
		{
			name:  "an array without a task is a run",
			lines: []string{"[" + initFrame + "]"},
			steps: []string{"s@1 frame"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			steps, d := read(t, decode.Options{}, c.lines...)
			expectSteps(t, steps, c.steps...)
			if got := countsOf(d.Tally); got != c.counts {
				t.Errorf("the tally has %+v, want %+v", got, c.counts)
			}
		})
	}
}

func TestALineThatIsTooLongIsRefusedOnlyIfItMayBearATask(t *testing.T) {
	for _, c := range []struct {
		name   string
		start  string
		steps  []string
		counts counts
	}{
		{"a task frame", started("s", "b2"), []string{"s@1 frame:b1", "s@0", "s@2 refused"}, counts{Refused: 1}},
		{"conversation", chatFrame, []string{"s@1 frame:b1"}, counts{Other: 1}},
		{"text", "a long line", []string{"s@1 frame:b1"}, counts{Text: 1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var steps stepList
			d := decode.NewDecoder(&steps, decode.Options{})
			check(t, d.ReadAll(textOf(started("s", "b1"))))
			check(t, d.Add(frames.Piece{Text: []byte(strings.TrimSuffix(c.start, "}")), Line: 2, TooLong: true}))
			expectSteps(t, steps, c.steps...)
			if got := countsOf(d.Tally); got != c.counts {
				t.Errorf("the tally has %+v, want %+v", got, c.counts)
			}
		})
	}
}

func TestNotes(t *testing.T) {
	const otherDialect = `{"id":"evt_1","type":"session.inbox.enqueued","data":{"sessionID":"s","item":{"type":"user"}}}`
	const broken = `{"type":"system",`
	for _, c := range []struct {
		name  string
		lines []string
		// notes holds the start of each note. The lines above begin at line 2.
		notes []string
	}{
		{"a broken line", []string{broken}, []string{"line 2 is not valid JSON"}},
		{"a refused frame", []string{"", nestedTo(frames.MaxDepth + 1)}, []string{"line 3 was refused: nested more than"}},
		{"only the first few", slices.Repeat([]string{broken}, 9), []string{"line 2 ", "line 3 ", "line 4 ", "line 5 ", "line 6 "}},
		{"one for a second dialect", slices.Repeat([]string{otherDialect}, 100), []string{"line 17 is in the format opencode"}},
		{"none for the input's own dialect", slices.Repeat([]string{chatFrame}, 100), nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, tally := decodeAll(t, append([]string{initFrame}, c.lines...)...)
			if !slices.EqualFunc(tally.Notes, c.notes, strings.HasPrefix) {
				t.Errorf("got %q, want notes that start with %q", tally.Notes, c.notes)
			}
		})
	}
}

func TestOnlyAnArrayWithoutTaskFramesGetsACaveat(t *testing.T) {
	for input, want := range map[string]bool{
		"[" + initFrame + "]":                                              true,
		"[\n" + initFrame + ",\n" + chatFrame + "\n]":                      true,
		"[" + initFrame + "," + started("s", "b1") + "," + initFrame + "]": false,
		initFrame: false,
	} {
		_, tally := decodeAll(t, input)
		got := len(tally.Notes) == 1 && strings.HasPrefix(tally.Notes[0], "this array has no task frames")
		if got != want {
			t.Errorf("%s gives the notes %q", input, tally.Notes)
		}
	}
}
