package httpapi

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/projector"
)

// serveRecording is serve with a route that records.
func serveRecording(t *testing.T, l *logtest.Log, config Config) *testServer {
	poster, err := ingest.NewPoster(l.JS, ingest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	config.Record = poster.PostLines
	return serve(t, l, config)
}

const postFrames = "POST /v1/frames "

// openFrame returns a line with a frame of a session, and more members.
func openFrame(session, members string) string {
	return fmt.Sprintf(`{"tasklog":1,"source":"etl","session":%q,%s}`+"\n", session, members)
}

func TestPostFrames(t *testing.T) {
	t.Parallel()
	s := serveRecording(t, logtest.New(t), Config{})
	run := s.request(postFrames+openFrame("s", `"task":"a"`)+openFrame("other", `"task":"b"`)).expect(200, "runs.#", "2").get("runs.0")
	s.request("GET /v1/runs/"+run).expect(200, "status", "open", "source", "etl", "session", "s")

	frame := strings.TrimSpace(openFrame("s", `"task":"a","status":"failed"`))
	for _, body := range []string{"\ufeff" + frame + "\r\n\r\n" + frame, frame + frame, "[" + frame + "," + frame + "]", strings.ReplaceAll(frame, `{`, "{\n  ")} {
		s.request(postFrames+body).expect(200, "runs", `["`+run+`"]`)
	}
	s.request(postFrames + openFrame("s", `"close":true`)).expect(200)
	s.request("GET /v1/runs/"+run).expect(200, "status", "closed", "events", "10", "tasks.failed", "1")
	s.request("GET /v1/tasks/a/events").expect(200, "events.0.status", "running", "events.1.status", "failed")
	s.request("GET /openapi.json").expect(200, "paths./v1/frames.post.operationId", "postFrames", "components.schemas.Frame.required.0", "tasklog")
}

func TestEveryServerOfAClusterTakesPosts(t *testing.T) {
	t.Parallel()
	nodes := logtest.NewCluster(t)
	var servers []*testServer
	for _, node := range nodes {
		servers = append(servers, serveRecording(t, node, Config{}))
	}

	// Each server gets frames of its own, and a copy of the same two, as after a client's retries.
	const postsEach = 5
	shared := openFrame("s", `"id":"1","task":"shared","status":"running"`) + openFrame("s", `"id":"2","task":"shared","status":"failed"`)
	var group sync.WaitGroup
	for i, s := range servers {
		group.Go(func() {
			s.request(postFrames + shared).expect(200)
			for post := range postsEach {
				task := fmt.Sprintf("own-%d-%d", i, post)
				s.request(postFrames + openFrame("s", fmt.Sprintf(`"task":%q,"status":"completed"`, task))).expect(200)
				servers[(i+1)%len(servers)].request("GET /v1/tasks/" + task).expect(200)
			}
		})
	}
	group.Wait()

	servers[1].request(postFrames + openFrame("s", `"close":true`)).expect(200)
	servers[2].request("GET /v1/runs").expect(200, "runs.#", "1", "runs.0.status", "closed", "runs.0.gaps", "",
		"runs.0.tasks.completed", fmt.Sprint(len(servers)*postsEach))
	servers[0].request("GET /v1/tasks/shared").expect(200, "status", "failed", "life", "1")
}

func TestARefusedPostStoresNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("decodes 100,000 frames")
	}
	t.Parallel()
	s := serveRecording(t, logtest.New(t), Config{})
	good := openFrame("s", `"task":"a"`)
	var manyRuns strings.Builder
	for i := range 1001 {
		manyRuns.WriteString(openFrame(fmt.Sprint(i), `"task":"a"`))
	}
	for _, test := range []struct {
		body, detail string
		headers      []string
		status       int
	}{
		{body: good + "\n" + openFrame("s", `"task":"a","status":"done"`), status: 400, detail: "line 3: status must be one of"},
		{body: good + `{"level":"info"}`, status: 400, detail: "line 2: tasklog is required"},
		{body: good + good[:20], status: 400, detail: "line 2: it is not valid JSON"},
		{body: good + "note " + good, status: 400, detail: "line 2: it has text"},
		{body: "", status: 400, detail: "no frames"},
		{body: manyRuns.String(), status: 413, detail: "line 1001"},
		{body: strings.Repeat(good, 100_001), status: 413, detail: "line 100001"},
		{body: good, headers: []string{"Content-Encoding", "gzip"}, status: 415},
		{body: good, headers: []string{"Authorization", ""}, status: 401},
		{body: good, headers: []string{"Authorization", "Bearer " + pageKey.issue(token, time.Now())}, status: 403},
		{body: good, headers: []string{"Origin", "https://other.example"}, status: 403},
		{body: good, headers: []string{"Host", "other.example"}, status: 403},
	} {
		if detail := s.request(postFrames+test.body, test.headers...).expect(test.status).get("detail"); !strings.Contains(detail, test.detail) {
			t.Errorf("got %q, want %q", detail, test.detail)
		}
	}
	s.request("GET /v1/frames").expect(405)
	serve(t, s.Log, Config{}).request(postFrames + good).expect(501)
	serveRecording(t, s.Log, withLimits(func(l *limits) { l.maxPostingBytes = 10 })).request(postFrames + good).expect(503)
	s.request("GET /v1/runs").expect(200, "runs.#", "0")
}

