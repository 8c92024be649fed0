package check

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// logged is a run in a log.
type logged struct {
	log *logtest.Log
	run tasklog.Run
}

func store(t *testing.T, l *logtest.Log, frames string, options ingest.Options) logged {
	id := Evaluate(Policy{}, foldLocally(t, frames)).Runs[0].ID
	l.ImportWith(frames, options)
	return logged{l, must(l.Client.Run(t.Context(), id))}
}

func (r logged) read(t *testing.T) *Session {
	return must(Read(t.Context(), eventlog.Open(r.log.JS), r.run.Session, []string{r.run.ID}))
}

// want compares the findings, each as problem:subject, in brackets if it does not fail the check.
func want(t *testing.T, what string, policy Policy, runs []*Evidence, findings string) {
	t.Helper()
	report := Evaluate(policy, runs)
	var got []string
	passed := true
	for _, f := range report.Findings {
		text := string(f.Problem)
		if f.Task != nil {
			text += ":" + strings.TrimSuffix(f.Task.TaskID+"/"+f.Agent, "/")
		}
		if f.Fails {
			passed = false
		} else {
			text = "(" + text + ")"
		}
		got = append(got, text)
	}
	if strings.Join(got, " ") != findings || report.Passed != passed {
		t.Errorf("%s: found %q and passed is %t; want %q", what, got, report.Passed, findings)
	}
}

func TestRecordings(t *testing.T) {
	recordings := [][2]string{
		{"agent-nested", ""},
		{"agent-resumed", ""},
		{"bash-backgrounded-timeout", ""},
		{"clear", ""},
		{"workflow-ok-2.1.267", ""},
		{"bash-fail", "failed:byq3wopp0"},
		{"multi-turn", "stopped:bzdxu6rri"},
		{"workflow-retry", "agent:w79y05fvv/rejected"},
		{"sigkill", "ended:b8cyi0e7l ended:a5939d74c1e941df4 ended:woqtfb36a"},
		{"sigkill-resume", "orphaned:a5939d74c1e941df4 orphaned:b8cyi0e7l orphaned:woqtfb36a"},
		{"sigterm", "stopped:bvapcg1im ended:abbc5d2178dac69af ended:w67lhnmo6"},
		{"sigterm-fork", "orphaned:abbc5d2178dac69af orphaned:bvapcg1im orphaned:w67lhnmo6"},
	}
	l := logtest.New(t)
	runs := map[string]logged{}
	for _, r := range recordings {
		frames := string(must(os.ReadFile("../../../testdata/claude/" + r[0] + ".jsonl")))
		want(t, r[0]+" without a log", Policy{}, foldLocally(t, frames), r[1])
		runs[r[0]] = store(t, l, frames, ingest.Options{})
	}
	// The log orders the resumed run's tasks by their mention in the first run.
	recordings[9][1] = "orphaned:b8cyi0e7l orphaned:a5939d74c1e941df4 orphaned:woqtfb36a"
	for _, r := range recordings {
		want(t, r[0], Policy{}, runs[r[0]].read(t).Runs, r[1])
	}
}

const mixed = `init
	started b1 is_backgrounded=true description="Run the Dev Server"
	notification b1 status=stopped
	started b2 is_backgrounded=true description="Run the tests"
	notification b2 status=failed
	started b3 description=foreground
	notification b3 status=failed
	started b4 is_backgrounded=true ambient=true
	started w1 workflow_name=release
	agent w1 index=1 label=build:api state=error
	agent w1 index=2 label=build:web state=done
	notification w1 status=completed`

func TestPolicy(t *testing.T) {
	allow := func(texts ...string) (policy Policy) {
		for _, text := range texts {
			policy.Allow = append(policy.Allow, must(ParseAllowance(text)))
		}
		return policy
	}
	runs := foldLocally(t, agenttest.Frames("s", mixed))
	for _, c := range []struct {
		name   string
		policy Policy
		want   string
	}{
		{"defaults", Policy{}, "stopped:b1 failed:b2 agent:w1/build:api"},
		{"all", Policy{All: true}, "stopped:b1 failed:b2 failed:b3 ended:b4 agent:w1/build:api"},
		{"only failures", Policy{FailOn: []Problem{Failed}}, "failed:b2 (stopped:b1) (agent:w1/build:api)"},
		{"by words, in any case", allow("dev server"), "failed:b2 agent:w1/build:api (stopped:b1)"},
		{"for one problem", allow("stopped,ended:run the"), "failed:b2 agent:w1/build:api (stopped:b1)"},
		{"by a label with a colon", allow("build:api"), "stopped:b1 failed:b2 (agent:w1/build:api)"},
		{"not by another agent's label", allow("build:web"), "stopped:b1 failed:b2 agent:w1/build:api"},
		{"with a wildcard", allow("run*tests", "agent:release", "b1"), "(stopped:b1) (failed:b2) (agent:w1/build:api)"},
		{"not as an expression", allow("r.n", "("), "stopped:b1 failed:b2 agent:w1/build:api"},
	} {
		want(t, c.name, c.policy, runs, c.want)
	}
	for _, text := range []string{"", " ", "stopped:", "gap:*"} {
		if _, err := ParseAllowance(text); err == nil {
			t.Errorf("%q was taken as an allowance", text)
		}
	}
}

