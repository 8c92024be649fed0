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

func (f *fixture) shell() string {
	return f.call("root", "c1", "shell", `{"command":"make","background":true}`, `{"shellID":"sh","status":"running"}`)
}

func (f *fixture) agent() string {
	return f.call("root", "c2", "subagent", `{"description":"Look","background":true}`, `{"sessionID":"kid","status":"running"}`)
}

func (f *fixture) history(session string, newestFirst ...string) {
	f.answer("/api/session/"+session+"/message", `{"data":[%s]}`, strings.Join(newestFirst, ","))
}

func (f *fixture) runs() []tasklog.Run {
	list, err := f.Client.Runs(f.t.Context(), tasklog.RunFilter{}, api.ListOptions{})
	if err != nil {
		f.t.Fatal(err)
	}
	return list.Runs
}

func TestServiceRestart(t *testing.T) {
	f := newFixture(t, v2)
	f.config.GracePeriod = 10 * time.Millisecond
	f.follow(following)
	f.history("root", f.agent(), f.shell())
	f.expect("kid running", "m-c1 running")
	f.goDown()
	f.expect("kid ended run_closed", "m-c1 ended run_closed")

	f.answer("/api/session/root/inbox", `{"data":[{"id":"n","type":"synthetic","time":{"created":%d},`+
		`"payload":{"metadata":{"source":"shell","jobID":"sh","state":"cancelled"}}}]}`, f.now())
	f.comeUp()
	f.expect("kid ended dropped", "m-c1 stopped reported")
	if delivered := f.task("sh").NoticeDelivered; delivered == nil || *delivered {
		t.Errorf("the notice in the inbox has delivered = %v", delivered)
	}
	f.event("session.execution.started", "kid", `"resumed":true`)
	f.expect("kid running", "m-c1 stopped reported")
	if task := f.task("kid"); task.Life != 1 || !task.CanStop {
		t.Errorf("the resumed subagent is %+v", task)
	}
}

func TestBriefBreakEndsNothingThatRuns(t *testing.T) {
	f := newFixture(t, v2)
	f.follow(following)
	job := func() string { return f.call("root", "c3", "build", `{}`, `{"jobID":"j","status":"running"}`) }
	f.history("root", job(), f.shell())
	f.answer("/api/shell", shellList)
	f.expect("m-c1 running", "m-c3 running")
	f.dropStreams()
	f.awaitMessage(following)
	f.call("root", "c4", "shell", `{"command":"true"}`, `{"exit":0}`)
	f.expect("m-c1 running", "m-c3 running", "m-c4 completed reported")

	// The server does not list a tool's job, so the job counts as lost when the server's process changes.
	f.answer("/api/info", `{"pid":2}`)
	f.dropStreams()
	f.expect("m-c1 running", "m-c3 ended dropped", "m-c4 completed reported")
	if runs := f.runs(); len(runs) != 1 {
		t.Errorf("the runs are %+v", runs)
	}
}

func TestASequenceGapIsLoggedAndFilled(t *testing.T) {
	f := newFixture(t, v2)
	f.follow(following)
	launch := f.shell()
	f.expect("m-c1 running")
	f.answer("/api/session/root/message", `{"data":[{"id":"n","type":"synthetic","time":{"created":%d},`+
		`"metadata":{"source":"shell","jobID":"sh","state":"completed","exit":2}}],"cursor":{"next":"more"}}`, f.now())
	f.answer("/api/session/root/message?more", `{"data":[%s]}`, launch)
	f.seq["root"] += 2
	f.event("session.text.started", "root", `"ordinal":0`)
	f.expect("m-c1 failed reported")
	if runs := f.runs(); runs[0].Gaps != 1 {
		t.Errorf("the run is %+v", runs[0])
	}
}

func TestFirstFollowerFindsWorkInProgress(t *testing.T) {
	f := newFixture(t, v2)
	// This call ended long before the follower started, so it must not be recorded.
	old := strings.Replace(f.call("root", "c0", "shell", `{"command":"ls"}`, `{"exit":0}`), `"ran":1`, `"completed":999999999999,"ran":`, 1)
	f.history("root", f.call("root", "c2", "subagent", `{"description":"Look"}`, ""), old)
	f.history("kid", f.call("kid", "c3", "shell", `{"command":"rm x"}`, ""))
	f.answer("/api/session/active", `{"data":{"root":{},"kid":{}}}`)
	f.answer("/api/session/kid/permission", `{"data":[{"id":"p","sessionID":"kid","source":{"messageID":"m","id":"c3"}}]}`)
	stop := f.follow(following)
	f.expect("kid waiting", "m-c3 waiting")
	if task := f.task("m-c3"); task.Session != "root" || task.Parent != "kid" {
		t.Errorf("the subagent's shell is %+v", task)
	}
	stop()
	f.answer("/api/session/kid/permission", `{"data":[]}`)
	f.follow(following)
	f.expect("kid running", "m-c3 running")
}

