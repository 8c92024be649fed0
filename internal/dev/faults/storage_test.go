package faults

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	private "github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
)

const (
	// faultsPerHome is how many faults one store takes, one after another, before the next is begun.
	faultsPerHome = 14
	shellsPerRun  = 10
	// commandTimeout only ends commands that hang.
	commandTimeout = 2 * time.Minute
)

// TestStorageHarness damages the files of a private daemon, restores them, and fills its disk. After each
// fault it checks what that may cost, mends it as the manual says, and checks that recording goes on.
func TestStorageHarness(t *testing.T) {
	t.Parallel()
	random, began := rand.New(rand.NewPCG(*seed, 0)), time.Now()
	caused, lostTasks := map[string]int{}, 0
	var names []string
	passed := 0
	for n := 0; n < *faultCount && !t.Failed(); {
		t.Run(fmt.Sprint("from fault ", n), func(t *testing.T) {
			l := newLaptop(t, random)
			kinds := l.faults()
			maps.DeleteFunc(kinds, func(name string, _ func()) bool { return !strings.Contains(name, *onlyKinds) })
			if len(kinds) == 0 {
				n = *faultCount
				t.Skipf("no kind of fault has %q in its name", *onlyKinds)
			}
			for last := min(n+faultsPerHome, *faultCount); n < last; n++ {
				if len(names) == 0 {
					names = slices.Sorted(maps.Keys(kinds))
					random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
				}
				l.recordMore()
				l.fault = names[0]
				kinds[names[0]]()
				l.checkWhole()
				caused[names[0]]++
				passed++
				names = names[1:]
			}
			lostTasks += l.lostTasks
		})
	}
	for _, kind := range slices.Sorted(maps.Keys(caused)) {
		t.Logf("%4d %s", caused[kind], kind)
	}
	t.Logf("%4d faults in %s with seed %d: %d tasks were lost or cut short, all reported and brought back",
		passed, time.Since(began).Round(time.Second), *seed, lostTasks)
}

// laptop is a user with a private daemon, and the saved output of all that the log should hold.
type laptop struct {
	*user
	random *rand.Rand
	// inputs is the folder of the saved output, and tasks counts the tasks in it.
	inputs      string
	runs, tasks int
	// fault describes the latest fault.
	fault     string
	lostTasks int
}

func newLaptop(t *testing.T, random *rand.Rand) *laptop {
	l := &laptop{user: newUser(t), random: random, inputs: t.TempDir()}
	t.Cleanup(func() { _, _ = private.Home(l.home).Stop(context.Background()) })
	// The store gets two blocks.
	for range 3 {
		l.record(300_000)
	}
	return l
}

func (l *laptop) faults() map[string]func() {
	kinds := map[string]func(){
		"last block left empty": l.emptyLastBlock,
		"backup restored":       l.restore,
		"spool overflowed":      l.overflow,
		"wipe killed":           l.killWipe,
		"writes failed":         l.failWrites,
	}
	for _, how := range harms {
		kinds["block of the log "+how] = func() { l.damageLog(how) }
		kinds["other file "+how] = func() { l.damageOther(how) }
	}
	return kinds
}

func (l *laptop) require(holds bool, format string, args ...any) {
	l.t.Helper()
	if !holds {
		log, _ := os.ReadFile(filepath.Join(l.home, "daemon.log"))
		l.t.Fatalf("after %s: %s\n%s", l.fault, fmt.Sprintf(format, args...), log[max(len(log)-3000, 0):])
	}
}

// exits runs a command that must end in time, with one of the codes.
func (l *laptop) exits(codes []int, args ...string) result {
	l.t.Helper()
	ended := make(chan result, 1)
	go func() { ended <- l.try("", args...) }()
	select {
	case r := <-ended:
		l.require(slices.Contains(codes, r.code), "%s exited with %d: %s", args, r.code, r.stderr)
		return r
	case <-time.After(commandTimeout):
		l.require(false, "%s did not end", args)
		return result{}
	}
}

