package faults

import (
	"context"
	"fmt"
	"io"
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

const (
	shellsPerRun = 10
	// commandTimeout is reached only by a command that hangs.
	commandTimeout = 2 * time.Minute
)

// daemonUser is a user with a private daemon, who saves the agents' output of all that the log should hold.
type daemonUser struct {
	*user
	random *rand.Rand
	// inputs is the folder of the saved output. runs and tasks count what is in it.
	inputs      string
	runs, tasks int
	// fault describes the latest fault.
	fault string
	// lostTasks counts the tasks that damage has cost until their inputs were imported again.
	lostTasks int
}

func newDaemonUser(t *testing.T, random *rand.Rand) *daemonUser {
	u := &daemonUser{user: newUser(t), random: random, inputs: t.TempDir()}
	t.Cleanup(func() { _, _ = daemon.Home(u.home).Stop(context.Background()) })
	// This is enough to give the log two blocks.
	for range 3 {
		u.record(300_000)
	}
	return u
}

// require ends the test unless a condition holds, and then shows the end of the daemon's log.
func (u *daemonUser) require(holds bool, format string, args ...any) {
	u.t.Helper()
	if !holds {
		log, _ := os.ReadFile(filepath.Join(u.home, "daemon.log"))
		u.t.Fatalf("after %s: %s\n%s", u.fault, fmt.Sprintf(format, args...), log[max(len(log)-3000, 0):])
	}
}

// runExpecting runs a command that must end in time, with one of the codes.
func (u *daemonUser) runExpecting(codes []int, args ...string) result {
	u.t.Helper()
	ended := make(chan result, 1)
	go func() { ended <- u.try("", args...) }()
	select {
	case r := <-ended:
		u.require(slices.Contains(codes, r.code), "%s exited with %d: %s", args, r.code, r.stderr)
		return r
	case <-time.After(commandTimeout):
		u.require(false, "%s did not end", args)
		return result{}
	}
}

// mustRun runs a command that must succeed, and returns its standard output.
func (u *daemonUser) mustRun(args ...string) string {
	u.t.Helper()
	return u.runExpecting([]int{0}, args...).stdout
}

// save writes the output of a new session among the inputs, and returns its path.
func (u *daemonUser) save(tasks int, frames func(session string) string) string {
	u.runs++
	u.tasks += tasks
	path := filepath.Join(u.inputs, fmt.Sprint(u.runs, ".jsonl"))
	check(os.WriteFile(path, []byte(frames(fmt.Sprint("session-", u.runs))), 0o600))
	return path
}

// record saves and imports a session of shells whose summaries have the given size.
func (u *daemonUser) record(size int) {
	u.mustRun("ingest", u.save(shellsPerRun, func(session string) string { return shells(session, shellsPerRun, size) }))
}

// recordMore records a session of a random size. It also takes the notices, so that the next notice is
// that of the next ending.
func (u *daemonUser) recordMore() {
	u.record(pick(u.random, 1, 1000, 50_000))
	u.mustRun("notices", "--name", "me")
}

func (u *daemonUser) status() gjson.Result { return gjson.Parse(u.mustRun("status", "--json")) }

func (u *daemonUser) pid() int { return int(u.status().Get("pid").Int()) }

// settledStatus returns the status once the views are those of the log as it is.
func (u *daemonUser) settledStatus() (status gjson.Result) {
	eventually(u.t, "the views have settled after "+u.fault, func() bool {
		status = u.status()
		rebuild := status.Get("projector.rebuild")
		rebuilding := rebuild.Exists() && !rebuild.Get("done").Bool()
		hasViews := status.Get("views_bytes").Int() > 0
		return status.Get("lag").Int() == 0 && hasViews && !rebuilding
	})
	return status
}

func (u *daemonUser) kill() {
	check(syscall.Kill(u.pid(), syscall.SIGKILL))
	eventually(u.t, "the daemon is dead", daemon.Home(u.home).Crashed)
}

// stop ends the daemon, at random by a kill or cleanly.
func (u *daemonUser) stop() {
	if u.random.IntN(2) == 0 {
		u.kill()
	} else {
		u.mustRun("down")
	}
}

// endpoint returns the address of the daemon, which has none while it restarts its server.
func (u *daemonUser) endpoint() (endpoint *daemon.Endpoint) {
	// Ensure would replace a daemon whose binary is older than this test's with the test itself.
	eventually(u.t, "the daemon can be found after "+u.fault, func() bool {
		endpoint = must(daemon.Home(u.home).Find())
		return endpoint != nil
	})
	return endpoint
}

// get returns the status code and the body of a page of the daemon's HTTP API.
func (u *daemonUser) get(endpoint *daemon.Endpoint, path string) (int, string) {
	request := must(http.NewRequestWithContext(u.t.Context(), http.MethodGet, endpoint.HTTP()+path, nil))
	request.Header.Set("Authorization", "Bearer "+endpoint.Token)
	response, err := http.DefaultClient.Do(request)
	u.require(err == nil, "GET %s: %v", path, err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// checkIntact checks that every task is there, and that nothing warns of damage.
func (u *daemonUser) checkIntact() {
	u.t.Helper()
	status := u.settledStatus()
	u.require(int(status.Get("tasks.completed").Int()) == u.tasks, "there should be %d completed tasks: %s", u.tasks, status)
	u.require(!status.Get("damage").Exists() && !status.Get("unwritable").Exists(), "status says %s", status)
	runs := u.mustRun("runs", "--json", "--limit", "0")
	allClosed := len(gjson.Get(runs, `#(status!="closed")#`).Array()) == 0
	u.require(allClosed && !strings.Contains(runs, `"gaps"`), "some runs are not whole: %s", runs)
	u.mustRun("verify")
	u.mustRun("rebuild", "--verify")
}

// checkNotice records a new ending, and checks that the name "me" gets its notice exactly once.
func (u *daemonUser) checkNotice() {
	u.t.Helper()
	title := fmt.Sprint("news-", u.runs)
	u.mustRun("ingest", u.save(1, func(session string) string {
		return agenttest.Frames(session, "started b0 is_backgrounded=true description="+title+"\nnotification b0 status=completed")
	}))
	notices := u.mustRun("notices", "--name", "me")
	u.require(strings.Count(notices, title) == 1, "the notices of %s are %.2000q", title, notices)
}
