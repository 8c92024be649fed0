package api_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

const (
	flakyWorkflow = "w79y05fvv"
	journalFile   = "subagents/workflows/*/journal.jsonl"
	finalFile     = "workflows/*.json"
)

// flakyStory is the history of the workflow in the recording workflow-retry. Every time is in its files.
const flakyStory = `32.746 running
32.746 running
34.967 running running queued queued queued
34.968 running running running queued queued
37.686 running done running queued queued
37.714 running done running running queued
39.585 running done failed running queued
39.645 running done failed running running
40.116 running done failed done running
40.116 running done failed done running#2
49.644 running done failed done done#2
49.687 running done failed done done#2 running
50.852 running done failed done done#2 done
50.854 completed done failed done done#2 done
50.911 completed done failed done done#2 done`

// flakyConfig returns a copy of the recording's config folder, without the files that match some patterns
// within a session's folder.
func flakyConfig(t *testing.T, without ...string) string {
	t.Helper()
	config := t.TempDir()
	if err := os.CopyFS(config, os.DirFS(filepath.Join(diskRecordings, "workflow-retry/config"))); err != nil {
		t.Fatal(err)
	}
	for _, pattern := range without {
		if err := os.Remove(onlyMatch(t, config, "projects/*/*", pattern)); err != nil {
			t.Fatal(err)
		}
	}
	return config
}

func onlyMatch(t *testing.T, pattern ...string) string {
	t.Helper()
	matches, _ := filepath.Glob(filepath.Join(pattern...))
	if len(matches) != 1 {
		t.Fatalf("%v matches %v", pattern, matches)
	}
	return matches[0]
}

