package ingest_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

// superviseArg makes the test's binary a supervisor. The two arguments after it are the log's URL and the folder.
const superviseArg = "supervise"

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == superviseArg {
		nc, err := nats.Connect(os.Args[2])
		check(err)
		js, err := jetstream.New(nc)
		check(err)
		check(ingest.NewRecorder(ingest.Config{JetStream: js, Dir: os.Args[3]}).Supervise(context.Background()))
		return
	}
	home, err := os.MkdirTemp("", "home")
	check(err)
	defer os.RemoveAll(home)
	for _, variable := range []string{"HOME", "TASKLOG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"} {
		check(os.Setenv(variable, home))
	}
	m.Run()
}

const failingShell = "started b1 is_backgrounded=true\nnotification b1 status=failed"

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestImportGoesOnPastAnInputThatFails(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	folder := t.TempDir()
	writeFile(t, folder, "one.jsonl", "a title\n"+agenttest.Frames("one", failingShell)+`{"type":"system","subtype":"task_sta`)
	writeFile(t, folder, "notes.txt", "no frames")
	named := writeFile(t, t.TempDir(), "named.txt", "no frames")

	var read, size atomic.Int64
	report, err := ingest.NewRecorder(ingest.Config{JetStream: log.JS}).Import(t.Context(), ingest.ImportConfig{
		Paths: []string{named, folder}, Stdin: strings.NewReader(agenttest.Frames("piped", failingShell)),
		Progress: func(done, total int64) {
			read.Store(done)
			size.Store(total)
		},
	})
	if !errors.Is(err, ingest.ErrNoFrames) || len(report.Failures) != 1 || !strings.HasPrefix(err.Error(), named) {
		t.Errorf("got %v, with the failures %v", err, report.Failures)
	}
	got := []int{report.Inputs, len(report.Runs), report.Stored, report.OtherFiles, report.TextLines, report.Unusable, len(report.Notes)}
	if diff := cmp.Diff([]int{2, 2, 4, 1, 1, 1, 1}, got); diff != "" {
		t.Errorf("got %+v\n%s", report, diff)
	}
	if read.Load() == 0 || read.Load() != size.Load() {
		t.Errorf("progress ended at %d of %d", read.Load(), size.Load())
	}
}

// offlineRecorder returns a recorder whose log is never reachable.
func offlineRecorder(dir string) *ingest.Recorder {
	return ingest.NewRecorder(ingest.Config{
		Dir: dir, FlushTimeout: time.Millisecond,
		Connect: func(context.Context) (jetstream.JetStream, error) { return nil, errors.New("away") },
	})
}

func TestRunSpoolsWhileTheLogIsAwayAndDrainDelivers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	frames := agenttest.Frames("s", failingShell)
	var output strings.Builder
	var observed []tasklog.EventType
	result, err := offlineRecorder(dir).Run(t.Context(), ingest.RunConfig{
		Args: []string{"sh", "-c", "cat; exit 7"}, Stdin: strings.NewReader(frames), Stdout: &output,
		Observe: func(e tasklog.Event) { observed = append(observed, e.Type) },
	})
	if !errors.Is(err, ingest.ErrSpooled) || !result.Started || result.Exit.Code != 7 || result.Incomplete || output.String() != frames {
		t.Fatalf("got %+v and %v, with the output %q", result, err, output.String())
	}
	if got := fmt.Sprint(observed); got != "[run_opened frame frame run_closed]" {
		t.Errorf("observed %s", got)
	}

	log := logtest.New(t)
	if stored, err := ingest.NewRecorder(ingest.Config{JetStream: log.JS, Dir: dir, LogName: "other"}).Drain(t.Context()); stored != 0 || err != nil {
		t.Errorf("another log was given %d frames, with %v", stored, err)
	}
	online := ingest.NewRecorder(ingest.Config{JetStream: log.JS, Dir: dir})
	if stored, err := online.Drain(t.Context()); stored != 2 || err != nil || len(online.Spools()) != 0 {
		t.Errorf("drained %d frames with %v, and left %v", stored, err, online.Spools())
	}
	if tasks := log.Tasks(); len(tasks) != 1 || tasks[0].Status != tasklog.StatusFailed {
		t.Errorf("the log has %+v", tasks)
	}
}

