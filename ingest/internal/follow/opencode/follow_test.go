package opencode_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest/internal/follow/opencode"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

const (
	v1, v2    = "/global/event", "/api/event"
	following = "following opencode"
	shellList = `{"data":[{"id":"sh","command":"make","metadata":{"sessionID":"root"}}]}`
)

func (w *world) shell() string {
	return w.call("root", "c1", "shell", `{"command":"make","background":true}`, `{"shellID":"sh","status":"running"}`)
}

func (w *world) agent() string {
	return w.call("root", "c2", "subagent", `{"description":"Look","background":true}`, `{"sessionID":"kid","status":"running"}`)
}

func (w *world) history(session string, newestFirst ...string) {
	w.answer("/api/session/"+session+"/message", `{"data":[%s]}`, strings.Join(newestFirst, ","))
}

func (w *world) runs() []tasklog.Run {
	list, err := w.Client.Runs(w.t.Context(), tasklog.RunFilter{}, api.ListOptions{})
	if err != nil {
		w.t.Fatal(err)
	}
	return list.Runs
}

func TestServiceRestart(t *testing.T) {
	w := newWorld(t, v2)
	w.config.Grace = 10 * time.Millisecond
	w.follow(following)
	w.history("root", w.agent(), w.shell())
	w.expect("kid running", "m-c1 running")
	w.setDown(true)
	w.expect("kid ended run_closed", "m-c1 ended run_closed")

	w.answer("/api/session/root/inbox", `{"data":[{"id":"n","type":"synthetic","time":{"created":%d},`+
		`"payload":{"metadata":{"source":"shell","jobID":"sh","state":"cancelled"}}}]}`, w.now())
	w.setDown(false)
	w.expect("kid ended dropped", "m-c1 stopped reported")
	if delivered := w.task("sh").NoticeDelivered; delivered == nil || *delivered {
		t.Errorf("the notice in the inbox has delivered = %v", delivered)
	}
	w.event("session.execution.started", "kid", `"resumed":true`)
	w.expect("kid running", "m-c1 stopped reported")
	if task := w.task("kid"); task.Life != 1 || !task.CanStop {
		t.Errorf("the resumed subagent is %+v", task)
	}
}

func TestBriefBreakEndsNothingThatRuns(t *testing.T) {
	w := newWorld(t, v2)
	w.follow(following)
	job := func() string { return w.call("root", "c3", "build", `{}`, `{"jobID":"j","status":"running"}`) }
	w.history("root", job(), w.shell())
	w.answer("/api/shell", shellList)
	w.expect("m-c1 running", "m-c3 running")
	w.setDown(false)
	w.hear(following)
	w.call("root", "c4", "shell", `{"command":"true"}`, `{"exit":0}`)
	w.expect("m-c1 running", "m-c3 running", "m-c4 completed reported")

	// No list has a tool's job, so it is lost with the process.
	w.answer("/api/info", `{"pid":2}`)
	w.setDown(false)
	w.expect("m-c1 running", "m-c3 ended dropped", "m-c4 completed reported")
	if runs := w.runs(); len(runs) != 1 {
		t.Errorf("the runs are %+v", runs)
	}
}

func TestHoleIsLoggedAndFilled(t *testing.T) {
	w := newWorld(t, v2)
	w.follow(following)
	launch := w.shell()
	w.expect("m-c1 running")
	w.answer("/api/session/root/message", `{"data":[{"id":"n","type":"synthetic","time":{"created":%d},`+
		`"metadata":{"source":"shell","jobID":"sh","state":"completed","exit":2}}],"cursor":{"next":"more"}}`, w.now())
	w.answer("/api/session/root/message?more", `{"data":[%s]}`, launch)
	w.seq["root"] += 2
	w.event("session.text.started", "root", `"ordinal":0`)
	w.expect("m-c1 failed reported")
	if runs := w.runs(); runs[0].Gaps != 1 {
		t.Errorf("the run is %+v", runs[0])
	}
}

