package faults

import (
	"bufio"
	"fmt"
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

	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
)

// faultsPerHome is how many faults one store takes, one after another, before the next is begun.
const faultsPerHome = 14

// TestStorageHarness damages the files of a private daemon, restores them, and makes its writes fail. After
// each fault it checks that no more was lost than is allowed, repairs that as the manual says, and checks
// that recording goes on.
func TestStorageHarness(t *testing.T) {
	t.Parallel()
	began := time.Now()
	random := rand.New(rand.NewPCG(*seed, 0))
	caused := map[string]int{}
	lostTasks := 0
	// pending holds the kinds that have not had their turn in this round.
	var pending []string
	passed := 0
	for n := 0; n < *faultCount && !t.Failed(); {
		t.Run(fmt.Sprint("from fault ", n), func(t *testing.T) {
			u := newDaemonUser(t, random)
			kinds := u.faults()
			maps.DeleteFunc(kinds, func(name string, _ func()) bool { return !strings.Contains(name, *onlyKinds) })
			if len(kinds) == 0 {
				n = *faultCount
				t.Skipf("no kind of fault has %q in its name", *onlyKinds)
			}
			for last := min(n+faultsPerHome, *faultCount); n < last; n++ {
				if len(pending) == 0 {
					pending = slices.Sorted(maps.Keys(kinds))
					random.Shuffle(len(pending), func(i, j int) { pending[i], pending[j] = pending[j], pending[i] })
				}
				kind := pending[0]
				u.recordMore()
				u.fault = kind
				kinds[kind]()
				u.checkIntact()
				caused[kind]++
				passed++
				pending = pending[1:]
			}
			lostTasks += u.lostTasks
		})
	}
	for _, kind := range slices.Sorted(maps.Keys(caused)) {
		t.Logf("%4d %s", caused[kind], kind)
	}
	t.Logf("%4d faults in %s with seed %d: %d tasks were lost or cut short, all reported and brought back",
		passed, time.Since(began).Round(time.Second), *seed, lostTasks)
}

// faults returns the kinds of fault by name. Each function causes its fault, and recovers from it.
func (u *daemonUser) faults() map[string]func() {
	kinds := map[string]func(){
		"last block left empty": u.emptyLastBlock,
		"backup restored":       u.restore,
		"spool overflowed":      u.overflow,
		"wipe killed":           u.killWipe,
		"writes failed":         u.failWrites,
	}
	for _, how := range damageKinds {
		kinds["block of the log "+how] = func() { u.damageLog(how) }
		kinds["other file "+how] = func() { u.damageOther(how) }
	}
	return kinds
}

// damageOther damages a file that is not a block of the log. That must cost no task.
func (u *daemonUser) damageOther(how string) {
	u.stop()
	path := pickFile(u.random, u.home, func(path string) bool { return !isLogBlock(path) })
	u.fault = damageFile(u.random, how, path)
	if strings.Contains(u.fault, "TASKLOG_CONTROL") {
		u.mustRun("notices", "--name", "me") // The name's position may be lost, and this sets a new one.
	}
	u.checkNotice()
}

// damageLog damages a block of the log. That may cost only tasks that have a frame in the block.
func (u *daemonUser) damageLog(how string) {
	u.stop()
	path := pickFile(u.random, u.home, isLogBlock)
	// A block holds a task's start, its end or both. A flipped bit costs only one of those.
	maxLost := strings.Count(string(must(os.ReadFile(path))), `"subtype":"task_`)
	if how == flipped {
		maxLost = 1
	}
	u.fault = damageFile(u.random, how, path)
	u.repairLog(maxLost)
}

// emptyLastBlock leaves the files as a crash does just when the log begins a new block.
func (u *daemonUser) emptyLastBlock() {
	u.kill()
	last := 0
	// pickFile serves only to visit the files here.
	pickFile(u.random, u.home, func(path string) bool {
		var number int
		if _, err := fmt.Sscanf(filepath.Base(path), "%d.blk", &number); err == nil && isLogBlock(path) {
			last = max(last, number)
		}
		return false
	})
	check(os.WriteFile(filepath.Join(u.home, "store/jetstream/$G/streams/TASKLOG/msgs", fmt.Sprint(last+1, ".blk")), nil, 0o600))
	u.checkNotice()
	u.stop()
}

// repairLog checks that a loss is reported until it is repaired, and that the inputs bring it all back.
func (u *daemonUser) repairLog(maxLost int) {
	verified := u.runExpecting([]int{0, exitDiffers}, "verify")
	u.checkNotice()
	status := u.settledStatus()
	lost := u.tasks - int(status.Get("tasks.completed").Int())
	u.lostTasks += lost
	u.require(lost <= maxLost, "%d tasks are lost, and the block had frames of %d", lost, maxLost)
	u.require(lost == 0 || verified.code == exitDiffers, "%d tasks are lost, and verify passed", lost)
	if verified.code == exitDiffers {
		u.stop()
		u.runExpecting([]int{exitDiffers}, "rebuild")
		u.runExpecting([]int{exitDiffers}, "verify")
		_, metrics := u.get(u.endpoint(), "/metrics")
		u.require(strings.Contains(metrics, "\ntasklog_log_damaged 1\n") && strings.Contains(u.mustRun("status"), "DAMAGE"), "nothing warns of the damage")
	}
	report := gjson.Parse(u.mustRun("repair", "--json"))
	u.require(lost == 0 || report.Get("losses.#(filled==false)").Exists(), "%d tasks are lost, and the repair says %s", lost, report)
	u.mustRun("verify")
	u.mustRun("ingest", u.inputs)
}