// A turn that does not end has its tokens only in a snapshot, whose step has no position.
func TestASpoolDeliversTheSnapshotsOfCodex(t *testing.T) {
	const thread = "01a2b189-657b-7110-976d-137af168c675"
	home := t.TempDir()
	t.Setenv("CODEX_HOME", home)
	sessions := filepath.Join(home, "sessions")
	check(os.Mkdir(sessions, 0o700))
	rollouts, err := filepath.Glob("../testdata/codex/0.177.3-code-agent-parallel/sessions/*/*/*/*")
	check(err)
	for _, rollout := range rollouts {
		text, err := os.ReadFile(rollout)
		check(err)
		lines := slices.Collect(strings.Lines(string(text)))
		unfinished := slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, `"task_complete"`) })
		writeFile(t, sessions, filepath.Base(rollout), strings.Join(unfinished, ""))
	}
	codex := ingest.RunConfig{Args: []string{"echo", `{"type":"thread.started","thread_id":"` + thread + `"}`}}
	tokensIn := func(log *logtest.Log) (tokens int64) {
		for _, task := range log.Tasks() {
			tokens += task.Spent.Total()
		}
		return tokens
	}

	direct := logtest.New(t)
	if _, err := ingest.NewRecorder(ingest.Config{JetStream: direct.JS, FlushTimeout: time.Minute}).Run(t.Context(), codex); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if _, err := offlineRecorder(dir).Run(t.Context(), codex); !errors.Is(err, ingest.ErrSpooled) {
		t.Fatal(err)
	}
	drained := logtest.New(t)
	if _, err := ingest.NewRecorder(ingest.Config{JetStream: drained.JS, Dir: dir}).Drain(t.Context()); err != nil {
		t.Error(err)
	}
	if got, want := tokensIn(drained), tokensIn(direct); got != want || want == 0 {
		t.Errorf("the subagents have %d tokens through a spool, and %d without one", got, want)
	}
}

func TestRunCountsTheFramesThatFollowTheEndOfItsInput(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	frames := writeFile(t, t.TempDir(), "frames", agenttest.Frames("s", failingShell))
	result, err := ingest.NewRecorder(ingest.Config{JetStream: log.JS, FlushTimeout: time.Minute}).Run(t.Context(), ingest.RunConfig{
		Args:  []string{"sh", "-c", `cat - "$0"`, frames, "--input-format=stream-json"},
		Stdin: strings.NewReader(""),
	})
	if err != nil || result.Report.Stored != 2 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestForgetKeepsTheOutputOfOtherRuns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(os.Mkdir(filepath.Join(dir, "output"), 0o700))
	other := writeFile(t, filepath.Join(dir, "output"), "x1.output", `{"error":""}`)
	if err := ingest.NewRecorder(ingest.Config{Dir: dir}).Forget(tasklog.Run{ID: "run"}, tasklog.Run{Session: "session"}); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(other); err != nil {
		t.Error(err)
	}
}

func TestTheEndOfRunsContextEndsTheAgentAndIsLogged(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	frames := writeFile(t, t.TempDir(), "frames", agenttest.Frames("s", "started b1"))
	result, err := ingest.NewRecorder(ingest.Config{JetStream: log.JS, FlushTimeout: time.Minute}).Run(ctx, ingest.RunConfig{
		Args:    []string{"sh", "-c", `cat "$0"; exec sleep 600`, frames},
		Observe: func(tasklog.Event) { cancel() },
	})
	if err != nil || result.Exit != (ingest.Exit{Code: 143, Signal: syscall.SIGTERM}) {
		t.Fatalf("got %+v, %v", result, err)
	}
	if run, err := log.Client.Run(t.Context(), result.Report.Runs[0]); err != nil || run.Signal != "SIGTERM" {
		t.Errorf("the log has %+v, %v", run, err)
	}
}

