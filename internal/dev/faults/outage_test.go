package faults

import (
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

// behindProxy returns a user of a new log, and the proxy between them.
func behindProxy(t *testing.T) (*user, *logtest.Proxy) {
	log := logtest.New(t)
	log.Tasks()
	proxy := logtest.NewProxy(t, strings.TrimPrefix(log.URL(), "nats://"))
	return newUser(t, "TASKLOG_URL="+proxy.Addr()), proxy
}

func TestRunPassesThroughAnOutage(t *testing.T) {
	t.Parallel()
	const key = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
	input := "\xff\x00 not a frame\r\n" + agenttest.Frames("s", oneTaskScript+` summary="token `+key+`"`) + "no line end"
	for name, network := range map[string]logtest.Network{"down": logtest.Cut, "slow": logtest.Stalled} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, proxy := behindProxy(t)
			proxy.Set(network)
			r := u.try(input, "run", "--", "sh", "-c", "cat; echo aside >&2; exit 7")
			spools := u.spools()
			if r.code != 7 || r.stdout != input || !strings.HasPrefix(r.stderr, "aside\n") || len(spools) != 1 || !strings.Contains(r.stderr, spools[0]) {
				t.Fatalf("got %+v and the spools %v", r, spools)
			}
			spool, err := os.ReadFile(spools[0])
			if err != nil || strings.Contains(string(spool), key) {
				t.Errorf("the spool is not redacted (%v)", err)
			}

			// Another log gets the frames only if it is given them.
			_, otherProxy := behindProxy(t)
			other := u.with("TASKLOG_URL=" + otherProxy.Addr())
			if status := other.run("", "status", "--json").stdout; gjson.Get(status, "events").Int() != 0 || !strings.Contains(status, spools[0]) {
				t.Errorf("the status of another log is %s", status)
			}
			carried := other.writeFile("carried", strings.ReplaceAll(string(spool), "\n", "\r\n"))
			wantJSON(t, other.run("", "ingest", "--json", carried).stdout, "stored", "5", "tasks.completed", "1")

			proxy.Set(logtest.Healthy)
			r = u.run("", "runs", "--json")
			if !strings.Contains(r.stderr, "delivered 5 frames") || u.spools() != nil {
				t.Errorf("the next command said %q, and left %v", r.stderr, u.spools())
			} else {
				wantJSON(t, r.stdout, "0.exit_code", "7", "0.events", "7", "0.gaps", "")
			}
			wantJSON(t, u.run("", "ingest", "--json", carried).stdout, "stored", "0")
		})
	}
}

func TestSignalsPassThroughAnOutage(t *testing.T) {
	t.Parallel()
	u, proxy := behindProxy(t)
	proxy.Set(logtest.Cut)
	w := u.wrap("cat")
	w.emit(t, agenttest.Frames("s", "started b1"))
	if err := w.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := w.Wait(); err == nil || err.Error() != "signal: terminated" {
		t.Errorf("run ended with %v", err)
	}
	proxy.Set(logtest.Healthy)
	wantJSON(t, u.run("", "runs", "--json").stdout, "0.signal", "SIGTERM", "0.status", "closed")
}

func TestOverflowLeavesAGap(t *testing.T) {
	t.Parallel()
	u, proxy := behindProxy(t)
	proxy.Set(logtest.Cut)
	w := u.with("TASKLOG_SPOOL_LIMIT=8KiB").wrap("cat")
	agent := agenttest.Agent{Session: "s"}
	w.emit(t, agent.Frames("started b1 is_backgrounded=true\n"+strings.Repeat("progress b1\n", 200)))
	w.awaitStderr(t, "given up")
	w.awaitStderr(t, "frames are waiting in")
	if info, err := os.Stat(u.spools()[0]); err != nil || info.Size() > 8<<10 {
		t.Errorf("the spool is past its limit (%v)", err)
	}
	proxy.Set(logtest.Healthy)
	w.awaitStderr(t, "the log is back")
	w.emit(t, agent.Frames("notification b1 status=failed"))
	w.stdin.Close()
	if err := w.Wait(); err != nil {
		t.Fatal(w.stderr.String())
	}
	wantJSON(t, u.run("", "runs", "--json").stdout, "0.gaps", "1", "0.tasks.failed", "1")
}

// A limit of 0 on the size of files fails every write as a full disk does.
func TestFullDisk(t *testing.T) {
	t.Parallel()
	u, proxy := behindProxy(t)
	u.run("", "status")
	full := *u
	full.binary = "/bin/sh"
	record := func(session string) result {
		input := agenttest.Frames(session, oneTaskScript)
		r := full.try(input, "-c", `ulimit -f 0; exec "$0" run -- sh -c 'cat; exit 7'`, u.binary)
		if r.code != 7 || r.stdout != input {
			t.Errorf("got %+v", r)
		}
		return r
	}
	if r := record("delivered"); !strings.Contains(r.stderr, "are lost") { // On a busy machine the frames may be lost here too.
		wantJSON(t, u.run("", "runs", "--json").stdout, "0.events", "7")
	}
	proxy.Set(logtest.Cut)
	if r := record("lost"); !strings.Contains(r.stderr, "are lost") {
		t.Errorf("with neither a log nor a disk, run said %q", r.stderr)
	}
}

func TestIngestRidesOutADaemonCrash(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	defer u.try("", "down")
	pid := int(gjson.Get(u.run("", "status", "--json").stdout, "pid").Int())
	nc, err := nats.Connect(gjson.Get(u.run("", "env", "--json").stdout, "NATS_URL").Str, nats.NoReconnect())
	if err != nil {
		t.Fatal(err)
	}
	defer nc.Close()
	kill := sync.OnceFunc(func() { _ = syscall.Kill(pid, syscall.SIGKILL) }) // The pid is checked below.
	if _, err := nc.Subscribe("tasklog.frames.>", func(*nats.Msg) { kill() }); err != nil || nc.Flush() != nil {
		t.Fatal(err)
	}
	path := u.writeFile("long.jsonl", agenttest.Frames("s", "started b1\n"+strings.Repeat("progress b1\n", 7999)))
	wantJSON(t, u.run("", "ingest", "--json", path).stdout, "stored", "8000")
	status := u.run("", "status", "--json").stdout
	wantJSON(t, status, "events", "8002", "warnings.#(%*DAMAGE*)", "")
	if gjson.Get(status, "pid").Int() == int64(pid) {
		t.Error("the daemon was not killed")
	}
}
