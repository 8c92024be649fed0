package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/projector"
)

const token = "open-sesame"

// testServer is an HTTP server on a test's log, with methods that send it requests.
type testServer struct {
	*logtest.Log
	t       *testing.T
	address string
}

func serve(t *testing.T, l *logtest.Log, config Config) *testServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	config.Token = token
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	l.Go(func(ctx context.Context) error { return Serve(ctx, listener, l.JS, config) })
	return &testServer{Log: l, t: t, address: listener.Addr().String()}
}

// withLimits returns a config with the default limits, as change has altered them.
func withLimits(change func(*limits)) Config {
	config := Config{limits: defaultLimits()}
	change(&config.limits)
	return config
}

// open sends "METHOD /path [BODY]" with the token, and with headers given as names and values.
func (s *testServer) open(line string, headers ...string) *http.Response {
	s.t.Helper()
	parts := strings.SplitN(line+" ", " ", 3)
	request, err := http.NewRequestWithContext(s.t.Context(), parts[0], "http://"+s.address+parts[1], strings.NewReader(strings.TrimSpace(parts[2])))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	return response
}

// reply is a response whose body has been read.
type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

// request is like open, and reads the whole response.
func (s *testServer) request(line string, headers ...string) reply {
	s.t.Helper()
	response := s.open(line, headers...)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return reply{t: s.t, status: response.StatusCode, header: response.Header, body: string(text)}
}

// get returns the value at a gjson path in the body.
func (r reply) get(path string) string { return gjson.Get(r.body, path).String() }

// expect checks the status, and values that are given as pairs of a path and a text.
// Every failure must be a problem in JSON.
func (r reply) expect(status int, values ...string) reply {
	r.t.Helper()
	isProblem := r.get("status") == fmt.Sprint(status) && r.get("detail") != ""
	if r.status != status || (status >= 400 && !isProblem) {
		r.t.Errorf("got %d %.300s, want %d", r.status, r.body, status)
	}
	for ; len(values) > 0; values = values[2:] {
		if got := r.get(values[0]); got != values[1] {
			r.t.Errorf("%s is %s, want %s", values[0], got, values[1])
		}
	}
	return r
}

const story = `
	init
	inventory b1 w1
	started b1
	started w1
	agent w1 index=1 state=done label=plan
	progress w1 usage.total_tokens=700
	inventory w1
	notification b1 status=failed
	started a1`

