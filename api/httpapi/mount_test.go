package httpapi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

func TestAHostMountsTheHandlerUnderAPrefix(t *testing.T) {
	const prefix = "/tools/tasklog"
	l := logtest.New(t)
	l.Import(agenttest.Frames("s1", "inventory b1"))
	handler, err := NewHandler(l.JS, Config{Token: token})
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle(prefix+"/", http.StripPrefix(prefix, handler))
	mux.HandleFunc("/v1/tasks", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the host's own") })
	host := httptest.NewServer(mux)
	t.Cleanup(host.Close)
	s := &testServer{Log: l, t: t, address: host.Listener.Addr().String()}

	// The API and its guard work under the prefix, and the host keeps its own routes.
	s.request("GET "+prefix+"/v1/tasks").expect(200, "tasks.#.task_id", `["b1"]`)
	s.request("GET "+prefix+"/v1/tasks/b1").expect(200, "session", "s1")
	s.request("GET "+prefix+"/v1/tasks", "Authorization", "").expect(401)
	s.request("GET "+prefix+"/healthz", "Authorization", "").expect(200, "status", "ok")
	s.request("GET " + prefix + "/v2/tasks").expect(404)
	if body := s.request("GET /v1/tasks", "Authorization", "").expect(200).body; body != "the host's own" {
		t.Errorf("the host's route answers %q", body)
	}

	// A watch is flushed through the host's server.
	stream := s.open("GET " + prefix + "/v1/watch")
	defer stream.Body.Close()
	w := &watcher{t: t}
	w.read(stream.Body, isSynced)
	w.checkHoldsAllViews(s)

	// A login link leads to the page, and the page's files resolve to addresses under the prefix.
	link, err := url.Parse(LoginURL(host.URL+prefix, token, LoginOptions{}))
	if err != nil {
		t.Fatal(err)
	}
	html := s.request("GET "+link.Path, "Authorization", "").expect(200).body
	references := regexp.MustCompile(`(?:href|src)="([^"]+)"`).FindAllStringSubmatch(html, -1)
	if len(references) == 0 {
		t.Fatalf("the page names no files: %.200s", html)
	}
	for _, reference := range references {
		file, err := link.Parse(reference[1])
		if err != nil || !strings.HasPrefix(file.Path, prefix+"/") {
			t.Fatalf("the page's file %s resolves to %v, %v", reference[1], file, err)
		}
		s.request("GET "+file.Path, "Authorization", "").expect(200)
	}

	// The link's ticket is exchanged for a key that reads the API.
	fragment, err := url.ParseQuery(link.Fragment)
	if err != nil {
		t.Fatal(err)
	}
	key := s.request("POST "+prefix+"/login", "Authorization", "Bearer "+fragment.Get("login")).expect(200).get("key")
	s.request("GET "+prefix+"/v1/tasks", "Authorization", "Bearer "+key).expect(200, "total", "1")
}