// restore puts back an earlier copy of the store, so that NATS issues some sequences again. Neither notices
// nor cursors may mistake the new messages for the ones that they knew.
func (u *daemonUser) restore() {
	store := filepath.Join(u.home, "store")
	backup := filepath.Join(u.t.TempDir(), "store")
	u.mustRun("down")
	check(os.CopyFS(backup, os.DirFS(store)))
	u.mustRun("ingest", u.writeFile("undone.jsonl", shells(fmt.Sprint("undone-", u.runs), shellsPerRun, 1)))
	cursor := gjson.Get(u.mustRun("ls", "--json", "--with-cursor", "--limit", "1"), "cursor").Str
	u.mustRun("notices", "--name", "me")
	u.mustRun("down")
	// The position of the notices is not put back, as when only the log of a cluster is restored.
	const control = "jetstream/$G/streams/TASKLOG_CONTROL"
	check(os.RemoveAll(filepath.Join(backup, control)))
	check(os.Rename(filepath.Join(store, control), filepath.Join(backup, control)))
	check(os.RemoveAll(store))
	check(os.Rename(backup, store))

	u.checkNotice()
	for range 3 {
		u.record(1)
	}
	watch := u.command("watch", "--cursor", cursor)
	changes := bufio.NewReader(must(watch.StdoutPipe()))
	check(watch.Start())
	first, _ := changes.ReadString('\n')
	_ = watch.Process.Kill()
	_ = watch.Wait() // The error only says that it was killed.
	u.require(gjson.Get(first, "type").Str == "reset", "a cursor from after the backup gave %.200s", first)
}

// overflow pauses the daemon until a recorder's spool has overflowed. Importing the saved output must then
// store exactly the frames that were dropped.
func (u *daemonUser) overflow() {
	var frames string
	path := u.save(100, func(session string) string {
		frames = shells(session, 100, 1)
		return frames
	})
	pid := u.pid()
	check(syscall.Kill(pid, syscall.SIGSTOP))
	r := u.with("TASKLOG_SPOOL_LIMIT=16KiB").try(frames, "run", "--", "cat")
	check(syscall.Kill(pid, syscall.SIGCONT))
	u.require(r.code == 0 && strings.Contains(r.stderr, "given up"), "run exited with %d: %s", r.code, r.stderr)
	report := u.mustRun("ingest", "--json", path)
	stored, known := gjson.Get(report, "stored").Int(), gjson.Get(report, "known").Int()
	u.require(stored > 100 && known > 0 && stored+known == 200, "the saved output gave %s", report)
}

// killWipe kills a wipe and its daemon at some point. The same command must then finish the work.
func (u *daemonUser) killWipe() {
	secret := fmt.Sprint("opensesame", u.runs)
	frames := agenttest.Frames(fmt.Sprint("leak-", u.runs), "started b1\nnotification b1 status=failed summary="+secret)
	u.mustRun("ingest", "--label", "leak=yes", u.writeFile("leak.jsonl", frames))
	check(os.Remove(filepath.Join(u.home, "leak.jsonl")))
	u.mustRun("exec", "--label", "leak=yes", "--", "echo", secret)
	eventually(u.t, "the command's run has closed", func() bool { return !strings.Contains(u.mustRun("runs", "--label", "leak=yes", "--json"), `"open"`) })
	manifest := filepath.Join(u.t.TempDir(), "heads.tasklog")
	u.mustRun("export", "--all", "--manifest", "-o", manifest)

	pid := u.pid()
	prune := []string{"prune", "--label", "leak=yes", "--wipe", "--yes"}
	wipe := u.command(prune...)
	check(wipe.Start())
	time.Sleep(time.Duration(u.random.IntN(300)) * time.Millisecond) // The moment of the kill is random.
	_ = wipe.Process.Kill()                                          // The wipe may have ended already.
	_ = wipe.Wait()
	check(syscall.Kill(pid, syscall.SIGKILL))
	eventually(u.t, "the daemon is dead", func() bool { return syscall.Kill(pid, 0) != nil || !must(daemon.Home(u.home).Running()) })

	u.mustRun(prune...)
	u.stop()
	u.require(filesWith(u.home, secret) == nil, "the text is still in %v", filesWith(u.home, secret))
	u.mustRun("verify", "--manifest", manifest)
}

// failWrites stands in for a full disk, which takes root to make: the daemon's files cannot grow for a while.
func (u *daemonUser) failWrites() {
	pid := u.pid()
	endpoint := u.endpoint()
	allow, err := forbidWrites(pid)
	if err != nil {
		u.t.Log(err)
		return
	}
	var frames string
	u.save(shellsPerRun, func(session string) string {
		frames = shells(session, shellsPerRun, 1)
		return frames
	})
	defer allow()
	w := u.wrap("cat")
	w.emit(u.t, frames)
	eventually(u.t, "/healthz fails", func() bool {
		code, _ := u.get(endpoint, "/healthz")
		return code == http.StatusServiceUnavailable
	})
	w.awaitStderr(u.t, "frames are waiting")
	allow()
	w.awaitStderr(u.t, "the log is back")
	w.stdin.Close()
	u.require(w.Wait() == nil, "run said %s", w.stderr.String())
}
