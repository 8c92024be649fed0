package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

func TestCommandsStartedTogetherGetOneDaemon(t *testing.T) {
	a := newAccount(t)
	// The second round finds the files of a daemon that was killed.
	for range 2 {
		pids := make([]int, 40)
		var commands sync.WaitGroup
		for i := range pids {
			commands.Go(func() { pids[i] = printed[statusReport](a, "status").PID })
		}
		commands.Wait()
		for _, pid := range pids {
			if pid != pids[0] || pid == 0 {
				t.Fatalf("the commands saw the daemons %v", pids)
			}
		}
		if err := syscall.Kill(pids[0], syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		logtest.Until(t, "the daemon is dead", a.home().Crashed)
	}
}

func TestTheDaemonIsPrivateAndKeepsItsAddress(t *testing.T) {
	a := newAccount(t)
	if err := os.Mkdir(string(a.home()), 0o755); err != nil {
		t.Fatal(err)
	}
	// The ports are below those that the system hands out, so no other test takes them during the restart.
	address := daemon.Address{NATSPort: logtest.UnusedPort(), HTTPPort: logtest.UnusedPort(), Token: rand.Text()}
	a.save("tasklog/address.json", string(codec.MustMarshal(address)))
	url := printed[map[string]string](a, "env")["NATS_URL"]
	if info, err := os.Stat(string(a.home())); err != nil || info.Mode().Perm() != fs.FileMode(0o700) {
		t.Errorf("others can enter the home: %v, %v", info.Mode(), err)
	}
	_, server, _ := strings.Cut(url, "@")
	if want := fmt.Sprint("127.0.0.1:", address.NATSPort); server != want {
		t.Fatalf("the daemon is at %s, want %s", server, want)
	}
	if _, err := nats.Connect(server); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("connecting to %s without the token: %v", server, err)
	}

	// A plain NATS client receives frames and failures, even after the daemon has restarted.
	nc, err := nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	defer nc.Close()
	frames, _ := nc.SubscribeSync("tasklog.frames.*.*.*.byq3wopp0")
	failures, _ := nc.SubscribeSync("tasklog.tasks.*.*.failed")
	a.output("down")
	if again := printed[map[string]string](a, "env")["NATS_URL"]; again != url {
		t.Fatalf("the daemon was at %s, and is now at %s", url, again)
	}
	logtest.Until(t, "the client is back", func() bool { return nc.Stats().Reconnects > 0 && nc.Flush() == nil })
	a.output("ingest", "../../testdata/claude/bash-fail.jsonl")

	msg, err := frames.NextMsg(time.Minute)
	if err != nil || !json.Valid(msg.Data) || msg.Header.Get("Tasklog-Type") != "frame" {
		t.Errorf("the first frame: %+v, %v", msg, err)
	}
	decodeTask := func(msg *nats.Msg, err error) (task tasklog.Task) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(msg.Data, &task); err != nil {
			t.Fatal(err)
		}
		return task
	}
	published := decodeTask(failures.NextMsg(time.Minute))
	if published.TaskID != "byq3wopp0" {
		t.Errorf("the published failure is %+v", published)
	}
	queried := decodeTask(nc.Request("tasklog.query.get", []byte(`{"id":"byq3"}`), time.Minute))
	if queried.ID != published.ID {
		t.Errorf("the queried view is %+v", queried)
	}
}

func TestANewerBinaryReplacesTheDaemonAndAnOlderDoesNot(t *testing.T) {
	newer := newAccount(t)
	path, err := exec.LookPath("tasklog")
	if err != nil {
		t.Fatal(err)
	}
	older := &account{t: t, dir: newer.dir, binary: filepath.Join(t.TempDir(), "tasklog")}
	// A copy made by this process could still be open in a child of another test when it is run.
	if err := exec.Command("cp", "-L", path, older.binary).Run(); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(older.binary, time.Time{}, time.Unix(1e9, 0)); err != nil {
		t.Fatal(err)
	}
	older.output("ingest", "../../testdata/claude/bash-fail.jsonl")
	first := printed[statusReport](older, "status")
	second := printed[statusReport](newer, "status")
	third := printed[statusReport](older, "status")
	if first.PID == second.PID || second.PID != third.PID || second.Events != first.Events || first.Events == 0 {
		t.Errorf("the older, the newer and the older binary saw:\n%+v\n%+v\n%+v", first, second, third)
	}
}

func TestTheDaemonOutlivesTheLossOfItsOwnFiles(t *testing.T) {
	a := newAccount(t)
	a.output("ingest", "../../testdata/claude/bash-fail.jsonl")
	before := printed[statusReport](a, "status")
	a.save("tasklog/endpoint.json", `{"nats_port":`)
	if after := printed[statusReport](a, "status"); after.PID != before.PID {
		t.Errorf("a damaged endpoint took the daemon from pid %d to %d", before.PID, after.PID)
	}
	// The next daemon must not open the store while the first still has it.
	if err := os.Remove(a.home().Path("daemon.lock")); err != nil {
		t.Fatal(err)
	}
	after := printed[statusReport](a, "status")
	if after.PID == before.PID || after.Events != before.Events || after.Damage != "" {
		t.Errorf("without its lock file, the daemon went from\n%+v to\n%+v", before, after)
	}
}

func TestFollowingATaskEndsIfItWentWhileTheViewsWereReplaced(t *testing.T) {
	a := newAccount(t)
	a.save("open.jsonl", agenttest.Frames("s", "started b1 is_backgrounded=true"))
	a.output("ingest", "--keep-open", filepath.Join(a.dir, "open.jsonl"))
	show := a.launch("show", "-f", "b1")
	if _, err := show.lines.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	if err := show.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	a.output("down") // so that no answer is waiting for it
	a.output("prune", "--session", "s", "--include-open", "--yes")
	a.output("rebuild")
	if err := show.Process.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	_, exit := show.finish()
	if exit.Code != exitFailure || !strings.Contains(show.errors.String(), "was pruned") {
		t.Errorf("show ended with %+v: %s", exit, &show.errors)
	}
}
