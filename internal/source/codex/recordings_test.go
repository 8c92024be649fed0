package codex_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/codex"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

const (
	build  = "echo building; sleep 3; echo built"
	tests  = "echo testing; sleep 3; echo 2 tests failed; exit 3"
	server = "echo listening; sleep 600"
)

// scripted holds what the model of each recording was made to do.
var scripted = map[string][]string{
	"0.177.3-code-agent-bg-shell":      {tests + " failed 3", "tests completed"},
	"0.177.3-code-agent-follow-up":     {"review completed completed"},
	"0.177.3-code-agent-inherits-busy": {"echo building; sleep 8; echo built completed 0", "review completed"},
	"0.177.3-code-agent-parallel":      {"docs stopped", "review completed", "tests failed"},
	"0.177.3-code-bg-left-running":     {server + " stopped"},
	"0.177.3-code-own-reviewer":        nil,
	"0.177.3-code-sigkill-resume":      {server + " ended dropped", "review ended run_closed"},
	"0.177.3-direct-agent-follow-up":   {"Review the parser completed completed"},
	"0.155.1-code-bg-no-receipt":       {build + " completed 0"},
	"0.144.0-code-agent-inherits":      {"docs completed", "review completed"},
	"0.144.0-direct-agent-parallel":    {"Check the docs stopped", "Review the parser completed", "Run the test suite failed"},
	"0.144.0-direct-fork":              {"Review the parser completed", build + " completed 0", tests + " failed 3"},
	"0.144.0-direct-sigkill-resume":    {"Review the parser ended run_closed", server + " ended dropped"},
}

func decodeEach(t *testing.T, options ingest.Options, texts []string) [][]tasklog.Event {
	var files [][]tasklog.Event
	for _, text := range texts {
		files = append(files, decode(t, options, text))
	}
	return files
}