func TestExecEndsInTheForegroundOrGoesOn(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	dir := t.TempDir()
	recorder := ingest.NewRecorder(ingest.Config{Dir: dir})
	var output strings.Builder
	config := ingest.ExecConfig{
		Args: []string{"sh", "-c", `printf "hunter2$TASKLOG_SUPERVISOR_SOCKET"; exit 3`}, SupervisorArgs: []string{superviseArg, log.URL(), dir},
		YieldAfter: time.Hour, Stdout: &output, Options: ingest.Options{Redact: []string{"hunter2"}},
	}
	result, err := recorder.Exec(t.Context(), config)
	if err != nil || result != (ingest.ExecResult{Exit: ingest.Exit{Code: 3}, MidLine: true}) || output.String() != "hunter2" {
		t.Fatalf("got %+v and %v, with the output %q", result, err, output.String())
	}

	config.YieldAfter = 0
	result, err = recorder.Exec(t.Context(), config)
	if err != nil || result.Background == nil {
		t.Fatalf("got %+v, %v", result, err)
	}
	logtest.Until(t, "the log has both commands", func() bool { return len(log.Tasks()) == 2 })
	tasks, err := log.Client.Wait(t.Context(), result.Background.ID)
	if err != nil || *tasks[0].ExitCode != 3 || strings.Contains(tasks[0].Command+tasks[0].Summary, "hunter2") {
		t.Fatalf("the log has %+v, %v", tasks, err)
	}

	if err := recorder.Forget(tasklog.Run{ID: tasks[0].Run, Session: tasks[0].Session}); err != nil {
		t.Log(err) // the supervisor may hold its spool for another moment
	}
	if _, err := os.Stat(result.Background.OutputFile); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the output file of a forgotten run gives %v", err)
	}
	logtest.Until(t, "the supervisors have removed their spools", func() bool {
		left, _ := os.ReadDir(filepath.Join(dir, "spool"))
		return len(left) == 0
	})
}

func TestWhatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	ctx, recorder := t.Context(), ingest.NewRecorder(ingest.Config{})
	badPattern := ingest.Options{Redact: []string{"("}}
	command := ingest.ExecConfig{Args: []string{"true"}, SupervisorArgs: []string{superviseArg}}
	withBadPattern := command
	withBadPattern.Options = badPattern
	for name, c := range map[string]struct{ err, want error }{
		"nothing to import":    {second(recorder.Import(ctx, ingest.ImportConfig{})), ingest.ErrInvalid},
		"no such file":         {second(recorder.Import(ctx, ingest.ImportConfig{Paths: []string{"nowhere"}})), fs.ErrNotExist},
		"no log":               {second(recorder.Drain(ctx)), ingest.ErrInvalid},
		"no program":           {second(recorder.Run(ctx, ingest.RunConfig{})), ingest.ErrInvalid},
		"run with a pattern":   {second(recorder.Run(ctx, ingest.RunConfig{Args: []string{"true"}, Options: badPattern})), ingest.ErrInvalid},
		"exec with a pattern":  {second(recorder.Exec(ctx, withBadPattern)), ingest.ErrInvalid},
		"no supervisor":        {second(recorder.Exec(ctx, ingest.ExecConfig{Args: []string{"true"}})), ingest.ErrInvalid},
		"no folder for output": {second(recorder.Exec(ctx, command)), ingest.ErrNoOutputDir},
		"no such follower":     {recorder.Follow(ctx, ingest.FollowConfig{Source: tasklog.SourceExec}), ingest.ErrInvalid},
	} {
		if !errors.Is(c.err, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.err, c.want)
		}
	}
	if result, err := recorder.Run(ctx, ingest.RunConfig{Args: []string{"no-such-program"}}); err == nil || result.Started || result.Exit.Code != 127 {
		t.Errorf("a missing program gave %+v, %v", result, err)
	}
}

func second[T any](_ T, err error) error { return err }

func TestDecodeGivesWhatAnImportStores(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	input := recording(t, "bash-fail")
	log.Import(input)
	lasting := func(events []tasklog.Event) []tasklog.Event {
		for i, e := range events {
			events[i] = tasklog.Event{Type: e.Type, Run: e.Run, Task: e.Task, Ordinal: e.Ordinal, InputPosition: e.InputPosition, InputDigest: e.InputDigest, Data: e.Data}
		}
		return events
	}
	if diff := cmp.Diff(lasting(events(t, log)), lasting(logtest.Events(t, input, ingest.Options{}))); diff != "" {
		t.Error(diff)
	}
	count := 0
	for range ingest.Decode(strings.NewReader(input), ingest.Options{}) {
		count++
		break // a second call to yield would panic
	}
	if count != 1 {
		t.Errorf("got %d events before the break", count)
	}
}