func TestRoutes(t *testing.T) {
	s := serve(t, logtest.New(t), Config{})
	run := s.ImportWith(agenttest.Frames("s1", story), ingest.Options{KeepOpen: true, Labels: map[string]string{"pr": "1,2"}}).Runs[0]

	for query, want := range map[string]string{
		"":                             `["w1","b1"]`,
		"all=true":                     `["a1","w1","b1"]`,
		"status=failed,ended":          `["b1"]`,
		"status=failed&status=running": `["w1","b1"]`,
		"kind=workflow":                `["w1"]`,
		"text=JOB+b1":                  `["b1"]`,
		"text=+w1++job+":               `["w1"]`,
		"text=job+w2":                  `[]`,
		"title=job+b1":                 `["b1"]`,
		"title=job":                    `[]`,
		"failed_agents=true":           `[]`,
		"label=pr=1,2&run=" + run[:6]:  `["w1","b1"]`,
		"label=pr=1":                   `[]`,
		"session=s2":                   `[]`,
		"since=1h&source=claude-code":  `["w1","b1"]`,
		"until=1h":                     `[]`,
		"all=true&sort=tokens&limit=1": `["w1"]`,
	} {
		if got := s.request("GET /v1/tasks?" + query).expect(200).get("tasks.#.task_id"); got != want {
			t.Errorf("%s gives %s, want %s", query, got, want)
		}
	}
	for _, query := range []string{"status=done", "stauts=failed", "limit=0", "limit=x", "sort=size", "label=pr", "since=soon", "page=x", "text=%zz", "all=maybe"} {
		s.request("GET /v1/tasks?" + query).expect(400)
	}
	s.request("GET /v1/tasks?kind=workflow&omit_agents=true").expect(200, "tasks.0.workflow", `{"agents_omitted":1}`)
	s.request("GET /v1/tasks/w1").expect(200, "workflow.agents.0.label", "plan", "usage.tokens", "700")
	s.request("GET /v1/tasks/nobody").expect(404)
	s.request("GET /v1/runs?status=open").expect(200, "runs.0.id", run)
	s.request("GET /v1/runs?status=closed").expect(200, "runs", "[]")
	s.request("GET /v1/runs/"+run).expect(200, "labels.pr", "1,2")
	s.request("GET /v1/sessions/s1").expect(200, "current.#", "2")
	s.request("GET /v2/tasks").expect(404)
	s.request("DELETE /v1/tasks/w1").expect(405)

	first := s.request("GET /v1/tasks/b1/events?limit=2&omit_data=true").expect(200, "events.#.status", `["running","running"]`, "events.0.data", "")
	s.request("GET /v1/tasks/b1/events?views=true&after="+first.get("next")).expect(200,
		"events.0.data.subtype", "background_tasks_changed", "events.0.view.end_cause", "dropped", "events.@reverse.0.view.status", "failed", "next", "")

	// A task that arrives between two pages shifts neither.
	page := s.request("GET /v1/tasks?limit=1").expect(200, "total", "2", "hidden", "1")
	s.Import(agenttest.Frames("s2", "inventory b1"))
	s.request("GET /v1/tasks?limit=1&page="+page.get("next")).expect(200, "tasks.#.task_id", `["b1"]`, "tasks.0.session", "s1", "next", "")
	s.request("GET /v1/tasks/b1").expect(409)

	s.request("GET /openapi.json").expect(200, "openapi", "3.1.0",
		"components.schemas.Task.properties.end_cause.type", "string",
		"paths./v1/tasks.get.parameters.#(name==label).in", "query",
		"paths.@keys", `["/healthz","/metrics","/v1/endings","/v1/frames","/v1/runs","/v1/runs/{id}","/v1/sessions/{id}","/v1/sources","/v1/stats","/v1/tasks","/v1/tasks/{id}","/v1/tasks/{id}/events","/v1/tasks/{id}/output","/v1/tasks/{id}/stop","/v1/watch"]`)
	metrics := s.request("GET /metrics").expect(200).body
	for _, want := range []string{`tasklog_tasks{status="failed"} 1`, "tasklog_runs 2", "tasklog_sources 1", "tasklog_unreadable_frames 0", "tasklog_lag ", "tasklog_events ", `tasklog_store_bytes{store="log"} `} {
		if !strings.Contains(metrics, "\n"+want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
}

func TestStopReachesTheOwner(t *testing.T) {
	s := serve(t, logtest.New(t), Config{})
	run := s.OpenStoppable(agenttest.Frames("s1", story))
	stopped := make(chan string, 4)
	if _, err := protocol.ServeOwner(t.Context(), s.JS.Conn(), run, func(_ context.Context, request protocol.OwnerRequest) error {
		stopped <- request.Task.TaskID
		return nil
	}); err != nil {
		t.Fatal(err)
	}

	s.request("GET /v1/tasks/a1/stop").expect(405)
	s.request("POST /v1/tasks/a1/stop", "Origin", "https://elsewhere.example").expect(403)
	s.request("POST /v1/tasks/a1/stop", "Authorization", "").expect(401)
	s.request("POST /v1/tasks/b1/stop").expect(422)
	s.request("POST /v1/tasks/w1/stop").expect(202, "status", "running")
	if len(stopped) != 1 || <-stopped != "w1" {
		t.Error("the owner was not told to stop just w1")
	}
}

func TestHealth(t *testing.T) {
	l := logtest.NewBare(t)
	s := serve(t, l, Config{})
	monitor := serve(t, l, Config{MonitorOnly: true})
	s.request("GET /healthz", "Authorization", "").expect(503)
	monitor.request("GET /healthz", "Authorization", "").expect(200, "status", "ok")
	monitor.request("GET /v1/tasks").expect(404)
	monitor.request("GET /metrics", "Authorization", "").expect(401)
	if !strings.Contains(monitor.request("GET /metrics").body, "\ntasklog_up 0\n") {
		t.Error("the metrics do not say that no service answers")
	}

	l.Project(projector.Config{})
	l.Serve()
	logtest.Until(t, "the server is healthy", func() bool { return s.request("GET /healthz", "Authorization", "").status == 200 })
	l.Stop()
	logtest.Until(t, "the server has noticed that NATS is gone", func() bool { return monitor.request("GET /healthz").status == 503 })
}