func TestCatchUpFindsQuestionsAndAnswers(t *testing.T) {
	f := newFixture(t, v2)
	form := func(call string) {
		f.answer("/api/session/kid/form", `{"data":[{"id":"f%s","sessionID":"kid","metadata":{"tool":{"messageID":"m","id":%[1]q}}}]}`, call)
	}
	f.history("root", f.call("root", "c2", "subagent", `{"description":"Look"}`, ""))
	f.history("kid", f.call("kid", "c3", "question", `{}`, ""))
	f.answer("/api/session/active", `{"data":{"root":{},"kid":{}}}`)
	form("c3")
	f.follow(following)
	f.expect("kid waiting", "m-c3 waiting")

	// During a break, the first question is answered and a second is asked.
	f.goDown()
	f.awaitMessage("lost")
	f.history("kid", f.call("kid", "c4", "question", `{}`, ""), f.call("kid", "c3", "question", `{}`, `{}`))
	form("c4")
	f.comeUp()
	f.expect("kid waiting", "m-c3 completed reported", "m-c4 waiting")
	f.event("form.replied", "kid", `"id":"fc4"`)
	f.expect("kid running", "m-c3 completed reported", "m-c4 running")
}

func TestVersion1WithoutEventIDs(t *testing.T) {
	f := newFixture(t, v1)
	task := func(status string) string {
		return fmt.Sprintf(`{"type":"tool","sessionID":"root","messageID":"m","callID":"c","tool":"task",`+
			`"state":{"status":%q,"metadata":{"sessionId":"kid"},"time":{"start":%d}}}`, status, f.now())
	}
	f.answer("/session/kid", `{"id":"kid","parentID":"root","directory":"/p"}`)
	f.answer("/session/status", `{"root":{"type":"busy"},"kid":{"type":"busy"}}`)
	f.answer("/session/root/message", `[{"info":{"time":{"created":%d}},"parts":[%s]}]`, f.now(), task("running"))
	f.follow(following)
	f.send(`{"payload":{"type":"message.part.updated","properties":{"part":%s}}}`, task("running"))
	f.expect("kid running")
	f.send(`{"payload":{"type":"session.handoff","properties":{"sessionID":"kid"}}}`)
	logtest.Until(t, "the unknown event is counted", func() bool { return f.runs()[0].NotUnderstood == 1 })

	f.answer("/question", `[{"id":"q","sessionID":"kid"}]`)
	f.dropStreams()
	f.expect("kid waiting")
	f.answer("/question", `[]`)
	f.dropStreams()
	f.expect("kid running")

	f.answer("/session/root/message", `[{"info":{"time":{"created":%d}},"parts":[%s]}]`, f.now(), task("completed"))
	f.answer("/session/kid/message", `[{"info":{"time":{"created":%d},"error":{"name":"APIError","data":{"message":"Full"}}}}]`, f.now())
	f.dropStreams()
	f.expect("kid completed reported")
	logtest.Until(t, "the view has the error", func() bool { return f.task("kid").Error == "Full" })
}

func TestSecondFollowerStandsByAndRecordsNothingTwice(t *testing.T) {
	f := newFixture(t, v2)
	stop := f.follow(following)
	stopSecond := f.follow("takes over")
	f.history("root", f.shell(), f.call("root", "c0", "shell", `{"command":"ls"}`, `{"exit":0}`))
	f.answer("/api/shell", shellList)
	f.expect("m-c0 completed reported", "m-c1 running")
	done := f.task("m-c0")
	stop()
	f.awaitMessage(following)
	logtest.Until(t, "the second run", func() bool { return len(f.runs()) == 2 })
	f.expect("m-c0 completed reported", "m-c1 running")
	f.send(`{"id":"evt_x","created":%d,"type":"shell.exited","data":{"id":"sh","status":"exited","exit":0}}`, f.now())
	f.expect("m-c0 completed reported", "m-c1 completed reported")
	stopSecond()
	f.follow(following)()
	if runs := f.runs(); len(runs) != 2 || f.task("m-c0").Run != done.Run || f.task("sh").Life != 1 {
		t.Errorf("something was recorded again: %+v", runs)
	}
}

func TestIdleRunsAreCheckedAndClosed(t *testing.T) {
	f := newFixture(t, v2)
	f.config.IdleTimeout = 20 * time.Millisecond
	f.follow(following)
	f.shell() // The server's history and lists do not have this shell.
	f.expect("m-c1 ended dropped")
	logtest.Until(t, "the close", func() bool { return f.runs()[0].Status == tasklog.RunClosed })
	f.event("session.inbox.enqueued", "root", `"inboxID":"n","item":{"type":"synthetic","payload":{"metadata":{"source":"shell","jobID":"sh","state":"completed"}}}`)
	f.expect("m-c1 completed reported")
	if runs := f.runs(); runs[0].Folder != "/p" || len(runs) < 2 {
		t.Errorf("the runs are %+v", runs)
	}
}

func TestFailedCatchUpIsTriedAgain(t *testing.T) {
	f := newFixture(t, v2)
	f.config.RetryDelay = 10 * time.Millisecond
	f.follow(following)()
	launch := f.shell()
	f.answer("/api/session", `{"data":[{"id":"root","time":{"updated":%d}}]}`, f.now())
	f.answer("/api/session/root/message", "503")
	f.follow("will try again")
	f.history("root", launch)
	f.expect("m-c1 ended dropped")
}

