package supervise

import (
	"syscall"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog/internal/shell"
)

func TestTerminate(t *testing.T) {
	for _, name := range []string{"HOME", "TASKLOG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	byTerm := shell.Exit{Code: 143, Signal: syscall.SIGTERM}
	// Each script writes one line once it is ready for signals.
	for _, test := range []struct {
		name, script string
		suspended    bool
		grace        time.Duration
		want         shell.Exit
	}{
		{name: "ends on SIGTERM", script: "echo; exec sleep 60", grace: time.Hour, want: byTerm},
		{name: "exits by itself", script: `trap "exit 5" TERM; echo; while :; do :; done`, grace: time.Hour, want: shell.Exit{Code: 5}},
		{name: "is suspended", script: `trap "exit 5" TERM; echo; while :; do :; done`, suspended: true, grace: time.Hour, want: shell.Exit{Code: 5}},
		{name: "ignores SIGTERM", script: `trap "" TERM; echo; exec sleep 60`, want: shell.Exit{Code: 137, Signal: syscall.SIGKILL}},
		{name: "has a child that ignores SIGTERM", script: `(trap "" TERM; echo; exec sleep 60) & exec sleep 60`, want: byTerm},
	} {
		t.Run(test.name, func(t *testing.T) {
			group, err := startProcessGroup([]string{"sh", "-c", test.script}, nil, stdoutStream)
			if err != nil {
				t.Fatal(err)
			}
			ready := make(chan struct{}, 1)
			group.readOutput(func(int, []byte) { ready <- struct{}{} })
			<-ready
			if test.suspended {
				group.signal(syscall.SIGSTOP)
				var status syscall.WaitStatus
				if _, err := syscall.Wait4(group.pid(), &status, syscall.WUNTRACED, nil); err != nil {
					t.Fatal(err)
				}
			}
			exit := make(chan shell.Exit)
			go func() { exit <- group.wait() }()
			group.terminate(max(test.grace, 200*time.Millisecond))
			if got := <-exit; got != test.want {
				t.Errorf("the exit is %+v, want %+v", got, test.want)
			}
			group.drainOutput()
			if group.stillOpen[stdoutStream] {
				t.Error("a process of the group survived")
			}
		})
	}
}