func TestFirstFollowerFindsWorkInProgress(t *testing.T) {
	w := newWorld(t, v2)
	old := strings.Replace(w.call("root", "c0", "shell", `{"command":"ls"}`, `{"exit":0}`), `"ran":1`, `"ran":`, 1)
	w.history("root", w.call("root", "c2", "subagent", `{"description":"Look"}`, ""), old)
	w.history("kid", w.call("kid", "c3", "shell", `{"command":"rm x"}`, ""))
	w.answer("/api/session/active", `{"data":{"root":{},"kid":{}}}`)
	w.answer("/api/session/kid/permission", `{"data":[{"id":"p","sessionID":"kid","source":{"messageID":"m","id":"c3"}}]}`)
	stop := w.follow(following)
	w.expect("kid waiting", "m-c3 waiting")
	if task := w.task("m-c3"); task.Session != "root" || task.Parent != "kid" {
		t.Errorf("the subagent's shell is %+v", task)
	}
	stop()
	w.answer("/api/session/kid/permission", `{"data":[]}`)
	w.follow(following)
	w.expect("kid running", "m-c3 running")
}

func TestSecondFollowerStandsByAndDoublesNothing(t *testing.T) {
	w := newWorld(t, v2)
	stop := w.follow(following)
	stopSecond := w.follow("takes over")
	w.history("root", w.shell(), w.call("root", "c0", "shell", `{"command":"ls"}`, `{"exit":0}`))
	w.answer("/api/shell", shellList)
	w.expect("m-c0 completed reported", "m-c1 running")
	done := w.task("m-c0")
	stop()
	w.hear(following)
	logtest.Until(t, "the second run", func() bool { return len(w.runs()) == 2 })
	w.expect("m-c0 completed reported", "m-c1 running")
	w.send(`{"id":"evt_x","created":%d,"type":"shell.exited","data":{"id":"sh","status":"exited","exit":0}}`, w.now())
	w.expect("m-c0 completed reported", "m-c1 completed reported")
	stopSecond()
	w.follow(following)()
	if runs := w.runs(); len(runs) != 2 || w.task("m-c0").Run != done.Run || w.task("sh").Life != 1 {
		t.Errorf("something was recorded again: %+v", runs)
	}
}

func TestQuietRunsAreCheckedAndClosed(t *testing.T) {
	w := newWorld(t, v2)
	w.config.Quiet = 20 * time.Millisecond
	w.follow(following)
	w.shell() // of which the server then knows nothing
	w.expect("m-c1 ended dropped")
	logtest.Until(t, "the close", func() bool { return w.runs()[0].Status == tasklog.RunClosed })
	w.event("session.inbox.enqueued", "root", `"inboxID":"n","item":{"type":"synthetic","payload":{"metadata":{"source":"shell","jobID":"sh","state":"completed"}}}`)
	w.expect("m-c1 completed reported")
	if runs := w.runs(); runs[0].Folder != "/p" || len(runs) < 2 {
		t.Errorf("the runs are %+v", runs)
	}
}

func TestFailedCatchUpIsTriedAgain(t *testing.T) {
	w := newWorld(t, v2)
	w.config.Retry = 10 * time.Millisecond
	w.follow(following)()
	launch := w.shell()
	w.answer("/api/session", `{"data":[{"id":"root","time":{"updated":%d}}]}`, w.now())
	w.answer("/api/session/root/message", "503")
	w.follow("will try again")
	w.history("root", launch)
	w.expect("m-c1 ended dropped")
}

func (w *world) order(do func() (tasklog.Task, error), want string) {
	w.t.Helper()
	_, err := do()
	w.locked(func() {
		got := strings.Join(w.changes, ", ")
		if w.changes = nil; err == nil && got != want || err != nil && (got != "" || !errors.Is(err, api.ErrRefused) || !strings.Contains(err.Error(), want)) {
			w.t.Errorf("made the requests %q with the error %v, want %q", got, err, want)
		}
	})
}

func (w *world) stop(name, want string) {
	w.t.Helper()
	w.order(func() (tasklog.Task, error) { return w.Client.Stop(w.t.Context(), name) }, want)
}

func (w *world) background(name, want string) {
	w.t.Helper()
	w.order(func() (tasklog.Task, error) { return w.Client.Background(w.t.Context(), name) }, want)
}