// expectControl makes a control request. Either it succeeds and want is the requests that the server got,
// or it is refused with an error that contains want and the server got none.
func (f *fixture) expectControl(do func() (tasklog.Task, error), want string) {
	f.t.Helper()
	_, err := do()
	f.locked(func() {
		got := strings.Join(f.changes, ", ")
		f.changes = nil
		carriedOut := err == nil && got == want
		refused := errors.Is(err, api.ErrRefused) && got == "" && strings.Contains(err.Error(), want)
		if !carriedOut && !refused {
			f.t.Errorf("made the requests %q with the error %v, want %q", got, err, want)
		}
	})
}

func (f *fixture) stop(name, want string) {
	f.t.Helper()
	f.expectControl(func() (tasklog.Task, error) { return f.Client.Stop(f.t.Context(), name) }, want)
}

func (f *fixture) background(name, want string) {
	f.t.Helper()
	f.expectControl(func() (tasklog.Task, error) { return f.Client.Background(f.t.Context(), name) }, want)
}

func TestControlRequests(t *testing.T) {
	f := newFixture(t, v2)
	f.follow(following)
	f.shell()
	f.agent()
	f.call("root", "c3", "build", `{}`, `{"jobID":"j","status":"running"}`)
	f.call("root", "c4", "shell", `{"command":"make"}`, "")
	f.call("kid", "c5", "shell", `{"command":"make"}`, "")
	f.expect("kid running", "m-c1 running", "m-c3 running", "m-c4 running", "m-c5 running")
	f.stop("sh", "DELETE /api/shell/sh")
	f.stop("kid", "POST /api/session/kid/interrupt")
	f.stop("m-c3", "no request that cancels")
	f.stop("m-c4", "POST /api/session/root/interrupt")
	f.stop("m-c5", "would stop task kid too")
	f.background("m-c5", "POST /api/session/kid/background")
	f.expect("kid running", "m-c1 running", "m-c3 running", "m-c4 running", "m-c5 running")
	f.goDown()
	f.awaitMessage("lost")
	f.stop("sh", "is away")
}

func TestVersion1(t *testing.T) {
	f := newFixture(t, v1)
	f.follow(following)
	part := func(call, tool, state string) string {
		part := fmt.Sprintf(`{"type":"tool","messageID":"m","callID":%q,"tool":%q,"state":{"time":{"start":%d},%s}}`, call, tool, f.now(), state)
		f.send(`{"payload":{"id":"evt_%d","type":"message.part.updated","properties":{"sessionID":"root","time":%[1]d,"part":%s}}}`, f.now(), part)
		return part
	}
	parts := part("c1", "task", `"status":"completed","metadata":{"sessionId":"kid","background":true}`) + "," + part("c2", "bash", `"status":"running"`)
	f.expect("kid running", "m-c2 running")
	f.stop("m-c2", "would stop task kid too")
	f.background("m-c2", "only subagents")
	f.stop("kid", "POST /session/kid/abort")

	f.answer("/session/root/message", `[{"info":{"time":{"created":%d}},"parts":[%s]}]`, f.now(), parts)
	f.answer("/session/kid", `{"id":"kid","parentID":"root","directory":"/p"}`)
	f.answer("/session/kid/message", `[{"info":{"time":{"created":%d},"error":{"name":"MessageAbortedError"}}}]`, f.now())
	f.dropStreams()
	f.expect("kid stopped reported", "m-c2 ended dropped")
}

func TestFindingTheServer(t *testing.T) {
	f := newFixture(t, v2)
	address := f.config.Target.URL
	f.config.Target = opencode.Target{ServiceFile: filepath.Join(t.TempDir(), "service.json")}
	stop := f.follow("service is not running")
	write := func(url string) {
		if err := os.WriteFile(f.config.Target.ServiceFile, fmt.Appendf(nil, `{"url":%q,"password":%q}`, url, password), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(address.String())
	f.awaitMessage(following)
	stop()

	// The service's password is used for its own URL, and for no other.
	f.config.Target.URL = address
	f.follow(following)()
	write(address.String() + "/other")
	if err := opencode.Follow(t.Context(), f.config); err == nil || !strings.Contains(err.Error(), "OPENCODE_SERVER_PASSWORD") {
		t.Errorf("without the password: %v", err)
	}
	f.config.Target.Password = password
	f.config.Target.URL = address.JoinPath("nothing")
	if err := opencode.Follow(t.Context(), f.config); err == nil || !strings.Contains(err.Error(), "no event stream") {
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

func TestATargetNamesTheMachineOfItsTasks(t *testing.T) {
	here, _ := os.Hostname()
	for rawURL, want := range map[string]string{"": here, "localhost:1": here, "[::1]:1": here, "build.example:1": "build.example"} {
		if target, err := opencode.ParseTarget(rawURL); err != nil || target.Host() != want {
			t.Errorf("%q gives %q, %v", rawURL, target.Host(), err)
		}
	}
}
