package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/notice"
)

// handOver starts a shell script in the background, and returns its task's id.
func (a *account) handOver(script string, flags ...string) string {
	a.t.Helper()
	args := append([]string{"exec", "--json", "--yield-after=0s"}, flags...)
	args = append(args, "--", "sh", "-c", script)
	output, exit := a.launch(args...).finish()
	var receipt execReceipt
	if err := json.Unmarshal([]byte(output), &receipt); err != nil || exit.Code != 0 {
		a.t.Fatalf("exec printed %q and ended with %v", output, exit)
	}
	return receipt.TaskID
}

// settled waits until a task has settled, and returns it.
func (a *account) settled(name string) tasklog.Task {
	a.t.Helper()
	output, _ := a.launch("wait", "--json", "--timeout=1m", name).finish()
	var tasks []tasklog.Task
	if err := json.Unmarshal([]byte(output), &tasks); err != nil || len(tasks) != 1 || !tasks[0].Settled {
		a.t.Fatalf("wait printed %q", output)
	}
	return tasks[0]
}

func parseNotices(t *testing.T, output string) (notices []notice.Notice) {
	t.Helper()
	for line := range strings.Lines(output) {
		var parsed notice.Notice
		if err := json.Unmarshal([]byte(line), &parsed); err != nil {
			t.Errorf("%q: %v", line, err)
		}
		notices = append(notices, parsed)
	}
	return notices
}

// A command that ends just as --yield-after expires must report its outcome exactly once.
func TestAtTheBoundaryAnOutcomeIsInlineOrANotice(t *testing.T) {
	const workers, rounds = 8, 25
	a := newAccount(t)
	a.output("notices", "--name=n")
	var mu sync.Mutex
	inline := map[string]bool{}
	handedOver := map[string]bool{}
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			// The limit converges on the time that the command takes, however loaded the machine is.
			limit := 2 * time.Millisecond
			for round := range rounds {
				word := fmt.Sprintf("w%d-%d", worker, round)
				output, exit := a.launch("exec", "--yield-after", limit.String(), "--", "sh", "-c", "echo $0; exit 7", word).finish()
				mu.Lock()
				switch {
				case exit.Code == 7 && output == word+"\n":
					inline[word] = true
					limit = limit * 2 / 3
				case exit.Code == 0 && strings.Contains(output, "Result: tasklog wait x"):
					handedOver[word] = true
					limit = limit * 3 / 2
				default:
					t.Errorf("%s printed %q and ended with %v", word, output, exit)
				}
				mu.Unlock()
			}
		})
	}
	group.Wait()
	logtest.Until(t, "every task has ended", func() bool {
		return printed[statusReport](a, "status").Tasks[tasklog.StatusFailed] == workers*rounds
	})
	t.Logf("%d inline, %d handed over", len(inline), len(handedOver))
	if len(inline) == 0 || len(handedOver) == 0 {
		t.Error("the commands were not at the boundary")
	}
	for _, n := range parseNotices(t, string(a.output("notices", "--name=n", "--json"))) {
		if !handedOver[n.Summary] || *n.ExitCode != 7 {
			t.Errorf("unexpected notice: %s", n.Notice.Text)
		}
		delete(handedOver, n.Summary)
	}
	if len(handedOver) > 0 {
		t.Errorf("no notice came for %v", handedOver)
	}
}

func TestACommandOutlivesItsCallerAndTheDaemon(t *testing.T) {
	a := newAccount(t)
	a.hold()
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGHUP} {
		caller := a.launch("exec", "--yield-after=1h", "--title", sig.String(), "--", "sh", "-c", "echo one; "+untilReleased+"; echo two; exit 3")
		caller.expect("one")
		_ = caller.Process.Signal(sig)
		caller.finish()
	}
	logtest.Until(t, "both are in the background", func() bool { return len(printed[[]tasklog.Task](a, "ls")) == 2 })
	tasks := printed[[]tasklog.Task](a, "ls")
	follower := a.launch("logs", "-f", tasks[0].TaskID)
	follower.expect("one")

	if err := syscall.Kill(printed[statusReport](a, "status").PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	a.output("status")
	a.output("down")
	a.release()
	for _, task := range tasks {
		task = a.settled(task.ID)
		if task.Status != tasklog.StatusFailed || *task.ExitCode != 3 || task.Summary != "one\ntwo" {
			t.Errorf("it ended as %+v", task)
		}
	}
	if rest, exit := follower.finish(); rest != "two\n" || exit.Code != 0 {
		t.Errorf("logs -f printed %q and ended with %v", rest, exit)
	}
}

func TestATaskWhoseSupervisorDiesIsLost(t *testing.T) {
	a := newAccount(t)
	a.launch("serve", "--lost-after=6s")
	logtest.Until(t, "it serves", func() bool {
		endpoint, _ := a.home().Find()
		return endpoint != nil
	})
	a.hold()
	id := a.handOver(untilReleased)
	pid, _ := strconv.Atoi(a.awaitTask().Details["supervisor_pid"])
	if pid <= 0 {
		t.Fatalf("the supervisor's pid is %d", pid)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	stop := a.launch("stop", id)
	if _, exit := stop.finish(); exit.Code != exitFailure {
		t.Errorf("stop ended with %v: %s", exit, &stop.errors)
	}
	if task := a.settled(id); task.Status != tasklog.StatusEnded || task.EndCause != tasklog.EndRunLost || task.CanStop {
		t.Errorf("it ended as %+v", task)
	}
}

func TestAStopReachesTheWholeGroup(t *testing.T) {
	a := newAccount(t)
	a.hold()
	// The child outlasts the TERM, and holds the named pipe until it is killed.
	script := `mkfifo alive; (trap '' TERM; exec >alive; echo ready; ` + untilReleased + `) & wait`
	id := a.handOver(script, "--kill-after=100ms")
	logtest.Until(t, "the pipe is there", func() bool {
		_, err := os.Stat(filepath.Join(a.dir, "alive"))
		return err == nil
	})
	reader := a.launch("run", "--", "cat", "alive")
	reader.expect("ready")

	task := printed[[]tasklog.Task](a, "stop", "--wait=1m", id)[0]
	if task.Status != tasklog.StatusStopped || task.EndCause != tasklog.EndReported || task.StopRequestedAt.After(task.EndedAt) {
		t.Errorf("it ended as %+v", task)
	}
	reader.finish() // it returns only once the child has died, and so closed the pipe
}

func TestBackgroundLetsTheCallerOfExecGo(t *testing.T) {
	a := newAccount(t)
	a.hold()
	caller := a.launch("exec", "--yield-after=1h", "--", "sh", "-c", "echo ready; printf half; "+untilReleased)
	caller.expect("ready")
	task := a.awaitTask()
	logtest.Until(t, "it has written", func() bool { return string(a.output("logs", task.ID)) == "ready\nhalf" })
	moved := printed[[]tasklog.Task](a, "background", "--wait=1m", task.TaskID)[0]
	if task.Background || !moved.Background {
		t.Errorf("it went from %+v to %+v", task, moved)
	}
	want := fmt.Sprintf("half\nThe command goes on in the background as task %s.\nOutput: %s\nResult: tasklog wait %[1]s\n", task.TaskID, task.OutputFile)
	if output, exit := caller.finish(); output != want || exit.Code != 0 {
		t.Errorf("exec printed %q and ended with %v", output, exit)
	}
	a.release()
	if a.settled(task.ID).Status != tasklog.StatusCompleted {
		t.Error("it did not complete")
	}
}
