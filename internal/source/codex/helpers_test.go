package codex_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/fold"
)

const recordings = "../../../testdata/codex"

// rollouts returns the text of each rollout of a recording, oldest first.
func rollouts(t testing.TB, recording string) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(recordings, recording, "sessions/*/*/*/*.jsonl"))
	if len(paths) == 0 {
		t.Fatalf("%s has no rollouts", recording)
	}
	var texts []string
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, string(text))
	}
	return texts
}

func decode(t *testing.T, options ingest.Options, text string) []tasklog.Event {
	t.Helper()
	var events []tasklog.Event
	for event, err := range ingest.Decode(strings.NewReader(text), options) {
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, event)
	}
	return events
}

// views is the fold of some events, of any sessions.
type views struct {
	tasks []tasklog.Task
	runs  []*tasklog.Run
}

func foldEvents(events []tasklog.Event) views {
	sessions := map[string]*fold.Session{}
	for _, event := range events {
		if sessions[event.Session] == nil {
			sessions[event.Session] = fold.NewSession(event.Session)
		}
		sessions[event.Session].Apply(&event)
	}
	var v views
	for _, session := range sessions {
		v.tasks = append(v.tasks, session.Tasks()...)
		for _, id := range session.View().Runs {
			v.runs = append(v.runs, session.Run(id))
		}
	}
	slices.SortFunc(v.tasks, func(a, b tasklog.Task) int { return strings.Compare(a.TaskID, b.TaskID) })
	return v
}

// outcomes returns a sorted line for each task: its title or command, the status of each life, and why that is known.
func (v views) outcomes() []string {
	var lines []string
	for _, task := range v.tasks {
		words := []string{task.Title}
		if task.Title == "" {
			words[0] = task.Command
		}
		for _, life := range append(slices.Clone(task.EarlierLives), task.LatestLife()) {
			words = append(words, string(life.Status))
			if life.ExitCode != nil {
				words = append(words, fmt.Sprint(*life.ExitCode))
			}
			if life.EndCause != tasklog.EndReported {
				words = append(words, string(life.EndCause))
			}
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	slices.Sort(lines)
	return lines
}

func (v views) notUnderstood() (count int) {
	for _, run := range v.runs {
		count += run.NotUnderstood + run.Unreadable
	}
	return count
}
