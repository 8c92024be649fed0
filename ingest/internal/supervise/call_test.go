package supervise_test

import (
	"cmp"
	"context"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
	"github.com/tasklog-dev/tasklog/ingest/internal/supervise"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/outfile"
	"github.com/tasklog-dev/tasklog/internal/shell"
)

// TestMain makes the test binary a supervisor if it is started as `supervise LOG_URL OUTPUT_DIR`.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[1] != "supervise" {
		os.Exit(m.Run())
	}
	if err := serve(context.Background(), os.Args[2], os.Args[3]); err != nil {
		os.Exit(1)
	}
}

func serve(ctx context.Context, url, outputDir string) error {
	return supervise.Serve(ctx, supervise.ServeConfig{
		Output:       outfile.Dir(outputDir),
		Options:      func(supervise.Job) (decode.Options, error) { return decode.Options{}, nil },
		FlushTimeout: time.Minute,
		Disconnect:   func() {},
		NewSink: func(connected func(jetstream.JetStream)) *spool.Sink {
			return spool.NewSink(ctx, spool.SinkConfig{Connect: func(context.Context) (jetstream.JetStream, error) {
				nc, err := nats.Connect(url)
				if err != nil {
					return nil, err
				}
				js, err := jetstream.New(nc)
				if err == nil {
					connected(js)
				}
				return js, err
			}})
		},
	})
}

// newCall returns the settings for running a script that stays in the foreground. The test's name is its title.
func newCall(t *testing.T, log *logtest.Log, script string) supervise.CallConfig {
	for _, name := range []string{"HOME", "TASKLOG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	return supervise.CallConfig{
		Job: supervise.Job{
			Argv:       []string{"sh", "-c", script},
			Title:      t.Name(),
			YieldAfter: time.Hour,
			KillAfter:  time.Minute,
			MaxOutput:  outfile.MinLimit,
		},
		Args:   []string{"supervise", log.URL(), t.TempDir()},
		Stdout: io.Discard,
		Stderr: io.Discard,
	}
}

// awaitTask returns the test's task once it has a status.
func awaitTask(t *testing.T, log *logtest.Log, status tasklog.Status) (found tasklog.Task) {
	t.Helper()
	logtest.Until(t, "the task is "+string(status), func() bool {
		for _, task := range log.Tasks() {
			if task.Title == t.Name() {
				found = task
			}
		}
		return found.Status == status
	})
	return found
}

func TestOutcomeOfEachWayOfEnding(t *testing.T) {
	log := logtest.New(t)
	byTerm := shell.Exit{Code: 143, Signal: syscall.SIGTERM}
	for _, test := range []struct {
		name, script string
		timeout      time.Duration
		// interrupt, if not nil, is called once the task is running.
		interrupt func(task tasklog.Task, cancel context.CancelFunc) error

		exit    shell.Exit
		message string
		status  tasklog.Status
	}{
		{name: "success", script: "true", status: tasklog.StatusCompleted},
		{name: "failure", script: "exit 3", exit: shell.Exit{Code: 3}, status: tasklog.StatusFailed},
		{name: "a signal from elsewhere", script: "kill -TERM $$", exit: byTerm, status: tasklog.StatusFailed},
		{
			name: "a time-out", timeout: 10 * time.Millisecond,
			exit: shell.Exit{Code: 124}, message: "the command was stopped after 10ms", status: tasklog.StatusStopped,
		},
		{
			name: "a stop request",
			interrupt: func(task tasklog.Task, _ context.CancelFunc) error {
				_, err := log.Client.Stop(t.Context(), task.ID)
				return err
			},
			exit: byTerm, message: "the command was stopped on request", status: tasklog.StatusStopped,
		},
		{
			name: "the end of the context",
			interrupt: func(_ tasklog.Task, cancel context.CancelFunc) error {
				cancel()
				return nil
			},
			exit: byTerm, status: tasklog.StatusStopped,
		},
		{
			name: "a signal to the supervisor",
			interrupt: func(task tasklog.Task, _ context.CancelFunc) error {
				pid, err := strconv.Atoi(task.Details["supervisor_pid"])
				if err != nil {
					return err
				}
				return syscall.Kill(pid, syscall.SIGTERM)
			},
			exit: byTerm, status: tasklog.StatusStopped,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			config := newCall(t, log, cmp.Or(test.script, "exec sleep 60"))
			config.Job.Timeout = test.timeout
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var outcome supervise.Outcome
			returned := make(chan error, 1)
			go func() {
				var err error
				outcome, err = supervise.Call(ctx, config)
				returned <- err
			}()
			if test.interrupt != nil {
				if err := test.interrupt(awaitTask(t, log, tasklog.StatusRunning), cancel); err != nil {
					t.Fatal(err)
				}
			}
			if err := <-returned; err != nil {
				t.Fatal(err)
			}
			if outcome.Exit != test.exit || outcome.Receipt != nil || strings.Join(outcome.Messages, "\n") != test.message {
				t.Errorf("the outcome is %+v, want the exit %+v and the message %q", outcome, test.exit, test.message)
			}
			if awaitTask(t, log, test.status).Background {
				t.Error("the task is in the background, although the caller got its outcome")
			}
		})
	}
}