func TestStories(t *testing.T) {
	const start = "init\nstarted a1 is_backgrounded=true run_id=r1\n"
	for _, c := range [][3]string{
		{"no tasks", "init\nresult", ""},
		{"dropped", start + "inventory a1:r1\ninventory", "ended:a1"},
		{"dropped, then reported", start + "inventory a1:r1\ninventory\nnotification a1 status=completed", ""},
		{"an unknown word", start + "notification a1 status=evaporated", "ended:a1 (not_understood)"},
		{"resumed with success", start + "notification a1 status=failed\nstarted a1 run_id=r2\nnotification a1 run_id=r2 status=completed", "(retried:a1)"},
		{"resumed without", start + "notification a1 status=completed\nstarted a1 run_id=r2\nnotification a1 run_id=r2 status=failed", "failed:a1"},
		{"a line cut short", "init\n" + `{"type":"system","subtype":"task_sta`, "gap"},
		{"a frame without its task", "init\nnotification status=failed", "gap"},
		{"a refused frame", "init\nstarted b" + strings.Repeat("x", stored.MaxID), "gap"},
	} {
		want(t, c[0], Policy{}, foldLocally(t, agenttest.Frames("s", c[1])), c[2])
	}
}

func TestLaterRunsLeaveAVerdictAlone(t *testing.T) {
	l := logtest.New(t)
	process := func(name, script string) logged {
		return store(t, l, (&agenttest.Agent{Session: "s", Process: name}).Frames(script), ingest.Options{})
	}
	first := process("1", `init
		started a1 is_backgrounded=true run_id=r1
		notification a1 run_id=r1 status=failed
		started a2 is_backgrounded=true run_id=r1
		notification a2 run_id=r1 status=completed
		started b1 is_backgrounded=true`)
	second := process("2", `notification b1 status=completed
		init
		started a1 run_id=r2 tool_use_id=again1
		notification a1 run_id=r2 status=completed
		started a2 run_id=r2 tool_use_id=again2
		notification a2 run_id=r2 status=stopped`)
	want(t, "first", Policy{}, first.read(t).Runs, "failed:a1 ended:b1")
	want(t, "second, by its own tasks", Policy{FailOn: []Problem{Stopped}}, second.read(t).Runs, "stopped:a2 (orphaned:b1)")
	want(t, "second", Policy{}, second.read(t).Runs, "stopped:a2 orphaned:b1")
}

func TestOverlappingRecordings(t *testing.T) {
	l := logtest.New(t)
	whole := agenttest.Frames("s", "init\ninit\nstarted b1 is_backgrounded=true\nnotification b1 status=failed")
	_, tail, _ := strings.Cut(whole, "\n")
	first, second := store(t, l, whole, ingest.Options{}).read(t), store(t, l, tail, ingest.Options{}).read(t)
	want(t, "the run whose frames were known", Policy{}, second.Runs, "failed:b1")
	want(t, "both", Policy{}, append(first.Runs, second.Runs...), "failed:b1")
}

func TestOpenRun(t *testing.T) {
	l := logtest.New(t)
	agent := agenttest.Agent{Session: "s"}
	frames := agent.Frames("init\ninventory b1 b2\ninventory b2")
	run := store(t, l, frames, ingest.Options{KeepOpen: true})
	session := run.read(t)
	want(t, "at first", Policy{}, session.Runs, "ended:b1 unfinished:b2")

	frames += agent.Frames("notification b1 status=completed")
	l.ImportWith(frames, ingest.Options{KeepOpen: true})
	if err := session.foldWhile(t.Context(), time.Minute, (*Evidence).unsettled); err != nil || session.Runs[0].unsettled() {
		t.Fatalf("the drop did not settle: %v", err)
	}
	if err := session.foldWhile(t.Context(), 10*time.Millisecond, (*Evidence).Open); err != nil || !session.Runs[0].Open() {
		t.Fatalf("the wait did not just run out: %v", err)
	}

	l.Import(frames + agent.Frames("notification b2 status=completed"))
	if err := session.foldWhile(t.Context(), time.Minute, (*Evidence).Open); err != nil {
		t.Fatal(err)
	}
	want(t, "once closed", Policy{}, session.Runs, "")
}

func TestLostRun(t *testing.T) {
	l := logtest.New(t)
	r := store(t, l, agenttest.Frames("s", "init"), ingest.Options{KeepOpen: true})
	must(eventlog.Open(l.JS).AppendServiceEvent(t.Context(), eventlog.Run{Session: "s", ID: r.run.ID}, tasklog.EventRunLost, r.run.Events, []byte("{}")))
	want(t, "lost before any task", Policy{}, r.read(t).Runs, "gap")
}

// foldLocally folds frames as `run --check` does.
func foldLocally(t *testing.T, inputs ...string) []*Evidence {
	var local LocalFold
	for _, frames := range inputs {
		for _, e := range logtest.Events(t, frames, ingest.Options{}) {
			local.Apply(e)
		}
	}
	return local.Runs
}
