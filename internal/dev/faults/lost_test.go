package faults

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/projector"
)

// startRecording returns a log with a recorder whose one task is running.
func startRecording(t *testing.T, lostAfter time.Duration) (*logtest.Log, *wrappedAgent) {
	log := logtest.NewBare(t)
	log.Project(projector.Config{LostAfter: lostAfter})
	log.Serve()
	w := newUser(t, "TASKLOG_URL="+log.URL()).wrap("cat")
	t.Cleanup(func() {
		w.stdin.Close()
		_ = w.Wait() // The end of the test has killed the recorder.
	})
	w.emit(t, agenttest.Frames("s", "started b1\ninventory b1"))
	logtest.Until(t, "the task is in the log", func() bool { return len(log.Tasks()) == 1 })
	return log, w
}

// lostAndFoundEvents returns the events that marked the task's run as lost or found, each with the task's
// status and end cause after it.
func lostAndFoundEvents(t *testing.T, log *logtest.Log) (got []string) {
	for step, err := range log.Client.History(t.Context(), "b1", api.HistoryOptions{}) {
		if err != nil {
			t.Fatal(err)
		}
		if kind := step.Event.Type; kind == tasklog.EventRunLost || kind == tasklog.EventRunFound {
			got = append(got, string(kind)+": "+string(step.Task.Status)+" "+string(step.Task.EndCause))
		}
	}
	return got
}

func TestSilentRecorderIsLostAndFound(t *testing.T) {
	t.Parallel()
	log, w := startRecording(t, time.Second)
	log.ImportWith(agenttest.Frames("file", "started b2"), ingest.Options{KeepOpen: true})
	for i, sig := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT, syscall.SIGKILL} {
		if err := w.Process.Signal(sig); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the projector has noticed: "+sig.String(), func() bool { return len(lostAndFoundEvents(t, log)) > i })
	}
	lost, found := "run_lost: ended run_lost", "run_found: running "
	if got := lostAndFoundEvents(t, log)[:3]; !slices.Equal(got, []string{lost, found, lost}) {
		t.Errorf("got %q", got)
	}
	if task, err := log.Client.Get(t.Context(), "b2"); err != nil || task.Finished {
		t.Errorf("the task of a file is %s (%v)", task.Status, err)
	}
	if job := log.Rebuild(protocol.RebuildRequest{Verify: true}); job.Differences != 0 {
		t.Errorf("a rebuild differs in %v", job.Examples)
	}
}

func TestOutageOfTheServerLosesNoRun(t *testing.T) {
	t.Parallel()
	const lostAfter = eventlog.HeartbeatEvery + 3*time.Second
	log, _ := startRecording(t, lostAfter)
	heartbeats, err := log.JS.Conn().SubscribeSync(eventlog.Heartbeats)
	if err != nil {
		t.Fatal(err)
	}
	log.Stop()
	time.Sleep(lostAfter + time.Second/2) // This is the outage itself.
	log.Start()
	if _, err := heartbeats.NextMsg(time.Minute); err != nil {
		t.Fatal(err)
	}
	if got := lostAndFoundEvents(t, log); got != nil {
		t.Errorf("got %q", got)
	}
}
