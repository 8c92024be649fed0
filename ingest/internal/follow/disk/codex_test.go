package disk_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/fold"
)

const (
	codexRecordings = "../../../../testdata/codex/"
	devServer       = "echo listening; sleep 600"
)

// codexPlayer writes recorded rollouts into a home, as Codex would.
type codexPlayer struct {
	player
	// rollouts holds the recorded files, oldest first.
	rollouts []string
}

func newCodexPlayer(t *testing.T, recording string) *codexPlayer {
	t.Parallel()
	p := &codexPlayer{player: player{t: t, log: logtest.New(t), config: t.TempDir(), checkpointDir: t.TempDir()}}
	p.rollouts = must(filepath.Glob(codexRecordings + recording + "/sessions/*/*/*/*.jsonl"))
	p.text = must(os.ReadFile(p.rollouts[0]))
	p.path = p.pathOf(p.rollouts[0])
	return p
}

func (p *codexPlayer) pathOf(rollout string) string {
	return filepath.Join(p.config, "sessions/2026/12/26", filepath.Base(rollout))
}

// load takes the lock of a rollout's thread, and returns the function that drops it, as the death of Codex does.
func (p *codexPlayer) load(rollout string) (kill func()) {
	name := strings.TrimSuffix(rollout, ".jsonl")
	path := filepath.Join(p.config, "thread-writer-locks", name[len(name)-36:]+".lock")
	p.append(path, nil)
	lock := must(os.Open(path))
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		p.t.Fatal(err)
	}
	return func() { _ = lock.Close() }
}

func (p *codexPlayer) follow() (stop func()) {
	caughtUp := make(chan struct{}, 1)
	recorder := ingest.NewRecorder(ingest.Config{JetStream: p.log.JS, Dir: p.checkpointDir, Notify: func(string) {
		select {
		case caughtUp <- struct{}{}:
		default:
		}
	}})
	stop = p.log.Go(func(ctx context.Context) error {
		return recorder.Follow(ctx, ingest.FollowConfig{Source: tasklog.SourceCodex, Target: p.config})
	})
	<-caughtUp
	return stop
}

func TestFollowCodexThroughARestartAKillAndAResume(t *testing.T) {
	p := newCodexPlayer(t, "0.177.3-code-sigkill-resume")
	stop := p.follow()
	killRoot := p.load(p.rollouts[0])
	p.writeTo(`"Running"`, "\n")
	p.await(devServer, tasklog.StatusRunning)
	stop()

	killChild := p.load(p.rollouts[1])
	p.append(p.pathOf(p.rollouts[1]), must(os.ReadFile(p.rollouts[1])))
	p.writeTo(`"wait_agent"`, "\n")
	p.follow()
	p.await("review", tasklog.StatusRunning)
	killRoot()
	killChild()
	p.await(devServer, tasklog.StatusEnded)
	p.await("review", tasklog.StatusEnded)
	killed := byTitle(p.log, devServer)

	defer p.load(p.rollouts[0])()
	p.writeTo()
	logtest.Until(t, "the resume is recorded", func() bool { return byTitle(p.log, devServer).LastEventAt.After(killed.LastEventAt) })
	if resumed := byTitle(p.log, devServer); !resumed.EndedAt.Equal(killed.EndedAt) || resumed.EndCause != tasklog.EndRunClosed {
		t.Errorf("the resume changed the command's end from %+v to %+v", killed, resumed)
	}
	if status := byTitle(p.log, "review").Status; status != tasklog.StatusEnded {
		t.Errorf("after the resume, the subagent is %s", status)
	}
}

func TestACodexWithoutLocksIsKnownByItsOpenRollout(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows the files of other processes")
	}
	p := newCodexPlayer(t, "0.144.0-direct-sigkill-resume")
	p.writeTo("Process running", "\n")
	program := filepath.Join(t.TempDir(), "codex")
	if err := os.Symlink(must(exec.LookPath("sh")), program); err != nil {
		t.Fatal(err)
	}
	codex := exec.CommandContext(t.Context(), program, "-c", "echo ready >&2; read line")
	rollout := must(os.OpenFile(p.path, os.O_WRONLY|os.O_APPEND, 0))
	defer rollout.Close()
	codex.Stdout = rollout
	input := must(codex.StdinPipe())
	messages := must(codex.StderrPipe())
	if err := codex.Start(); err != nil {
		t.Fatal(err)
	}
	must(messages.Read(make([]byte, 1)))

	p.follow()
	commandIs := func(status tasklog.Status) func() bool {
		return func() bool { return len(p.log.Tasks()) == 1 && p.log.Tasks()[0].Status == status }
	}
	logtest.Until(t, "the command is running", commandIs(tasklog.StatusRunning))
	_ = input.Close()
	_ = codex.Wait()
	logtest.Until(t, "the command has ended", commandIs(tasklog.StatusEnded))
}