func TestOutputReachesTheCallerByStream(t *testing.T) {
	config := newCall(t, logtest.New(t), "printf out; echo err >&2")
	var stdout, stderr strings.Builder
	config.Stdout = &stdout
	config.Stderr = &stderr
	outcome, err := supervise.Call(t.Context(), config)
	if err != nil || !outcome.MidLine || stdout.String() != "out" || stderr.String() != "err\n" {
		t.Errorf("got %q and %q, with the outcome %+v and the error %v", &stdout, &stderr, outcome, err)
	}
}

func TestACommandInTheBackgroundReportsToTheLog(t *testing.T) {
	log := logtest.New(t)
	config := newCall(t, log, "echo done; exit 3")
	config.Job.YieldAfter = 0
	outcome, err := supervise.Call(t.Context(), config)
	if err != nil || outcome.Receipt == nil {
		t.Fatalf("got %+v, %v", outcome, err)
	}
	task := awaitTask(t, log, tasklog.StatusFailed)
	if task.ID != outcome.Receipt.ID || !task.Background || task.Summary != "done" {
		t.Errorf("the receipt is %+v and the task is %+v", outcome.Receipt, task)
	}
	if saved, err := os.ReadFile(outcome.Receipt.OutputFile); string(saved) != "done\n" {
		t.Errorf("the output file has %q, %v", saved, err)
	}
}

func TestACommandThatIsNotStartedLeavesNothingBehind(t *testing.T) {
	log := logtest.New(t)
	for _, test := range []struct {
		name    string
		change  func(*supervise.CallConfig)
		code    int
		message string
	}{
		{"no program", func(c *supervise.CallConfig) { c.Job.Argv = []string{"./missing"} }, 127, "./missing"},
		{"no output folder", func(c *supervise.CallConfig) { c.Args[2] += "/missing" }, 126, "the command was not started"},
	} {
		t.Run(test.name, func(t *testing.T) {
			config := newCall(t, log, "true")
			outputDir := config.Args[2]
			test.change(&config)
			outcome, err := supervise.Call(t.Context(), config)
			if err != nil || outcome.Exit.Code != test.code || !strings.Contains(strings.Join(outcome.Messages, "\n"), test.message) {
				t.Errorf("got %+v, %v", outcome, err)
			}
			files, _ := os.ReadDir(outputDir)
			if tasks := log.Tasks(); len(files) > 0 || len(tasks) > 0 {
				t.Errorf("there are the files %v and the tasks %+v", files, tasks)
			}
		})
	}
}

func TestCallFailsIfTheSupervisorDies(t *testing.T) {
	// The command's parent is the supervisor that this call starts.
	_, err := supervise.Call(t.Context(), newCall(t, logtest.New(t), "kill -KILL $PPID"))
	if err == nil || !strings.Contains(err.Error(), "outcome is unknown") {
		t.Errorf("got %v", err)
	}
}