func TestTheSizeOfAPost(t *testing.T) {
	if testing.Short() {
		t.Skip("stores 8 MiB")
	}
	t.Parallel()
	s := serveRecording(t, logtest.New(t), Config{})
	padded := func(size int) string { return openFrame("s", `"task":"a","pad":"`+strings.Repeat("x", size)+`"`) }
	largest := padded(maxPostBytes - len(padded(0)))
	// This body never comes, so only its declared length can refuse it.
	stalled, writer := io.Pipe()
	defer writer.Close()
	for _, test := range []struct {
		body   io.Reader
		length int64
		status int
	}{
		{strings.NewReader(largest), maxPostBytes, 200},
		{strings.NewReader(largest + "\n"), -1, 413},
		{stalled, maxPostBytes + 1, 413},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+s.address+framesPath, test.body)
		request.ContentLength = test.length
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != test.status {
			t.Errorf("a length of %d gives %d, want %d", test.length, response.StatusCode, test.status)
		}
	}
}

func TestAClientThatSendsAllBeforeItReadsSeesTheRefusal(t *testing.T) {
	t.Parallel()
	s := serveRecording(t, logtest.NewBare(t), Config{})
	conn, err := net.Dial("tcp", s.address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	request, _ := http.NewRequest(http.MethodPost, "http://"+s.address+framesPath, strings.NewReader(strings.Repeat("x", 3*maxPostBytes)))
	request.Header.Set("Authorization", "Bearer "+token)
	if err := request.Write(conn); err != nil {
		t.Fatal(err)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("got %s", response.Status)
	}
}

func TestAPostToALogThatIsFullOrAway(t *testing.T) {
	if testing.Short() {
		t.Skip("waits out a post's retries")
	}
	t.Parallel()
	l := logtest.NewBare(t)
	l.Stop()
	l.Options.JetStreamMaxStore = 4 << 20
	l.Start()
	l.Project(projector.Config{})
	l.Serve()
	l.Tasks()
	s := serveRecording(t, l, Config{})
	large := openFrame("s", `"task":"a","pad":"`+strings.Repeat("x", 1000)+`"`)
	s.request(postFrames + strings.Repeat(large, 5000)).expect(507)
	s.request("GET /v1/runs").expect(200, "runs.#", "0")

	l.Stop()
	if reply := s.request(postFrames + large).expect(503); reply.header.Get("Retry-After") == "" {
		t.Error("a 503 does not say when to retry")
	}
	l.Start()
}