func TestOrders(t *testing.T) {
	w := newWorld(t, v2)
	w.follow(following)
	w.shell()
	w.agent()
	w.call("root", "c3", "build", `{}`, `{"jobID":"j","status":"running"}`)
	w.call("root", "c4", "shell", `{"command":"make"}`, "")
	w.call("kid", "c5", "shell", `{"command":"make"}`, "")
	w.expect("kid running", "m-c1 running", "m-c3 running", "m-c4 running", "m-c5 running")
	w.stop("sh", "DELETE /api/shell/sh")
	w.stop("kid", "POST /api/session/kid/interrupt")
	w.stop("m-c3", "no request that cancels")
	w.stop("m-c4", "POST /api/session/root/interrupt")
	w.stop("m-c5", "would stop task kid too")
	w.background("m-c5", "POST /api/session/kid/background")
	w.expect("kid running", "m-c1 running", "m-c3 running", "m-c4 running", "m-c5 running")
	w.setDown(true)
	w.hear("lost")
	w.stop("sh", "is away")
}

func TestVersion1(t *testing.T) {
	w := newWorld(t, v1)
	w.follow(following)
	part := func(call, tool, state string) string {
		part := fmt.Sprintf(`{"type":"tool","messageID":"m","callID":%q,"tool":%q,"state":{"time":{"start":%d},%s}}`, call, tool, w.now(), state)
		w.send(`{"payload":{"id":"evt_%d","type":"message.part.updated","properties":{"sessionID":"root","time":%[1]d,"part":%s}}}`, w.now(), part)
		return part
	}
	parts := part("c1", "task", `"status":"completed","metadata":{"sessionId":"kid","background":true}`) + "," + part("c2", "bash", `"status":"running"`)
	w.expect("kid running", "m-c2 running")
	w.stop("m-c2", "would stop task kid too")
	w.background("m-c2", "only subagents")
	w.stop("kid", "POST /session/kid/abort")

	w.answer("/session/root/message", `[{"info":{"time":{"created":%d}},"parts":[%s]}]`, w.now(), parts)
	w.answer("/session/kid", `{"id":"kid","parentID":"root","directory":"/p"}`)
	w.answer("/session/kid/message", `[{"info":{"time":{"created":%d},"error":{"name":"MessageAbortedError"}}}]`, w.now())
	w.setDown(false)
	w.expect("kid stopped reported", "m-c2 ended dropped")
}

func TestFindingTheServer(t *testing.T) {
	w := newWorld(t, v2)
	address := w.config.Target.URL
	w.config.Target = opencode.Target{ServiceFile: filepath.Join(t.TempDir(), "service.json")}
	stop := w.follow("service is not running")
	write := func(url string) {
		if err := os.WriteFile(w.config.Target.ServiceFile, fmt.Appendf(nil, `{"url":%q,"password":%q}`, url, password), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(address.String())
	w.hear(following)
	stop()

	// The service's password serves for its own URL, and no other.
	w.config.Target.URL = address
	w.follow(following)()
	write(address.String() + "/other")
	if err := opencode.Follow(t.Context(), w.config); err == nil || !strings.Contains(err.Error(), "OPENCODE_SERVER_PASSWORD") {
		t.Errorf("without the password: %v", err)
	}
	w.config.Target.Password, w.config.Target.URL = password, address.JoinPath("nothing")
	if err := opencode.Follow(t.Context(), w.config); err == nil || !strings.Contains(err.Error(), "no event stream") {
		t.Errorf("at another kind of server: %v", err)
	}
}

func TestParseTarget(t *testing.T) {
	for _, address := range []string{"host:1", "http://host:1/", "http://host:1/api/event?types=x", "http://host:1/global/event"} {
		if target, err := opencode.ParseTarget(address); err != nil || target.URL.String() != "http://host:1" {
			t.Errorf("%s is %v, %v", address, target.URL, err)
		}
	}
	for _, address := range []string{"nats://u:secret@host", "http://", "http://u:secret@host:x"} {
		if _, err := opencode.ParseTarget(address); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v", address, err)
		}
	}
}