func (l *laptop) ok(args ...string) string {
	l.t.Helper()
	return l.exits([]int{0}, args...).stdout
}

// save writes the output of a new session among the inputs, and returns its path.
func (l *laptop) save(tasks int, frames func(session string) string) string {
	l.runs++
	l.tasks += tasks
	path := filepath.Join(l.inputs, fmt.Sprint(l.runs, ".jsonl"))
	must(0, os.WriteFile(path, []byte(frames(fmt.Sprint("session-", l.runs))), 0o600))
	return path
}

func (l *laptop) record(size int) {
	l.ok("ingest", l.save(shellsPerRun, func(session string) string { return shells(session, shellsPerRun, size) }))
}

// recordMore also takes the notices, so that the next one is that of the next ending.
func (l *laptop) recordMore() {
	l.record([]int{1, 1000, 50_000}[l.random.IntN(3)])
	l.ok("notices", "--name", "me")
}

func (l *laptop) status() gjson.Result { return gjson.Parse(l.ok("status", "--json")) }

func (l *laptop) pid() int { return int(l.status().Get("pid").Int()) }

// settledStatus returns the status once the views are those of the log as it is.
func (l *laptop) settledStatus() (status gjson.Result) {
	eventually(l.t, "the views have settled after "+l.fault, func() bool {
		status = l.status()
		rebuild := status.Get("projector.rebuild")
		return status.Get("lag").Int() == 0 && status.Get("views_bytes").Int() > 0 && (!rebuild.Exists() || rebuild.Get("done").Bool())
	})
	return status
}

func (l *laptop) kill() {
	must(0, syscall.Kill(l.pid(), syscall.SIGKILL))
	eventually(l.t, "the daemon is dead", private.Home(l.home).Crashed)
}

func (l *laptop) stop() {
	if l.random.IntN(2) == 0 {
		l.kill()
	} else {
		l.ok("down")
	}
}

// endpoint returns the address of the daemon, which has none while it restarts its server.
func (l *laptop) endpoint() (endpoint *private.Endpoint) {
	// Ensure would replace a daemon whose binary is older than this test's with the test itself.
	eventually(l.t, "the daemon can be found after "+l.fault, func() bool {
		endpoint = must(private.Home(l.home).Find())
		return endpoint != nil
	})
	return endpoint
}

