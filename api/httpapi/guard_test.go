package httpapi

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

func TestEveryRouteButHealthNeedsTheToken(t *testing.T) {
	s := serve(t, logtest.New(t), Config{})
	for _, path := range []string{"/v1/tasks", "/v1/tasks/x", "/v1/tasks/x/events", "/v1/runs", "/v1/runs/x", "/v1/sessions/x", "/v1/watch",
		"/metrics", "/openapi.json", "/other", "/assets/../v1/tasks", "/v1/tasks?token=" + token} {
		for _, wrong := range []string{"", "Bearer", "Bearer " + token[1:], "Bearer " + token + "x", "Basic " + token, token} {
			s.request("GET "+path, "Authorization", wrong, "Cookie", "token="+token).expect(401)
		}
	}
	s.request("GET /v1/tasks", "Authorization", "bearer "+token).expect(200)
}

func TestLogin(t *testing.T) {
	s := serve(t, logtest.New(t), Config{})
	with := func(line, credential string) reply {
		t.Helper()
		return s.request(line, "Authorization", "Bearer "+credential)
	}

	link := ticket.issue(token, time.Now())
	single := singleUseTicket.issue(token, time.Now())
	key := with("POST /login", link).expect(200).get("key")
	with("GET /v1/tasks", key).expect(200)
	with("POST /login", link).expect(200)
	with("POST /login", token).expect(200)
	with("POST /login", single).expect(200)
	with("POST /login", single).expect(401)

	with("POST /login", key).expect(401)
	with("POST /login", ticket.issue("another token", time.Now())).expect(401)
	with("POST /login", ticket.issue(token, time.Now().Add(-ticket.lifetime))).expect(401)
	with("GET /v1/tasks", link).expect(401)
	with("GET /v1/tasks", strings.Replace(link, "ticket", "key", 1)).expect(401)
	with("GET /v1/tasks", pageKey.issue(token, time.Now().Add(-pageKey.lifetime))).expect(401)
	if strings.Contains(link+key, token) {
		t.Error("a ticket or a key contains the token")
	}
}

func TestHostsAndOrigins(t *testing.T) {
	const dashboard = "https://dash.example"
	s := serve(t, logtest.New(t), Config{Hosts: []string{"tasks.example", "box.example:8080"}, Origins: []string{dashboard}})
	for host, status := range map[string]int{
		"localhost:1": 200, "127.0.0.1": 200, "[::1]:80": 200, "Tasks.Example:443": 200, "box.example:8080": 200,
		"box.example:8081": 403, "other.example": 403, "localhost.other.example": 403, "127.0.0.1.other.example": 403, "192.0.2.1": 403,
	} {
		s.request("GET /v1/tasks", "Host", host).expect(status)
	}
	for origin, status := range map[string]int{
		"http://" + s.address: 200, dashboard: 200,
		"http://127.0.0.1:1": 403, "null": 403, "http://dash.example": 403, dashboard + ".other.example": 403,
	} {
		shared := s.request("GET /v1/tasks", "Origin", origin).expect(status).header.Get("Access-Control-Allow-Origin")
		if (shared != "") != (origin == dashboard) {
			t.Errorf("for origin %s, the reply is shared with %q", origin, shared)
		}
	}
	preflight := s.request("OPTIONS /v1/watch", "Authorization", "", "Origin", dashboard,
		"Access-Control-Request-Method", "GET", "Access-Control-Request-Headers", "authorization,last-event-id").expect(204)
	if preflight.header.Get("Access-Control-Allow-Origin") != dashboard {
		t.Errorf("the preflight has %v", preflight.header)
	}
}

func TestParseHostAndOrigin(t *testing.T) {
	for text, want := range map[string]string{"Tasks.Example": "tasks.example", "a:80": "a:80", "[2001:db8::1]": "2001:db8::1", "": "", "*": "", "http://a": "", "a/b": ""} {
		if got, err := ParseHost(text); got != want || (err != nil) != (want == "") {
			t.Errorf("host %q is %q, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{"https://A.example:443/": "https://a.example", "http://a:8080": "http://a:8080", "a.example": "", "*": "", "null": "", "https://a/b": ""} {
		if got, err := ParseOrigin(text); got != want || (err != nil) != (want == "") {
			t.Errorf("origin %q is %q, %v", text, got, err)
		}
	}
}

// dial opens a connection and writes raw text to it, which need not be a whole request.
func (s *testServer) dial(format string, args ...any) net.Conn {
	conn, err := net.Dial("tcp", s.address)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprintf(conn, format, args...)
	return conn
}

func TestSizeAndTimeLimits(t *testing.T) {
	l := logtest.NewBare(t) // nothing answers queries
	s := serve(t, l, withLimits(func(l *limits) { l.queryTimeout = 50 * time.Millisecond }))
	s.request("POST /v1/tasks/x/stop " + strings.Repeat("x", maxBodyBytes+1)).expect(413)
	if status := s.request("GET /v1/tasks?text=" + strings.Repeat("x", 2*maxHeaderBytes)).status; status != 431 {
		t.Errorf("a long address gives %d", status)
	}
	s.request("GET /v1/tasks").expect(504)
	s.request("GET /v1/watch").expect(504)

	s = serve(t, l, withLimits(func(l *limits) { l.readTimeout = 50 * time.Millisecond }))
	for _, unfinished := range []string{"GET /healthz HTTP/1.1\r\nHost: loc", "POST /login HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nabc"} {
		if _, err := io.ReadAll(s.dial("%s", unfinished)); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the server waits for ever for the rest of %q", unfinished)
		}
	}
}
