package disk_test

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
	"github.com/tasklog-dev/tasklog/ingest/internal/follow/disk"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

// player writes a recorded session into a config folder, a part at a time, as Claude Code would.
type player struct {
	t                     *testing.T
	log                   *logtest.Log
	config, checkpointDir string
	// source is the recorded transcript, path is its copy in config, and id is its session's id.
	source, path, id string
	// text is the whole transcript, of which the first written bytes have been copied.
	text    []byte
	written int
}

func newPlayer(t *testing.T, recording string) *player {
	t.Parallel()
	p := &player{t: t, log: logtest.New(t), config: t.TempDir(), checkpointDir: t.TempDir()}
	p.source = must(filepath.Glob(filepath.Join(recordings, recording, "config/projects/*/*.jsonl")))[0]
	p.text = must(os.ReadFile(p.source))
	p.id = strings.TrimSuffix(filepath.Base(p.source), ".jsonl")
	p.path = filepath.Join(p.config, "projects/-app", filepath.Base(p.source))
	return p
}

func (p *player) append(path string, data []byte) {
	p.t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		p.t.Fatal(err)
	}
	file := must(os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	defer file.Close()
	must(file.Write(data))
}

// writeTo finds each phrase in turn, and writes the transcript up to the end of the last one.
// Without a phrase, it writes the rest of the transcript.
func (p *player) writeTo(phrases ...string) {
	end := p.written
	for _, phrase := range phrases {
		end += bytes.Index(p.text[end:], []byte(phrase)) + len(phrase)
	}
	if phrases == nil {
		end = len(p.text)
	}
	p.append(p.path, p.text[p.written:end])
	p.written = end
}

// startCLI starts a process that stands in for Claude Code's, and writes its process file.
func (p *player) startCLI() (kill func()) {
	cli := exec.CommandContext(p.t.Context(), "sleep", "600")
	if err := cli.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.append(filepath.Join(p.config, fmt.Sprintf("sessions/%d.json", cli.Process.Pid)), fmt.Appendf(nil, `{"sessionId":%q}`, p.id))
	return func() {
		_ = cli.Process.Kill()
		_ = cli.Wait()
	}
}

func (p *player) follow() (first disk.Outcome, stop func()) {
	caughtUp := make(chan disk.Outcome, 1)
	stop = p.log.Go(func(ctx context.Context) error {
		defer close(caughtUp)
		return newReader(p.t, p.log, p.checkpointDir).Follow(ctx, p.config, func(outcome disk.Outcome) { caughtUp <- outcome })
	})
	return <-caughtUp, stop
}

func (p *player) await(title string, status tasklog.Status) {
	p.t.Helper()
	logtest.Until(p.t, fmt.Sprintf("%q is %s", title, status), func() bool { return byTitle(p.log, title).Status == status })
}

func TestFollowThroughARestartAndAKill(t *testing.T) {
	p := newPlayer(t, "interactive")
	_, stop := p.follow()
	kill := p.startCLI()
	p.writeTo("backgroundTaskId", "\n", "backgroundTaskId")
	p.await("Build the project", tasklog.StatusRunning)
	p.writeTo("\n")
	p.await("Run the tests", tasklog.StatusRunning)
	stop()

	p.writeTo("exit code 1", "\n")
	outcome, _ := p.follow()
	if fresh, again := stored(outcome); fresh == 0 || again != 0 || outcome.Alive != 1 || outcome.Files[0].Tally.Broken != 0 {
		t.Errorf("the restart stored %d frames and read %d again: %+v", fresh, again, outcome.Files[0].Tally)
	}
	p.await("Run the tests", tasklog.StatusFailed)
	p.await("Tail the log", tasklog.StatusRunning)
	kill()
	p.await("Tail the log", tasklog.StatusEnded)

	// The session is resumed, and the result must be the same as that of a single import.
	p.writeTo()
	kill = p.startCLI()
	p.await("Tail the log", tasklog.StatusStopped)
	kill()
	whole := logtest.New(t)
	backfill(t, whole, "", p.config)
	if got, want := outcomes(p.log), outcomes(whole); !slices.Equal(got, want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestFollowAWorkflow(t *testing.T) {
	p := newPlayer(t, "workflow-retry")
	defer p.startCLI()()
	from, to := strings.TrimSuffix(p.source, ".jsonl"), strings.TrimSuffix(p.path, ".jsonl")
	side := func(pattern string) (string, []byte) {
		path := must(filepath.Glob(filepath.Join(from, pattern)))[0]
		return to + strings.TrimPrefix(path, from), must(os.ReadFile(path))
	}
	awaitTree := func(want string) {
		logtest.Until(t, "the tree is "+want, func() bool {
			w := byTitle(p.log, "The flaky workflow").Workflow
			return w != nil && len(w.Agents) > 0 && fmt.Sprint(w.Phases, len(w.Agents), w.Agents[0].Tokens != nil) == want
		})
	}
	// The journal is ahead of the transcript.
	p.writeTo("\n")
	p.append(side("workflows/scripts/*"))
	journal, rows := side("subagents/workflows/*/journal.jsonl")
	half := bytes.Index(rows, []byte(`"result"`))
	p.append(journal, rows[:half])
	p.follow()
	p.writeTo("async_launched", "\n")
	awaitTree("[{1 Check running} {2 Summary pending}] 2 false")

	final, data := side("workflows/*.json")
	p.append(final, data[:100])
	p.append(journal, rows[half:])
	awaitTree("[{1 Check failed} {2 Summary done}] 5 false")
	p.append(final, data[100:])
	awaitTree("[{1 Check failed} {2 Summary done}] 5 true")
	p.await("The flaky workflow", tasklog.StatusCompleted)
}

func TestFollowFilesThatShrinkAndGo(t *testing.T) {
	p := newPlayer(t, "interactive")
	p.follow()
	// This session has no process file, so it counts as alive only because it grows.
	p.writeTo("backgroundTaskId", "\n")
	kept := p.written
	p.append(p.path, []byte(`{"type":"note","text":"`+strings.Repeat("x", 50_000)+`"}`+"\n"))
	p.await("Build the project", tasklog.StatusRunning)
	if err := os.Truncate(p.path, int64(kept)); err != nil {
		t.Fatal(err)
	}
	p.writeTo("backgroundTaskId", "\n")
	p.await("Run the tests", tasklog.StatusRunning)
	if err := os.RemoveAll(filepath.Dir(p.path)); err != nil {
		t.Fatal(err)
	}
	p.await("Run the tests", tasklog.StatusEnded)
}

func TestFollowThroughAnOutage(t *testing.T) {
	p := newPlayer(t, "interactive")
	p.follow()
	p.log.Stop()
	p.writeTo()
	p.log.Start()
	p.await("Tail the log", tasklog.StatusStopped)
}

func TestBackfillLeavesALiveSessionOpen(t *testing.T) {
	p := newPlayer(t, "interactive")
	kill := p.startCLI()
	p.writeTo("backgroundTaskId", "\n", "uuid")
	for _, want := range []tasklog.Status{tasklog.StatusRunning, tasklog.StatusEnded} {
		backfill(t, p.log, p.checkpointDir, p.config)
		if got := byTitle(p.log, "Build the project").Status; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		kill()
	}
}
