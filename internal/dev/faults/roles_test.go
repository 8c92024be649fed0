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
	story  = "init\nstarted b1\ninventory b1\nprogress b1\nnotification b1 status=completed"
	denial = "lack a permission"
)

func want(t *testing.T, json string, pathsAndValues ...string) {
	t.Helper()
	for pairs := pathsAndValues; len(pairs) > 0; pairs = pairs[2:] {
		if got := gjson.Get(json, pairs[0]).String(); got != pairs[1] {
			t.Errorf("%s is %q, want %q, in %.600s", pairs[0], got, pairs[1], json)
		}
	}
}

func TestRoles(t *testing.T) {
	t.Parallel()
	s := newSite(t, *binary, 1)
	recorder, reader, service := s.user("recorder"), s.user("reader"), s.user("service")

	t.Run("a recorder records, and reads nothing", func(t *testing.T) {
		recorder := recorder.in(t)
		recorder.run(agenttest.Frames("piped", story), "run", "--", "cat")
		want(t, recorder.run("", "ingest", "--json", recorder.file("saved.jsonl", agenttest.Frames("saved", story))).stdout, "stored", "5")
		for _, command := range []string{"ls", "runs", "status", "rebuild", "replay b1"} {
			recorder.refused(denial, strings.Fields(command)...)
		}
		eventually(t, "both runs are in the log", func() bool {
			recorder.run("", "ingest", "--quiet", "saved.jsonl") // in case the first had to spool
			return gjson.Get(reader.run("", "runs", "--json").stdout, "#").Int() == 2
		})
	})

	t.Run("a reader reads, and writes nothing", func(t *testing.T) {
		reader := reader.in(t)
		tasks := reader.run("", "ls", "--json").stdout
		want(t, tasks, "#.status", `["completed","completed"]`)
		want(t, reader.run("", "replay", gjson.Get(tasks, "0.run").Str, "--json").stdout, "..#", "7")
		reader.run("", "wait", gjson.Get(tasks, "0.id").Str)
		for _, command := range []string{"check", "stats", "verify", "export --all -o all.tasklog"} {
			reader.run("", strings.Fields(command)...)
		}
		reader.refused(denial, "rebuild")
		reader.refused(denial, "notices", "--name", "n", "--since", "1d")
		reader.refused(denial, "ingest", reader.file("more.jsonl", agenttest.Frames("more", story)))
		if r := reader.run(agenttest.Frames("more", story), "run", "--", "cat"); !strings.Contains(r.stderr, denial) || len(reader.spools()) != 1 {
			t.Errorf("run as a reader left %d spools, and said %q", len(reader.spools()), r.stderr)
		}
		want(t, reader.run("", "status", "--json").stdout, "events", "14")
	})

	t.Run("subjects", func(t *testing.T) { testSubjects(t, s) })

	t.Run("answers stay in the asker's account", func(t *testing.T) {
		const key = control.Key[string]("probe")
		for role, subject := range map[string]string{"recorder": "tasklog.append.probe", "reader": "$JS.API.INFO"} {
			nc := s.connect(role).Conn()
			if err := nc.PublishRequest(subject, "tasklog.control."+string(key), nil); err != nil {
				t.Fatal(err)
			}
			if _, err := nc.Request(subject, nil, time.Minute); err != nil { // by now the first is answered
				t.Fatal(err)
			}
			if _, revision, err := key.Get(t.Context(), control.Open(s.connect("service"))); err != nil || revision != 0 {
				t.Errorf("the answer to a %s was stored at revision %d (%v)", role, revision, err)
			}
		}
	})

	t.Run("the service stops a recorder's task, and prunes it", func(t *testing.T) {
		recorder, reader, service := recorder.in(t), reader.in(t), service.in(t)
		nc := s.connect("reader").Conn()
		changes, err := nc.SubscribeSync("tasklog.tasks.*.*.running")
		if err = errors.Join(err, nc.Flush()); err != nil {
			t.Fatal(err)
		}
		recorder.run("", "exec", "--yield-after", "0s", "--timeout", "3m", "--", "sleep", "180")
		change, err := changes.NextMsg(time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		id := gjson.GetBytes(change.Data, "id").Str
		reader.refused(denial, "stop", id)
		eventually(t, "the task is stopped", func() bool {
			service.try("", "stop", id)
			return gjson.Get(reader.run("", "show", id, "--json").stdout, "status").Str == "stopped"
		})
		run := gjson.GetBytes(change.Data, "run").Str
		eventually(t, "its run is closed", func() bool {
			return gjson.Get(reader.run("", "runs", "--json").stdout, `#(id=="`+run+`").status`).Str == "closed"
		})
		reader.refused(denial, "prune", run, "--yes")
		service.run("", "prune", run, "--yes")
	})

	t.Run("a recorder's heartbeats arrive", func(t *testing.T) {
		nc := s.connect("service").Conn()
		sub, err := nc.SubscribeSync(eventlog.Heartbeats)
		if err = errors.Join(err, nc.Flush(), s.connect("recorder").Conn().Publish(eventlog.Run{Session: "s", ID: "r"}.HeartbeatSubject(), nil)); err == nil {
			_, err = sub.NextMsg(time.Minute)
		}
		if err != nil {
			t.Error(err)
		}
	})

	t.Run("the service rebuilds", func(t *testing.T) {
		want(t, service.in(t).run("", "rebuild", "--json").stdout, "generation", "2")
	})

	t.Run("a reader's status needs no service", func(t *testing.T) {
		for _, d := range s.services {
			if code := d.end(syscall.SIGTERM); code != 0 || strings.Contains(d.log.String(), denial) {
				t.Errorf("%s exited with %d: %s", d.name, code, d.log.String())
			}
		}
		status := s.user("reader").in(t).run("", "status", "--json").stdout
		want(t, status, "events", "14", "generation", "2", "lag", "0", "projector", "")
		for _, warning := range []string{"no API is running", "no projector is running", "1 replica"} {
			if !strings.Contains(status, warning) {
				t.Errorf("status does not say %q: %s", warning, status)
			}
		}
	})
}

// testSubjects tries each role on subjects that it must not have.
func testSubjects(t *testing.T, s *site) {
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
		nc := s.connect(role).Conn()
		check := func(verb, subject string, err error) {
			// The server refuses before it answers a ping.
			if err = errors.Join(err, nc.FlushTimeout(time.Minute)); err != nil {
				t.Fatal(err)
			}
			if last := nc.LastError(); !errors.Is(last, nats.ErrPermissionViolation) || !strings.Contains(last.Error(), fmt.Sprintf("%s to %q", verb, subject)) {
				t.Errorf("%s to %s is open to a %s", verb, subject, role)
			}
		}
		for _, subject := range denied.publish {
			check("Publish", subject, nc.Publish(subject, nil))
		}
		for _, subject := range denied.subscribe {
			_, err := nc.SubscribeSync(subject)
			check("Subscription", subject, err)
		}
	}
	if err := stream.CheckServer(t.Context(), s.connect("reader")); err != nil {
		t.Error(err)
	}
}
