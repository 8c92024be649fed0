package claude_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/follow/claude"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

// stage plays a recorded session into a config folder.
type stage struct {
	t                *testing.T
	log              *logtest.Log
	config, memory   string
	source, path, id string
	text             []byte
	written          int
}

func newStage(t *testing.T, recording string) *stage {
	t.Parallel()
	s := &stage{t: t, log: logtest.New(t), config: t.TempDir(), memory: t.TempDir()}
	s.source = must(filepath.Glob(filepath.Join(recordings, recording, "config/projects/*/*.jsonl")))[0]
	s.text, s.id = must(os.ReadFile(s.source)), strings.TrimSuffix(filepath.Base(s.source), ".jsonl")
	s.path = filepath.Join(s.config, "projects/-app", filepath.Base(s.source))
	return s
}

func (s *stage) append(path string, data []byte) {
	s.t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		s.t.Fatal(err)
	}
	file := must(os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	defer file.Close()
	must(file.Write(data))
}

// writeTo writes the transcript up to the end of each phrase in turn, or without one to its end.
func (s *stage) writeTo(phrases ...string) {
	end := s.written
	for _, phrase := range phrases {
		end += bytes.Index(s.text[end:], []byte(phrase)) + len(phrase)
	}
	if phrases == nil {
		end = len(s.text)
	}
	s.append(s.path, s.text[s.written:end])
	s.written = end
}

// startCLI stands in for the process of the session.
func (s *stage) startCLI() (kill func()) {
	cli := exec.CommandContext(s.t.Context(), "sleep", "600")
	if err := cli.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.append(filepath.Join(s.config, fmt.Sprintf("sessions/%d.json", cli.Process.Pid)), fmt.Appendf(nil, `{"sessionId":%q}`, s.id))
	return func() { _, _ = cli.Process.Kill(), cli.Wait() }
}

func (s *stage) follow() (first claude.Outcome, stop func()) {
	caughtUp := make(chan claude.Outcome, 1)
	stop = s.log.Go(func(ctx context.Context) error {
		defer close(caughtUp)
		return newReader(s.t, s.log, s.memory).Follow(ctx, s.config, func(outcome claude.Outcome) { caughtUp <- outcome })
	})
	return <-caughtUp, stop
}

func (s *stage) await(title string, status tasklog.Status) {
	s.t.Helper()
	logtest.Until(s.t, fmt.Sprintf("%q is %s", title, status), func() bool { return byTitle(s.log, title).Status == status })
}

func TestFollowThroughARestartAndAKill(t *testing.T) {
	s := newStage(t, "interactive")
	_, stop := s.follow()
	kill := s.startCLI()
	s.writeTo("backgroundTaskId", "\n", "backgroundTaskId")
	s.await("Build the project", tasklog.StatusRunning)
	s.writeTo("\n")
	s.await("Run the tests", tasklog.StatusRunning)
	stop()

	s.writeTo("exit code 1", "\n")
	outcome, _ := s.follow()
	if fresh, again := stored(outcome); fresh == 0 || again != 0 || outcome.Alive != 1 || outcome.Files[0].Tally.Broken != 0 {
		t.Errorf("the restart stored %d frames and read %d again: %+v", fresh, again, outcome.Files[0].Tally)
	}
	s.await("Run the tests", tasklog.StatusFailed)
	s.await("Tail the log", tasklog.StatusRunning)
	kill()
	s.await("Tail the log", tasklog.StatusEnded)

	// The session is resumed, and what follows comes to the same as one import.
	s.writeTo()
	kill = s.startCLI()
	s.await("Tail the log", tasklog.StatusStopped)
	kill()
	whole := logtest.New(t)
	backfill(t, whole, "", s.config)
	if got, want := outcomes(s.log), outcomes(whole); !slices.Equal(got, want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestFollowAWorkflow(t *testing.T) {
	s := newStage(t, "workflow-retry")
	defer s.startCLI()()
	from, to := strings.TrimSuffix(s.source, ".jsonl"), strings.TrimSuffix(s.path, ".jsonl")
	side := func(pattern string) (string, []byte) {
		path := must(filepath.Glob(filepath.Join(from, pattern)))[0]
		return to + strings.TrimPrefix(path, from), must(os.ReadFile(path))
	}
	awaitTree := func(want string) {
		logtest.Until(t, "the tree is "+want, func() bool {
			w := byTitle(s.log, "The flaky workflow").Workflow
			return w != nil && len(w.Agents) > 0 && fmt.Sprint(w.Phases, len(w.Agents), w.Agents[0].Tokens != nil) == want
		})
	}
	// The journal is ahead of the transcript.
	s.writeTo("\n")
	s.append(side("workflows/scripts/*"))
	journal, rows := side("subagents/workflows/*/journal.jsonl")
	half := bytes.Index(rows, []byte(`"result"`))
	s.append(journal, rows[:half])
	s.follow()
	s.writeTo("async_launched", "\n")
	awaitTree("[{1 Check running} {2 Summary pending}] 2 false")

	final, data := side("workflows/*.json")
	s.append(final, data[:100])
	s.append(journal, rows[half:])
	awaitTree("[{1 Check failed} {2 Summary done}] 5 false")
	s.append(final, data[100:])
	awaitTree("[{1 Check failed} {2 Summary done}] 5 true")
	s.await("The flaky workflow", tasklog.StatusCompleted)
}

func TestFollowFilesThatShrinkAndGo(t *testing.T) {
	s := newStage(t, "interactive")
	s.follow()
	// No process file vouches for this session, so it is alive because it grows.
	s.writeTo("backgroundTaskId", "\n")
	kept := s.written
	s.append(s.path, []byte(`{"type":"note","text":"`+strings.Repeat("x", 50_000)+`"}`+"\n"))
	s.await("Build the project", tasklog.StatusRunning)
	if err := os.Truncate(s.path, int64(kept)); err != nil {
		t.Fatal(err)
	}
	s.writeTo("backgroundTaskId", "\n")
	s.await("Run the tests", tasklog.StatusRunning)
	if err := os.RemoveAll(filepath.Dir(s.path)); err != nil {
		t.Fatal(err)
	}
	s.await("Run the tests", tasklog.StatusEnded)
}

func TestFollowThroughAnOutage(t *testing.T) {
	s := newStage(t, "interactive")
	s.follow()
	s.log.Stop()
	s.writeTo()
	s.log.Start()
	s.await("Tail the log", tasklog.StatusStopped)
}

func TestBackfillLeavesALiveSessionOpen(t *testing.T) {
	s := newStage(t, "interactive")
	kill := s.startCLI()
	s.writeTo("backgroundTaskId", "\n", "uuid")
	for _, want := range []tasklog.Status{tasklog.StatusRunning, tasklog.StatusEnded} {
		backfill(t, s.log, s.memory, s.config)
		if got := byTitle(s.log, "Build the project").Status; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		kill()
	}
}