func TestRecordingsGiveWhatWasScripted(t *testing.T) {
	for name, want := range scripted {
		got := foldEvents(slices.Concat(decodeEach(t, ingest.Options{}, rollouts(t, name))...))
		if diff := cmp.Diff(want, got.outcomes()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		// Only this rollout hides a command, which its script ran.
		wantBlind := name == "0.144.0-code-agent-inherits"
		if (got.notUnderstood() > 0) != wantBlind {
			t.Errorf("%s has %d frames that were not understood", name, got.notUnderstood())
		}
	}
}

// interleave merges the events of files at random, keeping the order within each.
func interleave(random *rand.Rand, files [][]tasklog.Event) []tasklog.Event {
	var merged []tasklog.Event
	files = slices.Clone(files)
	for len(files) > 0 {
		i := random.IntN(len(files))
		count := random.IntN(len(files[i]) + 1)
		merged = append(merged, files[i][:count]...)
		files[i] = files[i][count:]
		files = slices.DeleteFunc(files, func(rest []tasklog.Event) bool { return len(rest) == 0 })
	}
	return merged
}

func TestTheOrderOfFilesChangesNoView(t *testing.T) {
	// Run is the latest to mention a task, and the others have the time of the first frame to be folded.
	ignoreOrder := cmp.Options{cmpopts.IgnoreFields(tasklog.Task{}, "Run", "BackgroundedAt"), cmpopts.SortSlices(strings.Compare)}
	random := rand.New(rand.NewPCG(1, 2))
	for name := range scripted {
		files := decodeEach(t, ingest.Options{}, rollouts(t, name))
		want := foldEvents(slices.Concat(files...)).tasks
		for range 50 {
			if diff := cmp.Diff(want, foldEvents(interleave(random, files)).tasks, ignoreOrder); diff != "" {
				t.Fatalf("%s (-in order +interleaved):\n%s", name, diff)
			}
		}
	}
}

func TestAParentAloneKnowsWhatItWasTold(t *testing.T) {
	for name, want := range map[string][]string{
		"0.177.3-code-agent-follow-up":   {"review completed completed"},
		"0.177.3-direct-agent-follow-up": {"Review the parser completed completed"},
		"0.177.3-code-agent-parallel":    {"docs ended run_closed", "review completed", "tests failed"},
		"0.144.0-direct-agent-parallel":  {"Check the docs ended run_closed", "Review the parser completed", "Run the test suite failed"},
	} {
		if diff := cmp.Diff(want, foldEvents(decode(t, ingest.Options{}, rollouts(t, name)[0])).outcomes()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestASubagentsView(t *testing.T) {
	// This child inherits its parent's 5,050 tokens, and a copy of the parent's other subagent.
	texts := rollouts(t, "0.144.0-code-agent-inherits")
	tasks := foldEvents(decode(t, ingest.Options{}, texts[len(texts)-1])).tasks
	if len(tasks) != 1 {
		t.Fatalf("copied history made tasks: %+v", tasks)
	}
	task := tasks[0]
	got := []any{task.Aliases, task.Model, task.Summary, *task.Usage.Tokens, task.Parent, task.EndedAt.Sub(task.StartedAt).Milliseconds()}
	want := []any{[]string{"/root/review", "Mill"}, "gpt-5.6-sol", "The parser is fine.", int64(1010), "", int64(1147)}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	for _, task := range foldEvents(slices.Concat(decodeEach(t, ingest.Options{}, rollouts(t, "0.177.3-code-agent-follow-up"))...)).tasks {
		if first, second := task.EarlierLives[0].Usage, task.Usage; *first.Tokens != 2020 || *first.ToolUses != 1 || *second.Tokens != 1010 {
			t.Errorf("the lives used %s and %s", codec.MustMarshal(first), codec.MustMarshal(second))
		}
	}
}

func TestJoinedFilesGiveTheSameRuns(t *testing.T) {
	describe := func(events []tasklog.Event) (lines []string) {
		for _, event := range events {
			lines = append(lines, event.Run+" "+event.InputDigest+" "+string(event.Data))
		}
		slices.Sort(lines)
		return lines
	}
	for name := range scripted {
		texts := rollouts(t, name)
		want := describe(slices.Concat(decodeEach(t, ingest.Options{}, texts)...))
		for range 2 {
			if diff := cmp.Diff(want, describe(decode(t, ingest.Options{}, strings.Join(texts, "")))); diff != "" {
				t.Errorf("%s (-one by one +joined):\n%s", name, diff)
			}
			slices.Reverse(texts)
		}
	}
}

func TestOmitContentStoresNoPromptOrResult(t *testing.T) {
	content := []string{"Review the parser", "Now the lexer", "Run the test suite", "is fine", "are fine", "Two tests fail", "gAAAAA"}
	// These are never stored: the user's words, the root's answer, and a command's output.
	conversation := []string{"Get to work", "Done.", `testing\n`, `building\n`}
	for name := range scripted {
		for _, omit := range []bool{false, true} {
			forbidden := conversation
			if omit {
				forbidden = slices.Concat(conversation, content)
			}
			for _, event := range slices.Concat(decodeEach(t, ingest.Options{OmitContent: omit}, rollouts(t, name))...) {
				for _, text := range forbidden {
					if strings.Contains(string(event.Data), text) {
						t.Errorf("%s, omitting content %t, stores %s", name, omit, event.Data)
					}
				}
			}
		}
	}
}

// selectAll returns the frames that a selector keeps. If restart is true, the selector is replaced by a copy of
// its JSON form whenever it allows that.
func selectAll(t *testing.T, text string, restart bool) (frames []string) {
	selector := codex.Rollout.NewSelector()
	for line := range strings.Lines(text) {
		if frame, err := wire.Parse([]byte(line)); err == nil && selector.Skim([]byte(line)) {
			for _, kept := range selector.Select(frame).Keep {
				frames = append(frames, kept.Task+" "+kept.Cut.JSON())
			}
		}
		if restart && selector.(source.Resumable).CanCheckpoint() {
			saved := codec.MustMarshal(selector)
			selector = codex.Rollout.NewSelector()
			if err := codec.Unmarshal(saved, &selector); err != nil || strings.Contains(string(saved), "echo") {
				t.Fatalf("the checkpoint %s: %v", saved, err)
			}
		}
	}
	return frames
}

func TestASelectorGoesOnFromACheckpoint(t *testing.T) {
	for name := range scripted {
		for _, text := range rollouts(t, name) {
			if diff := cmp.Diff(selectAll(t, text, false), selectAll(t, text, true)); diff != "" {
				t.Errorf("%s (-in one go +restarted):\n%s", name, diff)
			}
		}
	}
}