func TestImportACodexHome(t *testing.T) {
	p := newCodexPlayer(t, "0.177.3-code-agent-parallel")
	p.append(filepath.Join(p.config, "auth.json"), []byte(`{"key":"private"}`))
	p.append(filepath.Join(p.config, "history.jsonl"), []byte(`{"text":"private"}`))
	p.writeTo()
	for i, rollout := range p.rollouts[1:] {
		text := must(os.ReadFile(rollout))
		if i == 0 {
			p.append(filepath.Join(p.config, "archived_sessions", filepath.Base(rollout)), text)
		} else {
			p.append(p.pathOf(rollout)+".zst", must(zstd.NewWriter(nil)).EncodeAll(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")), nil))
		}
	}
	recorder := ingest.NewRecorder(ingest.Config{JetStream: p.log.JS})
	report := must(recorder.Import(t.Context(), ingest.ImportConfig{Paths: []string{p.config}}))
	want := []string{"docs stopped reported 1", "review completed reported 1", "tests failed reported 1"}
	if got := briefOutcomes(p.log); !slices.Equal(got, want) || report.OtherFiles != 0 {
		t.Errorf("got %q, and %d other files were opened", got, report.OtherFiles)
	}
	// The parent does not know that a subagent was stopped, and its close must not end that one first.
	session := fold.NewSession(p.log.Tasks()[0].Session)
	for event, err := range p.log.Client.Replay(t.Context(), api.ReplayOptions{}) {
		session.Apply(new(must(event, err)))
		if slices.ContainsFunc(session.Tasks(), func(task tasklog.Task) bool { return task.Status == tasklog.StatusEnded }) {
			t.Fatalf("event %d ends a task without its outcome", event.Seq)
		}
	}

	again := must(recorder.Import(t.Context(), ingest.ImportConfig{Paths: p.rollouts}))
	if again.Stored != 0 || again.Known != report.Stored {
		t.Errorf("the plain files stored %d frames more, and had %d of %d", again.Stored, again.Known, report.Stored)
	}
	for _, run := range must(p.log.Client.Runs(t.Context(), tasklog.RunFilter{}, api.ListOptions{})).Runs {
		if run.Status != tasklog.RunClosed || run.AgentVersion != "0.177.3" || run.Folder != "/tmp/demo-app" {
			t.Errorf("got the run %+v", run)
		}
	}
}

func TestFollowShowsACodexTurnBeforeItEnds(t *testing.T) {
	p := newCodexPlayer(t, "0.177.3-code-agent-follow-up")
	p.text = must(os.ReadFile(p.rollouts[1]))
	p.path = p.pathOf(p.rollouts[1])
	hasSpent := func(tokens int64, status tasklog.Status) {
		t.Helper()
		logtest.Until(t, "the subagent has its tokens", func() bool {
			tasks := p.log.Tasks()
			return len(tasks) == 1 && tasks[0].Status == status && tasks[0].Spent.Total() == tokens
		})
	}
	stop := p.follow()
	kill := p.load(p.rollouts[1])
	p.writeTo("token_usage_record", "\n")
	hasSpent(1010, tasklog.StatusRunning)
	if task := p.log.Tasks()[0]; task.LastTool == "" || *task.Usage.ToolUses != 1 || *task.Usage.Tokens != 1010 {
		t.Errorf("the turn's progress is missing from %+v", task)
	}
	stop()

	p.writeTo("task_complete", "token_usage_record", "\n")
	p.follow()
	hasSpent(3030, tasklog.StatusRunning)
	kill()
	hasSpent(3030, tasklog.StatusEnded)
}
