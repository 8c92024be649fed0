package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/tidwall/gjson"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

// startPrinting starts a command, and returns the submatches of the first line of its output that matches
// pattern. The function interrupt ends the command, and returns its error.
func startPrinting(t *testing.T, env []string, pattern string, args ...string) (groups []string, interrupt func() error) {
	t.Helper()
	home := t.TempDir()
	cmd := exec.Command("tasklog", args...)
	cmd.Env = append(homeVariables(home), env...)
	output, _ := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	interrupt = func() error {
		_ = cmd.Process.Signal(os.Interrupt)
		return cmd.Wait()
	}
	t.Cleanup(func() {
		_ = interrupt()
		stopDaemons(home)
	})
	lines := bufio.NewScanner(output)
	for groups == nil {
		if !lines.Scan() {
			t.Fatalf("tasklog %v printed nothing like %s", args, pattern)
		}
		t.Log(lines.Text())
		groups = regexp.MustCompile(pattern).FindStringSubmatch(lines.Text())
	}
	return groups, interrupt
}

// callHTTP makes a request, with the Host and the Origin header in hostAndOrigin if those are given.
func callHTTP(t *testing.T, method, url, token string, hostAndOrigin ...string) (status int, body string) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), method, url, nil)
	request.Header.Set("Authorization", "Bearer "+token)
	if len(hostAndOrigin) > 0 {
		request.Host = hostAndOrigin[0]
		request.Header["Origin"] = hostAndOrigin[1:]
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// pageLink matches the link that `ui` prints. Its groups are the base URL and the login code.
const pageLink = `^(http://127\.0\.0\.1:\d+)/#login=([^&]+)`

// logInToPage does what the page does with the submatches of pageLink, and returns the key that it gets.
func logInToPage(t *testing.T, link []string) (base, key string) {
	t.Helper()
	if _, body := callHTTP(t, "GET", link[1], ""); !strings.Contains(body, "<title>tasklog") {
		t.Fatalf("the page is %.200s", body)
	}
	_, body := callHTTP(t, "POST", link[1]+"/login", link[2])
	return link[1], gjson.Get(body, "key").String()
}

func TestServeListens(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte("\ufeffsesame\r\n\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	env := []string{"TASKLOG_URL=" + logtest.NewBare(t).URL(), "TASKLOG_TOKEN_FILE=" + file}
	startPrinting(t, env[:1], "--listen needs a token", "serve", "--listen=127.0.0.1:0")
	startPrinting(t, nil, "are for an external server", "serve", "--listen=127.0.0.1:0")
	projector, _ := startPrinting(t, env, `http=(\S+)`, "serve", "--role=projector", "--listen=127.0.0.1:0")
	apiServer, interrupt := startPrinting(t, env, `http=(\S+)`, "serve", "--role=api", "--listen=127.0.0.1:0",
		"--allow-host=tasks.example", "--allow-origin=https://dash.example")

	for _, c := range []struct {
		url, token string
		headers    []string
		want       int
	}{
		{apiServer[1] + "/v1/tasks", "sesame", []string{"tasks.example", "https://dash.example"}, 200},
		{apiServer[1] + "/v1/tasks", "sesame", []string{"other.example"}, 403},
		{apiServer[1] + "/v1/tasks", "", nil, 401},
		{apiServer[1] + "/v1/tasks/b1/output", "sesame", nil, 501},
		{apiServer[1] + "/healthz", "", nil, 200},
		{projector[1] + "/healthz", "", nil, 200},
		{projector[1] + "/metrics", "sesame", nil, 200},
		{projector[1] + "/v1/tasks", "sesame", nil, 404},
	} {
		if status, body := callHTTP(t, "GET", c.url, c.token, c.headers...); status != c.want {
			t.Errorf("%+v gives %d %.200s", c, status, body)
		}
	}
	if err := interrupt(); err != nil {
		t.Errorf("after an interrupt: %v", err)
	}
}

func TestUIOnTheDaemon(t *testing.T) {
	t.Parallel()
	link, _ := startPrinting(t, nil, pageLink, "ui", "--print-url")
	base, key := logInToPage(t, link)
	if status, body := callHTTP(t, "GET", base+"/v1/tasks", key); status != 200 {
		t.Errorf("got %d %s", status, body)
	}
}

func TestUIWithCredentialsThatOnlyRead(t *testing.T) {
	t.Parallel()
	l := logtest.New(t)
	l.Import(agenttest.Frames("s1", "inventory b1"))
	l.Stop()
	readOnly := &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{"tasklog.admin.>"}}}
	l.Options.Users = []*server.User{{Username: "service"}, {Username: "reader", Password: "r", Permissions: readOnly}}
	l.Options.NoAuthUser = "service"
	l.Start()

	link, _ := startPrinting(t, []string{"TASKLOG_URL=" + l.URL(), "TASKLOG_USER=reader", "TASKLOG_PASSWORD=r"}, pageLink, "ui", "--print-url")
	base, key := logInToPage(t, link)
	if status, body := callHTTP(t, "POST", base+"/v1/tasks/b1/stop", key); status != 403 {
		t.Errorf("a stop gives %d %s", status, body)
	}
	if status, body := callHTTP(t, "GET", base+"/v1/tasks/b1", key); status != 200 {
		t.Errorf("a read after it gives %d %s", status, body)
	}
	if status, body := callHTTP(t, "GET", base+"/v1/tasks/b1/output", key); status != 422 {
		t.Errorf("the output of a task without any gives %d %s", status, body)
	}
}

func TestDemoPlaysAndLeavesNothing(t *testing.T) {
	t.Parallel()
	temporary := t.TempDir()
	link, interrupt := startPrinting(t, []string{"TMPDIR=" + temporary}, pageLink+"&task=(.+)", "demo", "--print-url")
	base, key := logInToPage(t, link)
	logtest.Until(t, "the workflow has begun", func() bool {
		_, body := callHTTP(t, "GET", base+"/v1/tasks/"+link[3], key)
		return gjson.Get(body, "kind").String() == "workflow"
	})
	logtest.Until(t, "the shell that fails has its output", func() bool {
		_, body := callHTTP(t, "GET", base+"/v1/tasks/byq3wopp0/output", key)
		return strings.HasPrefix(gjson.Get(body, "text").String(), "FAIL parser_test")
	})
	if err := interrupt(); err != nil {
		t.Errorf("after an interrupt: %v", err)
	}
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
