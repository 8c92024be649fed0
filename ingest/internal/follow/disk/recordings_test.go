package disk_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

// outcomesByRecording holds what was scripted for each recording: a task's title, status, cause and lives.
var outcomesByRecording = map[string][]string{
	"skill-fork": {
		"/audit ended run_closed 1", "/lint src completed reported 1", "/review completed reported 1", "/scan ended run_closed 1",
	},
	"teammates":    {"Audit the core ended run_closed 1", "Test writer completed reported 2"},
	"team-trouble": {"Audit the core stopped reported 1", "Parser review failed reported 1", "Test writer completed reported 1"},
	"named-agents": {"Audit the core ended run_closed 1", "Test writer completed reported 2"},
	"resume-many": {
		"Audit the core stopped orphaned 1", "Audit the network code stopped orphaned 1",
		"Run the dev server stopped orphaned 1", "Tail the log stopped orphaned 1",
	},
	"fork-live": {
		"Build the project completed reported 1", "Parser review completed reported 1", "Run the tests failed reported 1",
		"The docs workflow completed reported 1", "Watch the deploy completed reported 1",
	},
	"fork-live-midway": {
		"Build the project running 1", "Parser review running 1", "Run the tests running 1",
		"The docs workflow running 1", "Watch the deploy running 1",
	},
	"foreground-unanswered": {"Audit the core stopped reported 1", "Lexer map failed reported 1", "Parser review failed reported 1"},
	"look-alikes":           {"Lint completed reported 1", "Run the tests failed reported 1", "Watch the log stopped reported 1"},
	"compact": {
		"Build the project completed reported 1", "Lexer map completed reported 1",
		"Parser review completed reported 1", "Run the tests failed reported 1",
	},
	"clear-resume": {"/lint src completed reported 1", "/review src only completed reported 1", "Run the dev server stopped orphaned 1"},
}

func importPaths(t *testing.T, log *logtest.Log, options ingest.Options, paths ...string) {
	t.Helper()
	must(ingest.NewRecorder(ingest.Config{JetStream: log.JS}).Import(t.Context(), ingest.ImportConfig{Options: options, Paths: paths}))
}

func briefOutcomes(log *logtest.Log) []string {
	var lines []string
	for _, task := range log.Tasks() {
		if task.SameAs == "" {
			lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(task.Title, task.Status, task.EndCause, task.Life)), " "))
		}
	}
	slices.Sort(lines)
	return lines
}

func TestRecordingsGiveWhatWasScripted(t *testing.T) {
	t.Parallel()
	for name, want := range outcomesByRecording {
		for _, omitContent := range []bool{false, true} {
			log := logtest.New(t)
			options := ingest.Options{OmitContent: omitContent, KeepOpen: strings.HasSuffix(name, "midway")}
			importPaths(t, log, options, filepath.Join(recordings, name, "config"))
			if diff := cmp.Diff(want, briefOutcomes(log)); diff != "" {
				t.Errorf("%s, omitting content %t (-want +got):\n%s", name, omitContent, diff)
			}
		}
	}
}

func TestEveryRecordedRowIsUnderstood(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	for name := range outcomesByRecording {
		if !strings.HasSuffix(name, "midway") {
			importPaths(t, log, ingest.Options{}, filepath.Join(recordings, name))
		}
	}
	for _, run := range must(log.Client.Runs(t.Context(), tasklog.RunFilter{}, api.ListOptions{Limit: 1000})).Runs {
		if run.NotUnderstood+run.Unreadable > 0 {
			t.Errorf("%s has %d frames that were not understood, and %d unreadable", run.Input, run.NotUnderstood, run.Unreadable)
		}
	}
}

// A fork's copy of a foreground subagent has no path, so nothing in it names the original.
func TestACopyWithoutAPathIsListedOnce(t *testing.T) {
	t.Parallel()
	original := must(filepath.Glob(recordings + "/compact/config/projects/*/*.jsonl"))[0]
	session := strings.TrimSuffix(filepath.Base(original), ".jsonl")
	const forkID = "00000000-0000-4000-8000-000000000000"
	fork := filepath.Join(t.TempDir(), forkID+".jsonl")
	rows := strings.ReplaceAll(string(must(os.ReadFile(original))), `"sessionId":"`+session, `"sessionId":"`+forkID)
	if err := os.WriteFile(fork, []byte(rows), 0o600); err != nil {
		t.Fatal(err)
	}

	log := logtest.New(t)
	importPaths(t, log, ingest.Options{}, original)
	importPaths(t, log, ingest.Options{}, fork)
	tasks := log.Tasks()
	if len(tasks) != len(outcomesByRecording["compact"]) {
		t.Errorf("got %d tasks", len(tasks))
	}
	for _, task := range tasks {
		if task.Session != session {
			t.Errorf("%s is listed under the fork", task.Title)
		}
	}
}

func TestAnAPIErrorReachesASubagentThatIsCalledCompleted(t *testing.T) {
	t.Parallel()
	config := t.TempDir()
	if err := os.CopyFS(config, os.DirFS(recordings+"/foreground-unanswered/config")); err != nil {
		t.Fatal(err)
	}
	// Earlier versions did not mention the error in the answer.
	main := must(filepath.Glob(config + "/projects/*/*.jsonl"))[0]
	rows := strings.ReplaceAll(string(must(os.ReadFile(main))), `"text":"Agent terminated early`, `"text":"I will start`)
	if err := os.WriteFile(main, []byte(rows), 0o600); err != nil {
		t.Fatal(err)
	}
	log := logtest.New(t)
	importPaths(t, log, ingest.Options{}, config)
	if task := byTitle(log, "Lexer map"); task.Status != tasklog.StatusCompleted || !strings.Contains(task.Error, "usage limit") {
		t.Errorf("got the status %s and the error %q", task.Status, task.Error)
	}
}
