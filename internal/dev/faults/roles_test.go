package faults

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// oneTaskScript gives five frames, in which one shell starts and completes.
	oneTaskScript = "init\nstarted b1\ninventory b1\nprogress b1\nnotification b1 status=completed"
	// denial is part of the message of a command that the server has refused.
	denial = "lack a permission"
)

func TestRoles(t *testing.T) {
	t.Parallel()
	dep := newDeployment(t, *binary, 1)
	recorder, reader, service := dep.user("recorder"), dep.user("reader"), dep.user("service")

	t.Run("a recorder records, and reads nothing", func(t *testing.T) {
		recorder := recorder.forSubtest(t)
		recorder.run(agenttest.Frames("piped", oneTaskScript), "run", "--", "cat")
		wantJSON(t, recorder.run("", "ingest", "--json", recorder.writeFile("saved.jsonl", agenttest.Frames("saved", oneTaskScript))).stdout, "stored", "5")
		for _, command := range []string{"ls", "runs", "status", "rebuild", "replay b1"} {
			recorder.mustFail(denial, strings.Fields(command)...)
		}
		eventually(t, "both runs are in the log", func() bool {
			recorder.run("", "ingest", "--quiet", "saved.jsonl") // This delivers the first run, if that was left in a spool.
			return gjson.Get(reader.run("", "runs", "--json").stdout, "#").Int() == 2
		})
	})

	t.Run("a reader reads, and writes nothing", func(t *testing.T) {
		reader := reader.forSubtest(t)
		tasks := reader.run("", "ls", "--json").stdout
		wantJSON(t, tasks, "#.status", `["completed","completed"]`)
		wantJSON(t, reader.run("", "replay", gjson.Get(tasks, "0.run").Str, "--json").stdout, "..#", "7")
		reader.run("", "wait", gjson.Get(tasks, "0.id").Str)
		for _, command := range []string{"check", "stats", "verify", "export --all -o all.tasklog"} {
			reader.run("", strings.Fields(command)...)
		}
		reader.mustFail(denial, "rebuild")
		reader.mustFail(denial, "notices", "--name", "n", "--since", "1d")
		reader.mustFail(denial, "ingest", reader.writeFile("more.jsonl", agenttest.Frames("more", oneTaskScript)))
		if r := reader.run(agenttest.Frames("more", oneTaskScript), "run", "--", "cat"); !strings.Contains(r.stderr, denial) || len(reader.spools()) != 1 {
			t.Errorf("run as a reader left %d spools, and said %q", len(reader.spools()), r.stderr)
		}
		wantJSON(t, reader.run("", "status", "--json").stdout, "events", "14")
	})

	t.Run("subjects", func(t *testing.T) { testSubjects(t, dep) })

	t.Run("answers stay in the asker's account", func(t *testing.T) {
		const key = control.Key[string]("probe")
		for role, subject := range map[string]string{"recorder": "tasklog.append.probe", "reader": "$JS.API.INFO"} {
			nc := dep.connect(role).Conn()
			if err := nc.PublishRequest(subject, "tasklog.control."+string(key), nil); err != nil {
				t.Fatal(err)
			}
			if _, err := nc.Request(subject, nil, time.Minute); err != nil { // Once this is answered, so is the first.
				t.Fatal(err)
			}
			if _, revision, err := key.Get(t.Context(), control.Open(dep.connect("service"))); err != nil || revision != 0 {
				t.Errorf("the answer to a %s was stored at revision %d (%v)", role, revision, err)
			}
		}
	})

	t.Run("the service stops a recorder's task, and prunes it", func(t *testing.T) {
		recorder, reader, service := recorder.forSubtest(t), reader.forSubtest(t), service.forSubtest(t)
		nc := dep.connect("reader").Conn()
		changes, err := nc.SubscribeSync("tasklog.tasks.*.*.running")
		if err := errors.Join(err, nc.Flush()); err != nil {
			t.Fatal(err)
		}
		recorder.run("", "exec", "--yield-after", "0s", "--timeout", "3m", "--", "sleep", "180")
		change, err := changes.NextMsg(time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		id := gjson.GetBytes(change.Data, "id").Str
		reader.mustFail(denial, "stop", id)
		eventually(t, "the task is stopped", func() bool {
			service.try("", "stop", id)
			return gjson.Get(reader.run("", "show", id, "--json").stdout, "status").Str == "stopped"
		})
		run := gjson.GetBytes(change.Data, "run").Str
		eventually(t, "its run is closed", func() bool {
			return gjson.Get(reader.run("", "runs", "--json").stdout, `#(id=="`+run+`").status`).Str == "closed"
		})
		reader.mustFail(denial, "prune", run, "--yes")
		service.run("", "prune", run, "--yes")
	})

	t.Run("a recorder's heartbeats arrive", func(t *testing.T) {
		nc := dep.connect("service").Conn()
		sub, err := nc.SubscribeSync(eventlog.Heartbeats)
		if err := errors.Join(err, nc.Flush()); err != nil {
			t.Fatal(err)
		}
		run := eventlog.Run{Session: "s", ID: "r"}
		if err := dep.connect("recorder").Conn().Publish(run.HeartbeatSubject(), nil); err != nil {
			t.Fatal(err)
		}
		if _, err := sub.NextMsg(time.Minute); err != nil {
			t.Error(err)
		}
	})

	t.Run("the service rebuilds", func(t *testing.T) {
		wantJSON(t, service.forSubtest(t).run("", "rebuild", "--json").stdout, "generation", "2")
	})

	t.Run("a reader's status needs no service", func(t *testing.T) {
		for _, p := range dep.services {
			if code := p.end(syscall.SIGTERM); code != 0 || strings.Contains(p.log.String(), denial) {
				t.Errorf("%s exited with %d: %s", p.name, code, p.log.String())
			}
		}
		status := dep.user("reader").forSubtest(t).run("", "status", "--json").stdout
		wantJSON(t, status, "events", "14", "generation", "2", "lag", "0", "projector", "")
		for _, warning := range []string{"no API is running", "no projector is running", "1 replica"} {
			if !strings.Contains(status, warning) {
				t.Errorf("status does not say %q: %s", warning, status)
			}
		}
	})
}

// testSubjects checks that the server denies each role the subjects that it must not use.
func testSubjects(t *testing.T, dep *deployment) {
	streamChanges := []string{
		"tasklog.views.1_a.checkpoint", "tasklog.control.generation", "tasklog.control.lease", "tasklog.service.0.s.r.run_lost",
		"tasklog.frames.0.s.r.t", "tasklog.tasks.s.t.failed", "tasklog.admin.rebuild", "tasklog.admin.steer", "tasklog.owner.s.r",
		"tasklog.switched", "_INBOX.service.a", "$JS.API.STREAM.CREATE.X", "$JS.API.STREAM.UPDATE.TASKLOG",
		"$JS.API.STREAM.PURGE.TASKLOG", "$JS.API.STREAM.DELETE.TASKLOG", "$JS.API.STREAM.MSG.DELETE.TASKLOG",
	}
	others := []string{">", "_INBOX.>", "_INBOX.*.>", "_INBOX.service.>", "tasklog.>", "tasklog.append.>", "tasklog.query.list", "tasklog.recorder.positions"}
	for role, denied := range map[string]struct{ publish, subscribe []string }{
		"recorder": {
			append([]string{"tasklog.query.list", "$JS.API.STREAM.MSG.GET.TASKLOG", "$JS.API.CONSUMER.CREATE.TASKLOG.a"}, streamChanges...),
			append([]string{"tasklog.frames.>", "tasklog.tasks.>", "_INBOX.reader.>"}, others...),
		},
		"reader": {
			append([]string{"tasklog.append.0.s.r.t", "tasklog.heartbeat.s.r", "tasklog.recorder.positions"}, streamChanges...),
			append([]string{"tasklog.owner.*.*", "_INBOX.recorder.>"}, others...),
		},
		"service": {[]string{"$JS.API.STREAM.DELETE.TASKLOG"}, []string{"_INBOX.reader.>"}},
	} {
		nc := dep.connect(role).Conn()
		wantDenied := func(verb, subject string, err error) {
			// The server refuses before it answers a ping.
			if err := errors.Join(err, nc.FlushTimeout(time.Minute)); err != nil {
				t.Fatal(err)
			}
			last := nc.LastError()
			wasDenied := errors.Is(last, nats.ErrPermissionViolation) && strings.Contains(last.Error(), fmt.Sprintf("%s to %q", verb, subject))
			if !wasDenied {
				t.Errorf("%s to %s is open to a %s", verb, subject, role)
			}
		}
		for _, subject := range denied.publish {
			wantDenied("Publish", subject, nc.Publish(subject, nil))
		}
		for _, subject := range denied.subscribe {
			_, err := nc.SubscribeSync(subject)
			wantDenied("Subscription", subject, err)
		}
	}
	if err := stream.CheckServer(t.Context(), dep.connect("reader")); err != nil {
		t.Error(err)
	}
}