// states describes a workflow by its status and the states of its agents.
func states(task *tasklog.Task) string {
	words := []string{string(task.Status)}
	for _, agent := range task.Workflow.Agents {
		word := string(agent.State)
		if agent.Attempt > 1 {
			word += fmt.Sprint("#", agent.Attempt)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func story(steps []api.Step) string {
	var lines []string
	for _, step := range steps {
		lines = append(lines, step.At.Format("05.000 ")+states(step.Task))
	}
	return strings.Join(lines, "\n")
}

// statesAt describes the flaky workflow at a second of the minute in which it ran.
func statesAt(t *testing.T, log *logtest.Log, second int) string {
	t.Helper()
	return states(viewAt(t, log, &log.Tasks()[0], tasklog.Point{Time: time.Date(2026, 12, 25, 11, 58, second, 0, time.UTC)}))
}

func TestTheFinalFileDatesTheRowsOfAJournal(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	importPaths(t, log, flakyConfig(t))
	if diff := cmp.Diff(flakyStory, story(historyOf(t, log, flakyWorkflow, api.HistoryOptions{}))); diff != "" {
		t.Error(diff)
	}
	// No file has the time of the retry, so it does not show before the next time that is known.
	if got, want := statesAt(t, log, 45), "running done failed done running"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	// The history of the journal's run keeps its order, and has the same times and views.
	var rows []api.Step
	journal := historyOf(t, log, flakyWorkflow, api.HistoryOptions{})[1].Event.Run
	for step, err := range log.Client.RunHistory(t.Context(), journal, api.HistoryOptions{}) {
		if err != nil {
			t.Fatal(err)
		}
		if rows = append(rows, step); step.Event.Ordinal != uint64(len(rows)) {
			t.Fatalf("step %d has the ordinal %d", len(rows), step.Event.Ordinal)
		}
	}
	if got := story(rows[2 : len(rows)-1]); len(rows) != 14 || !strings.Contains(flakyStory, got) {
		t.Errorf("the journal has %d events, and its rows are\n%s", len(rows), got)
	}
}

func TestAWorkflowWithoutItsJournal(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	importPaths(t, log, flakyConfig(t, journalFile))
	if got, want := statesAt(t, log, 38), "running done running running queued"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAWorkflowWithoutItsFinalFile(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	importPaths(t, log, flakyConfig(t, finalFile))
	checkHistories(t, log)
	lines := strings.Split(story(historyOf(t, log, flakyWorkflow, api.HistoryOptions{})), "\n")
	want := []string{"32.746 running done failed done done#2 done", "50.911 completed done failed done done#2 done"}
	if diff := cmp.Diff(want, lines[len(lines)-2:]); diff != "" {
		t.Error(diff)
	}
	if got := statesAt(t, log, 38); got != "running" {
		t.Errorf("no file tells what the agents did when, but the workflow is %s", got)
	}
}

// flakyFiles writes the flaky workflow's files into a config folder bit by bit.
type flakyFiles struct {
	t            *testing.T
	from, config string
}

// write writes a file up to the end of the first line that has a phrase, or all of it if the phrase is empty.
func (f flakyFiles) write(pattern, phrase string) {
	f.t.Helper()
	source := onlyMatch(f.t, f.from, "projects/*", pattern)
	text, err := os.ReadFile(source)
	if phrase != "" {
		start := bytes.Index(text, []byte(phrase))
		text = text[:start+bytes.IndexByte(text[start:], '\n')+1]
	}
	path := filepath.Join(f.config, strings.TrimPrefix(source, f.from))
	for _, err := range []error{err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".new", text, 0o600), os.Rename(path+".new", path)} {
		if err != nil {
			f.t.Fatal(err)
		}
	}
}

func (f flakyFiles) writeLaunch() {
	f.write("*/workflows/scripts/*", "")
	f.write("*.jsonl", "async_launched")
}

func (f flakyFiles) writeRest() {
	f.write("*/"+journalFile, "")
	f.write("*/"+finalFile, "")
	f.write("*.jsonl", "")
}

func TestAnImportInTheMiddleDoesNotEndAWorkflow(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	files := flakyFiles{t: t, from: flakyConfig(t), config: t.TempDir()}
	files.writeLaunch()
	files.write("*/"+journalFile, `"result"`)
	importPaths(t, log, files.config)
	checkHistories(t, log)
	files.writeRest()
	importPaths(t, log, files.config)
	checkHistories(t, log)
	if diff := cmp.Diff(flakyStory, story(framesOf(historyOf(t, log, flakyWorkflow, api.HistoryOptions{})))); diff != "" {
		t.Error(diff)
	}
}

func framesOf(steps []api.Step) []api.Step {
	return slices.DeleteFunc(steps, func(step api.Step) bool { return step.Event.Type != tasklog.EventFrame })
}

// The follower reads the transcript first, so it stores the end of the workflow before that of its agents.
func TestAWorkflowThatWasFollowed(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	files := flakyFiles{t: t, from: flakyConfig(t), config: t.TempDir()}
	recorder := ingest.NewRecorder(ingest.Config{JetStream: log.JS, Dir: t.TempDir()})
	files.writeLaunch()
	process := filepath.Join(files.config, "sessions", fmt.Sprint(os.Getpid(), ".json"))
	session := strings.TrimSuffix(filepath.Base(onlyMatch(t, files.config, "projects/*/*.jsonl")), ".jsonl")
	if err := os.Mkdir(filepath.Dir(process), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(process, fmt.Appendf(nil, `{"sessionId":%q}`, session), 0o600); err != nil {
		t.Fatal(err)
	}
	stop := log.Go(func(ctx context.Context) error {
		return recorder.Follow(ctx, ingest.FollowConfig{Source: tasklog.SourceClaudeCode, Target: files.config})
	})
	await := func(want string) {
		logtest.Until(t, "the workflow is "+want, func() bool {
			tasks := log.Tasks()
			return len(tasks) == 1 && states(&tasks[0]) == want
		})
	}
	await("running")
	files.write("*/"+journalFile, `"result"`)
	await("running done running")
	files.write("*.jsonl", "")
	await("completed done ended")
	files.writeRest()
	await("completed done failed done done#2 done")
	logtest.Until(t, "the final file is read", func() bool { return log.Tasks()[0].Workflow.Agents[0].Tokens != nil })
	stop()

	checkHistories(t, log)
	if diff := cmp.Diff(flakyStory, story(framesOf(historyOf(t, log, flakyWorkflow, api.HistoryOptions{})))); diff != "" {
		t.Error(diff)
	}
}

func TestFollowingAHistoryGoesOnFromItsPast(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	importPaths(t, log, flakyConfig(t))
	past := historyOf(t, log, flakyWorkflow, api.HistoryOptions{})
	var steps []api.Step
	for step, err := range log.Client.History(t.Context(), flakyWorkflow, api.HistoryOptions{Follow: true}) {
		if err != nil {
			t.Fatal(err)
		}
		steps = append(steps, step)
		if len(steps) == len(past) {
			importPaths(t, log, diskRecordings+"/workflow-retry/stream-1.jsonl")
		}
		if bytes.Contains(step.Event.Data, []byte(`"task_notification"`)) {
			break
		}
	}
	if diff := cmp.Diff(past, steps[:len(past)]); diff != "" {
		t.Error(diff)
	}
	checkGoesForward(t, steps)
}