// get returns the status code and the body of a page of the daemon's HTTP API.
func (l *laptop) get(endpoint *private.Endpoint, path string) (int, string) {
	request := must(http.NewRequestWithContext(l.t.Context(), http.MethodGet, endpoint.HTTP()+path, nil))
	request.Header.Set("Authorization", "Bearer "+endpoint.Token)
	response, err := http.DefaultClient.Do(request)
	l.require(err == nil, "GET %s: %v", path, err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// checkWhole checks that every task is there, and that nothing warns of damage.
func (l *laptop) checkWhole() {
	l.t.Helper()
	status := l.settledStatus()
	l.require(int(status.Get("tasks.completed").Int()) == l.tasks, "there should be %d completed tasks: %s", l.tasks, status)
	l.require(!status.Get("damage").Exists() && !status.Get("unwritable").Exists(), "status says %s", status)
	runs := l.ok("runs", "--json", "--limit", "0")
	l.require(!strings.Contains(runs, `"gaps"`) && len(gjson.Get(runs, `#(status!="closed")#`).Array()) == 0, "some runs are not whole: %s", runs)
	l.ok("verify")
	l.ok("rebuild", "--verify")
}

// checkNotice records a new ending, which the name "me" must be told of.
func (l *laptop) checkNotice() {
	l.t.Helper()
	title := fmt.Sprint("news-", l.runs)
	l.ok("ingest", l.save(1, func(session string) string {
		return agenttest.Frames(session, "started b0 is_backgrounded=true description="+title+"\nnotification b0 status=completed")
	}))
	told := l.ok("notices", "--name", "me")
	l.require(strings.Count(told, title) == 1, "the notices of %s are %.2000q", title, told)
}

func (l *laptop) damageOther(how string) {
	l.stop()
	l.fault = harm(l.random, how, pickFile(l.random, l.home, func(path string) bool { return !isLogBlock(path) }))
	if strings.Contains(l.fault, "TASKLOG_CONTROL") {
		l.ok("notices", "--name", "me") // its position may be lost, and it then starts anew
	}
	l.checkNotice()
}

func (l *laptop) damageLog(how string) {
	l.stop()
	path := pickFile(l.random, l.home, isLogBlock)
	// A block holds a task's start, its end or both. A flipped bit costs only one of those.
	mostLost := strings.Count(string(must(os.ReadFile(path))), `"subtype":"task_`)
	if how == flipped {
		mostLost = 1
	}
	l.fault = harm(l.random, how, path)
	l.mendLog(mostLost)
}

// emptyLastBlock leaves what a crash does just as the log begins a new block.
func (l *laptop) emptyLastBlock() {
	l.kill()
	last := 0
	pickFile(l.random, l.home, func(path string) bool {
		var number int
		if _, err := fmt.Sscanf(filepath.Base(path), "%d.blk", &number); err == nil && isLogBlock(path) {
			last = max(last, number)
		}
		return false
	})
	must(0, os.WriteFile(filepath.Join(l.home, "store/jetstream/$G/streams/TASKLOG/msgs", fmt.Sprint(last+1, ".blk")), nil, 0o600))
	l.checkNotice()
	l.stop()
}

// mendLog checks that a loss is reported until it is repaired, and that the inputs bring it all back.
func (l *laptop) mendLog(mostLost int) {
	verdict := l.exits([]int{0, exitDiffers}, "verify")
	l.checkNotice()
	status := l.settledStatus()
	lost := l.tasks - int(status.Get("tasks.completed").Int())
	l.lostTasks += lost
	l.require(lost <= mostLost, "%d tasks are lost, and the block had frames of %d", lost, mostLost)
	l.require(lost == 0 || verdict.code == exitDiffers, "%d tasks are lost, and verify passed", lost)
	if verdict.code == exitDiffers {
		l.stop()
		l.exits([]int{exitDiffers}, "rebuild")
		l.exits([]int{exitDiffers}, "verify")
		_, metrics := l.get(l.endpoint(), "/metrics")
		l.require(strings.Contains(metrics, "\ntasklog_log_damaged 1\n") && strings.Contains(l.ok("status"), "DAMAGE"), "nothing warns of the damage")
	}
	report := gjson.Parse(l.ok("repair", "--json"))
	l.require(lost == 0 || report.Get("losses.#(filled==false)").Exists(), "%d tasks are lost, and the repair says %s", lost, report)
	l.ok("verify")
	l.ok("ingest", l.inputs)
}

func (l *laptop) restore() {
	store, backup := filepath.Join(l.home, "store"), filepath.Join(l.t.TempDir(), "store")
	l.ok("down")
	must(0, os.CopyFS(backup, os.DirFS(store)))
	l.ok("ingest", l.file("undone.jsonl", shells(fmt.Sprint("undone-", l.runs), shellsPerRun, 1)))
	cursor := gjson.Get(l.ok("ls", "--json", "--with-cursor", "--limit", "1"), "cursor").Str
	l.ok("notices", "--name", "me")
	l.ok("down")
	// The position of the notices is not put back, as when only the log of a cluster is restored.
	const control = "jetstream/$G/streams/TASKLOG_CONTROL"
	must(0, os.RemoveAll(filepath.Join(backup, control)))
	must(0, os.Rename(filepath.Join(store, control), filepath.Join(backup, control)))
	must(0, os.RemoveAll(store))
	must(0, os.Rename(backup, store))

	l.checkNotice()
	for range 3 {
		l.record(1)
	}
	watch := l.command("watch", "--cursor", cursor)
	changes := bufio.NewReader(must(watch.StdoutPipe()))
	must(0, watch.Start())
	first, _ := changes.ReadString('\n')
	_ = watch.Process.Kill()
	_ = watch.Wait() // it was killed
	l.require(gjson.Get(first, "type").Str == "reset", "a cursor from after the backup gave %.200s", first)
}

func (l *laptop) overflow() {
	var frames string
	path := l.save(100, func(session string) string {
		frames = shells(session, 100, 1)
		return frames
	})
	pid := l.pid()
	must(0, syscall.Kill(pid, syscall.SIGSTOP))
	r := l.with("TASKLOG_SPOOL_LIMIT=16KiB").try(frames, "run", "--", "cat")
	must(0, syscall.Kill(pid, syscall.SIGCONT))
	l.require(r.code == 0 && strings.Contains(r.stderr, "given up"), "run exited with %d: %s", r.code, r.stderr)
	report := l.ok("ingest", "--json", path)
	stored, known := gjson.Get(report, "stored").Int(), gjson.Get(report, "known").Int()
	l.require(stored > 100 && known > 0 && stored+known == 200, "the saved output gave %s", report)
}

// killWipe kills a wipe and its daemon at some point. The same command must then finish the work.
func (l *laptop) killWipe() {
	secret := fmt.Sprint("opensesame", l.runs)
	l.ok("ingest", "--label", "leak=yes", l.file("leak.jsonl", agenttest.Frames(fmt.Sprint("leak-", l.runs), "started b1\nnotification b1 status=failed summary="+secret)))
	must(0, os.Remove(filepath.Join(l.home, "leak.jsonl")))
	l.ok("exec", "--label", "leak=yes", "--", "echo", secret)
	eventually(l.t, "the command's run has closed", func() bool { return !strings.Contains(l.ok("runs", "--label", "leak=yes", "--json"), `"open"`) })
	manifest := filepath.Join(l.t.TempDir(), "heads.tasklog")
	l.ok("export", "--all", "--manifest", "-o", manifest)

	pid := l.pid()
	prune := []string{"prune", "--label", "leak=yes", "--wipe", "--yes"}
	wipe := l.command(prune...)
	must(0, wipe.Start())
	time.Sleep(time.Duration(l.random.IntN(300)) * time.Millisecond) // when to kill is the fault's own choice
	_ = wipe.Process.Kill()                                          // it may have ended
	_ = wipe.Wait()
	must(0, syscall.Kill(pid, syscall.SIGKILL))
	eventually(l.t, "the daemon is dead", func() bool { return syscall.Kill(pid, 0) != nil || !must(private.Home(l.home).Running()) })

	l.ok(prune...)
	l.stop()
	l.require(filesWith(l.home, secret) == nil, "the text is still in %v", filesWith(l.home, secret))
	l.ok("verify", "--manifest", manifest)
}

// failWrites stands in for a full disk, which takes root to make: the daemon's files cannot grow for a while.
func (l *laptop) failWrites() {
	pid, endpoint := l.pid(), l.endpoint()
	allow, err := forbidWrites(pid)
	if err != nil {
		l.t.Log(err)
		return
	}
	var frames string
	l.save(shellsPerRun, func(session string) string {
		frames = shells(session, shellsPerRun, 1)
		return frames
	})
	defer allow()
	w := l.wrap("cat")
	w.emit(l.t, frames)
	eventually(l.t, "/healthz fails", func() bool {
		code, _ := l.get(endpoint, "/healthz")
		return code == http.StatusServiceUnavailable
	})
	w.says(l.t, "frames are waiting")
	allow()
	w.says(l.t, "the log is back")
	w.stdin.Close()
	l.require(w.Wait() == nil, "run said %s", w.stderr.String())
}
