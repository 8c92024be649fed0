package opencode_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/fold"
)

var rewrite = flag.Bool("rewrite", false, "rewrite testdata/stories.txt; review the diff")

const recordings = "../../../testdata/opencode/"

func recording(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(recordings + name + ".sse")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func allRecordings() (names []string) {
	paths, _ := filepath.Glob(recordings + "*/*.sse")
	for _, path := range paths {
		names = append(names, strings.TrimSuffix(strings.TrimPrefix(path, recordings), ".sse"))
	}
	return names
}

// folded is the state of some inputs, folded as one session.
type folded struct {
	*fold.Session
	ordinals map[string]uint64
	// stored is the text of the frames, and story has a line for each change of a task's state.
	stored, story strings.Builder
	// states holds each task's latest state.
	states map[string]string
}

func (f *folded) apply(e tasklog.Event) {
	f.ordinals[e.Run]++
	e.Ordinal = f.ordinals[e.Run]
	f.Apply(&e)
	f.stored.Write(e.Data)
	for _, id := range f.Changed() {
		if now := state(f.Task(id)); now != f.states[id] {
			f.states[id] = now
			fmt.Fprintf(&f.story, "%s %s %s\n", f.Task(id).LastEventAt.Format("04:05.0"), shortID(id), now)
		}
	}
}

func shortID(id string) string { return id[max(0, len(id)-6):] }

// state describes a task in one line.
func state(t *tasklog.Task) string {
	text := fmt.Sprint(t.Kind, " ", t.Status)
	addIf := func(condition bool, format string, args ...any) {
		if condition {
			text += " " + fmt.Sprintf(format, args...)
		}
	}
	addIf(t.Finished && t.EndCause != tasklog.EndReported, "(%s)", t.EndCause)
	addIf(t.Life > 1, "life=%d", t.Life)
	addIf(t.Parent != "", "parent=%s", shortID(t.Parent))
	addIf(t.Background, "background=%s", t.BackgroundedAt.Format("04:05.0"))
	if t.ExitCode != nil {
		text += fmt.Sprintf(" exit=%d", *t.ExitCode)
	}
	if t.NoticeDelivered != nil {
		text += fmt.Sprintf(" delivered=%v", *t.NoticeDelivered)
	}
	return text
}

// foldAll records each input, and leaves its runs open.
func foldAll(t testing.TB, options ingest.Options, inputs ...string) *folded {
	t.Helper()
	f := &folded{Session: fold.NewSession("s"), ordinals: map[string]uint64{}, states: map[string]string{}}
	options.KeepOpen = true
	for _, input := range inputs {
		for e, err := range ingest.Decode(strings.NewReader(input), options) {
			if err == nil {
				f.apply(e)
			} else if !errors.Is(err, ingest.ErrNoFrames) {
				t.Fatal(err)
			}
		}
	}
	return f
}

func story(t testing.TB, inputs ...string) string {
	return foldAll(t, ingest.Options{}, inputs...).story.String()
}

// TestRecordings compares every state that each task goes through, and what is known of it in the end.
func TestRecordings(t *testing.T) {
	var got strings.Builder
	for _, name := range allRecordings() {
		f := foldAll(t, ingest.Options{}, recording(t, name))
		fmt.Fprintf(&got, "# %s\n%s", name, &f.story)
		for _, task := range f.Tasks() {
			fmt.Fprintf(&got, "= %s %.20q summary=%.30q error=%.30q\n", shortID(task.TaskID), task.Title, task.Summary, task.Error)
		}
		got.WriteString("\n")
		if run := f.Run(f.View().Runs[0]); run.Unreadable > 0 || run.NotUnderstood > 0 || run.Folder != "/tmp/demo/project" || len(f.View().Runs) != 1 {
			t.Errorf("%s: the run is %+v", name, run)
		}
	}
	if *rewrite {
		if err := os.WriteFile("testdata/stories.txt", []byte(got.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, _ := os.ReadFile("testdata/stories.txt")
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestConversationAndInlineOutputAreNotStored(t *testing.T) {
	for _, name := range allRecordings() {
		stored := foldAll(t, ingest.Options{}, recording(t, name)).storedBesidesPrompts()
		private := []string{"PLAN:", "Started.", "Noted.", "hello", "First report", "responseBody", "tools.demo", "Which colour", "Teal"}
		if strings.HasPrefix(name, "v1") || strings.Contains(name, "subagent") {
			private = append(private, "tick 1", `boom\n`)
		}
		for _, text := range private {
			if strings.Contains(stored, text) {
				t.Errorf("%s: %q is stored", name, text)
			}
		}
	}
}

func TestOutcomesDoNotDependOnText(t *testing.T) {
	for _, config := range []ingest.Options{{OmitContent: true}, {Redact: []string{`(?i)task|shell\.|cancel+ed|user|aborted\b`}}} {
		for _, name := range allRecordings() {
			input := recording(t, name)
			if diff := cmp.Diff(story(t, input), foldAll(t, config, input).story.String()); diff != "" {
				t.Errorf("%s with %+v: %s", name, config, diff)
			}
		}
	}
}

func TestEnvelopesAgree(t *testing.T) {
	bare, global := recording(t, "v1/abort-parent-of-bg"), recording(t, "v1/abort-parent-of-bg-global")
	want := story(t, bare)
	for _, inputs := range [][]string{{global}, {bare, global}, {global, bare}} {
		if diff := cmp.Diff(want, story(t, inputs...)); diff != "" {
			t.Error(diff)
		}
	}
}

// A stream that breaks and is saved again gives the same background tasks, wherever the break is,
// as long as they were launched before it.
func TestSecondStreamEndsTheTasksOfTheFirst(t *testing.T) {
	for _, name := range []string{"v2/bg-shell-fails", "v2/bg-subagent-fails", "v2/shell-moved-to-bg", "v1/bg-subagent-fails", "constructed/auto-yield-tool"} {
		input := recording(t, name)
		whole := foldAll(t, ingest.Options{}, input).Tasks()[0]
		lines := strings.SplitAfter(input, "\n\n")
		for i := range lines {
			before, after := strings.Join(lines[:i], ""), strings.Join(lines[i:], "")
			tasks := foldAll(t, ingest.Options{}, before).Tasks()
			isRunningInBackground := len(tasks) > 0 && tasks[0].Background && !tasks[0].Finished
			if !isRunningInBackground || len(tasks[0].Aliases) != len(whole.Aliases) {
				continue
			}
			var shown []string
			for _, task := range foldAll(t, ingest.Options{}, before, after).Tasks() {
				if task.Background {
					shown = append(shown, task.TaskID+" "+string(task.Status))
				}
			}
			if diff := cmp.Diff([]string{whole.TaskID + " " + string(whole.Status)}, shown); diff != "" {
				t.Fatalf("%s, broken after %d frames: %s", name, i, diff)
			}
		}
	}
}

func TestHintsForOtherOutputs(t *testing.T) {
	for input, want := range map[string]string{
		`{"type":"step_start","timestamp":1,"sessionID":"ses_1","part":{}}`:          "opencode run --format json",
		"{\n \"info\": {\"id\": \"ses_1\"},\n \"messages\": []\n}":                   "an export of an opencode session",
		`data: {"payload":{"id":"evt_1","type":"server.connected","properties":{}}}`: "it replays nothing",
		`data: {"type":"server.connected","properties":{}}`:                          "it replays nothing",
	} {
		var err error
		for _, itemErr := range ingest.Decode(strings.NewReader(input), ingest.Options{}) {
			err = itemErr
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", input, err)
		}
	}
}

var subagentPrompt = regexp.MustCompile(`("tasklog":\{"type":"(?:task|subagent)"[^}]*),"prompt":"[^"]*"`)

// storedBesidesPrompts returns the text of the frames without the prompts of subagents, which are stored on purpose.
func (f *folded) storedBesidesPrompts() string {
	return subagentPrompt.ReplaceAllString(f.stored.String(), "$1")
}

func TestASubagentSpendsItsSessionsTotal(t *testing.T) {
	for name, want := range map[string]tasklog.Spent{
		"v1/subagent-moved-to-bg": {Input: 200, Output: 20},
		"v2/subagent-resumed":     {Input: 300, Output: 30},
	} {
		for _, task := range foldAll(t, ingest.Options{OmitContent: true}, recording(t, name)).Tasks() {
			if task.Kind == tasklog.KindAgent && (task.Spent == nil || *task.Spent != want) {
				t.Errorf("%s: got %+v, want %+v", name, task.Spent, want)
			}
		}
	}
}
