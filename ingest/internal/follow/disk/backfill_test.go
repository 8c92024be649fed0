package disk_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/follow/disk"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

const recordings = "../../../../testdata/claude-disk"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newReader(t *testing.T, log *logtest.Log, checkpointDir string) *disk.Reader {
	return disk.NewReader(disk.Config{JS: log.JS, Layout: claude.Agent.Layout, CheckpointDir: checkpointDir, LogName: "test", Warn: t.Logf})
}

func backfill(t *testing.T, log *logtest.Log, checkpointDir string, roots ...string) disk.Outcome {
	t.Helper()
	sessions, _ := disk.GroupSessions(registry.Layouts(), must(decode.ListFiles(roots)))
	return must(newReader(t, log, checkpointDir).Backfill(t.Context(), sessions))
}

// stored counts the frames that were new to the log, and those that were read again.
func stored(outcome disk.Outcome) (fresh, again int) {
	for _, f := range outcome.Files {
		for _, recording := range f.Tally.Recordings {
			fresh += recording.Result.Stored
			again += recording.Result.Known
		}
	}
	return fresh, again
}

// outcomes returns a sorted description of the tasks, with the fields on which disk and stream must agree.
func outcomes(log *logtest.Log) []string {
	var lines []string
	for _, v := range log.Tasks() {
		if v.SameAs != "" {
			continue
		}
		line := fmt.Sprintln(v.Title, v.Kind, v.Status, v.EndCause, v.Background, v.Command, v.ToolUseIDs, v.ID, v.Life)
		for _, life := range v.EarlierLives {
			line += fmt.Sprintln(" before:", life.Status, life.Summary)
		}
		if v.Kind == tasklog.KindAgent {
			line += fmt.Sprintln(" said:", v.Summary, v.Error, v.LastTool, v.Activity)
		}
		if w := v.Workflow; w != nil && v.Status == tasklog.StatusCompleted {
			line += fmt.Sprintln(" phases:", w.Phases)
			for _, a := range w.Agents {
				line += fmt.Sprintln(" agent:", a.Phase, a.Label, a.State, a.Attempt, *a.Tokens, a.ResultPreview)
			}
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

func TestDiskAndStreamAgreeInEitherOrder(t *testing.T) {
	t.Parallel()
	var configs []string
	for _, first := range must(filepath.Glob(recordings + "/*/stream-1.jsonl")) {
		configs = append(configs, filepath.Join(filepath.Dir(first), "config"))
	}
	disk := func(log *logtest.Log) { backfill(t, log, "", configs...) }
	stream := func(log *logtest.Log) {
		for _, path := range must(filepath.Glob(recordings + "/*/stream-*.jsonl")) {
			log.Import(string(must(os.ReadFile(path))))
		}
	}
	after := func(sources ...func(*logtest.Log)) []string {
		log := logtest.New(t)
		for _, source := range sources {
			source(log)
		}
		return outcomes(log)
	}
	want := after(stream)
	if len(want) < 20 {
		t.Fatalf("the streams hold only %d tasks", len(want))
	}
	// The disk does not say that a foreground subagent's shell was killed, only that it will be.
	onDisk := slices.Clone(want)
	for i, line := range onDisk {
		if strings.Contains(line, "[toolu_0002_0]") {
			onDisk[i] = strings.Replace(line, "dev server shell stopped reported", "dev server shell ended dropped", 1)
		}
	}
	for name, test := range map[string]struct{ got, want []string }{
		"disk":              {after(disk), onDisk},
		"stream, then disk": {after(stream, disk), want},
		"disk, then stream": {after(disk, stream), want},
	} {
		for _, line := range slices.Concat(test.got, test.want) {
			if got := slices.Contains(test.got, line); got != slices.Contains(test.want, line) {
				t.Errorf("%s: got (%t), but wanted (%t):\n%s", name, got, !got, line)
			}
		}
	}
}

func byTitle(log *logtest.Log, title string) tasklog.Task {
	for _, task := range log.Tasks() {
		if task.Title == title {
			return task
		}
	}
	return tasklog.Task{}
}

func TestSideFiles(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	// A transcript that is named by itself brings its side files.
	backfill(t, log, "", must(filepath.Glob(recordings+"/agent-nested/config/projects/*/*.jsonl"))...)
	lead := byTitle(log, "Release lead")
	if shell := byTitle(log, "Build the project"); shell.Parent != lead.TaskID || !lead.StartedAt.After(shell.EndedAt) {
		t.Errorf("the shell of %s ended at %v, and %s woke at %v", shell.Parent, shell.EndedAt, lead.TaskID, lead.StartedAt)
	}
	// This workflow was killed, so it has only its journal. The pid in the process file is not the CLI's.
	backfill(t, log, "", recordings+"/sigkill/config")
	w := byTitle(log, "The audit workflow").Workflow
	if got := fmt.Sprintln(w.Phases, len(w.Agents), w.Agents[0].State, w.Agents[2].Label, w.Agents[2].State); got != "[{1 Scan done} {2 Audit ended}] 3 done audit:b ended\n" {
		t.Errorf("the tree is %s", got)
	}
}

func TestCheckpoint(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	checkpointDir := t.TempDir()
	config := recordings + "/interactive/config"
	all, _ := stored(backfill(t, log, checkpointDir, config))
	if outcome := backfill(t, log, checkpointDir, config); outcome.Unchanged != 1 || outcome.Files != nil {
		t.Errorf("with nothing new, got %+v", outcome)
	}
	if fresh, again := stored(backfill(t, log, t.TempDir(), config)); fresh != 0 || again != all {
		t.Errorf("without the checkpoint, %d frames were new and %d of %d known", fresh, again, all)
	}

	// The first release's checkpoint has no revision, and needs no checksum.
	path := must(filepath.Glob(checkpointDir + "/*.json"))[0]
	older := strings.NewReplacer(`"format":2`, `"format":1`, `"revision":1,`, "").Replace(string(must(os.ReadFile(path))))
	if err := os.WriteFile(path, []byte(older), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, again := stored(backfill(t, log, checkpointDir, config)); again != all {
		t.Errorf("with the checkpoint of another revision, %d of %d frames were read again", again, all)
	}
	if outcome := backfill(t, log, checkpointDir, config); outcome.Unchanged != 1 {
		t.Errorf("after that, got %+v", outcome)
	}

	wiped := logtest.New(t)
	if fresh, _ := stored(backfill(t, wiped, checkpointDir, config)); fresh != all || len(wiped.Tasks()) != 6 {
		t.Errorf("a new log under the old name got %d of %d frames", fresh, all)
	}
}

func TestPrunedRunsStayAway(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	config := recordings + "/sigkill/config"
	// The runs' ids are the same in every log.
	for _, f := range backfill(t, logtest.New(t), "", config).Files {
		for _, recording := range f.Tally.Recordings {
			log.Tasks() // This waits until the log exists.
			must(eventlog.Open(log.JS).AppendServiceEvent(t.Context(), recording.Run, tasklog.EventErased, 0, []byte("{}")))
		}
	}
	outcome := backfill(t, log, "", config)
	if fresh, _ := stored(outcome); fresh != 0 || len(log.Tasks()) != 0 {
		t.Errorf("%d frames came back", fresh)
	}
	for _, f := range outcome.Files {
		if err := disk.FileError(f); err != nil {
			t.Error(err)
		}
	}
}
