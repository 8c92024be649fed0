package redact

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// foldingSink is a sink that folds what it is given.
type foldingSink struct {
	sessions  []*fold.Session
	byID      map[string]*fold.Session
	positions map[eventlog.Run]*eventlog.Position
	redacted  int
}

func (f *foldingSink) Put(step appender.Step) error {
	run := step.Recording.Run
	if f.byID[run.Session] == nil {
		f.byID[run.Session] = fold.NewSession(run.Session)
		f.sessions = append(f.sessions, f.byID[run.Session])
	}
	if f.positions[run] == nil {
		f.positions[run] = &eventlog.Position{}
		step.Events = slices.Insert(step.Events, 0, step.Recording.Opening)
	}
	for _, e := range step.Events {
		eventlog.Link(f.positions[run], &e, step.Input)
		f.byID[run.Session].Apply(&e)
		if e.Redacted {
			f.redacted++
		}
	}
	return nil
}

// foldFile returns the tasks of a recording, and how many of its events were redacted.
func foldFile(t *testing.T, path string, r *Redactor) (tasks []tasklog.Task, redacted int) {
	f := &foldingSink{byID: map[string]*fold.Session{}, positions: map[eventlog.Run]*eventlog.Position{}}
	var options decode.Options
	if r != nil {
		options.Redact = r.Frame
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := decode.All(f, frames.AsUTF8(bytes.NewReader(text)), options, decode.CloseUnless(false)); err != nil {
		t.Fatal(err)
	}
	for _, session := range f.sessions {
		tasks = append(tasks, session.Tasks()...)
	}
	return tasks, f.redacted
}

// outcome returns the fields of a task that are not prose, as text.
func outcome(task tasklog.Task) string {
	bare := tasklog.Task{
		TaskID: task.TaskID, Source: task.Source, Kind: task.Kind, Status: task.Status, EndCause: task.EndCause, Background: task.Background,
		ExitCode: task.ExitCode, Usage: task.Usage, Life: task.Life, Parent: task.Parent, ToolUseIDs: task.ToolUseIDs,
		StartedAt: task.StartedAt, EndedAt: task.EndedAt,
	}
	text := string(codec.MustMarshal(bare))
	if task.Workflow != nil {
		for _, agent := range task.Workflow.Agents {
			text += fmt.Sprint(" ", agent.Index, agent.State, agent.Phase, agent.Attempt)
		}
	}
	return text
}

func TestEveryRecordingFoldsToTheSameOutcomes(t *testing.T) {
	files, err := decode.ListFiles([]string{"../../../testdata"})
	if err != nil {
		t.Fatal(err)
	}
	plain := newRedactor(t, Config{})
	omitting := newRedactor(t, Config{OmitContent: true})
	greedy := newRedactor(t, Config{Patterns: []string{`(?s).+`}})
	sources := map[tasklog.Source]bool{}
	for _, file := range files {
		want, _ := foldFile(t, file.Path, nil)
		if _, redacted := foldFile(t, file.Path, plain); redacted > 0 {
			t.Errorf("%s has no secrets, and %d frames were redacted", file.Path, redacted)
		}
		for _, r := range []*Redactor{omitting, greedy} {
			got, _ := foldFile(t, file.Path, r)
			if len(got) != len(want) {
				t.Errorf("%s with %+v: got %d tasks, want %d", file.Path, r.config, len(got), len(want))
				continue
			}
			for i, task := range got {
				sources[task.Source] = true
				if outcome(task) != outcome(want[i]) {
					t.Errorf("%s with %+v:\ngot  %s\nwant %s", file.Path, r.config, outcome(task), outcome(want[i]))
				}
				if r == omitting {
					expectNoContent(t, file.Path, task, want[i])
				}
			}
		}
	}
	if !sources[tasklog.SourceClaudeCode] || !sources[tasklog.SourceOpencode] || !sources[tasklog.SourceCodex] {
		t.Errorf("the recordings had tasks of only %v", sources)
	}
}

func expectNoContent(t *testing.T, path string, task, whole tasklog.Task) {
	t.Helper()
	// A subagent of Codex that has no path is titled by its prompt, or else by its nickname.
	if task.Source == tasklog.SourceCodex && slices.Equal(task.Aliases, []string{task.Title}) {
		whole.Title = task.Title
	}
	if task.Title != whole.Title || task.Command != whole.Command {
		t.Errorf("%s: the title %q became %q, or the command %q became %q", path, whole.Title, task.Title, whole.Command, task.Command)
	}
	texts := []string{task.Summary}
	if task.Workflow != nil {
		for _, agent := range task.Workflow.Agents {
			texts = append(texts, agent.PromptPreview, agent.ResultPreview)
		}
	}
	for _, text := range texts {
		content := policyBySource[task.Source].wording().ReplaceAllString(strings.ReplaceAll(text, Omitted, ""), "")
		if text != task.Title && strings.TrimSpace(content) != "" {
			t.Errorf("%s: task %s still says %q", path, task.TaskID, text)
		}
	}
}
