package opencode_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/follow/opencode"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

// fixture is a real log and a fake opencode server, whose responses have the same shapes as the real one's.
type fixture struct {
	*logtest.Log
	t      *testing.T
	config opencode.Config
	// streamPath is where the server has its event stream, which decides its version.
	streamPath string

	mu sync.Mutex
	// answers maps a path, with "?" and the cursor if there is one, to a body or to the status "503".
	answers map[string]string
	clients []chan string
	down    bool
	// changes holds the requests other than GET, and messages holds what the followers told the user.
	changes, messages []string
	clock             int64
	// seq holds the number of each session's latest event.
	seq map[string]int
}

const password = "sesame"

func newFixture(t *testing.T, streamPath string) *fixture {
	t.Parallel()
	f := &fixture{Log: logtest.New(t), t: t, streamPath: streamPath, seq: map[string]int{}, answers: map[string]string{
		"/api/session/active": `{"data":{}}`,
		"/api/info":           `{"pid":1}`,
		"/api/session/root":   `{"data":{"id":"root","location":{"directory":"/p"}}}`,
		"/api/session/kid":    `{"data":{"id":"kid","parentID":"root","title":"Look","location":{"directory":"/p"}}}`,
		"/session/root":       `{"id":"root","directory":"/p"}`,
	}}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL)
	f.config = opencode.Config{
		Target:        opencode.Target{URL: address, Password: password},
		CheckpointDir: t.TempDir(),
		GracePeriod:   time.Hour,
		Notify: func(format string, args ...any) {
			f.locked(func() { f.messages = append(f.messages, fmt.Sprintf(format, args...)) })
		},
	}
	return f
}

func (f *fixture) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fixture) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	var answer string
	var events chan string
	_, given, _ := r.BasicAuth()
	f.locked(func() {
		answer = f.answers[strings.TrimSuffix(r.URL.Path+"?"+r.URL.Query().Get("cursor"), "?")]
		switch {
		case given != password:
			answer = "401"
		case f.down:
			answer = "503"
		case r.Method != http.MethodGet:
			f.changes = append(f.changes, r.Method+" "+r.URL.Path)
			answer = cmp.Or(answer, "{}")
		case r.URL.Path == f.streamPath:
			events = make(chan string, 100)
			f.clients = append(f.clients, events)
		}
	})
	if events == nil {
		code := map[string]int{"": 404, "401": 401, "503": 503}[answer]
		out.WriteHeader(cmp.Or(code, 200))
		_, _ = io.WriteString(out, answer)
		return
	}
	out.Header().Set("Content-Type", "text/event-stream")
	for event, open := ": heartbeat", true; open; {
		_, _ = io.WriteString(out, event+"\n\n")
		_ = http.NewResponseController(out).Flush()
		select {
		case event, open = <-events:
		case <-r.Context().Done():
			return
		}
	}
}

// now returns a time in milliseconds that is later than any before.
func (f *fixture) now() (now int64) {
	f.locked(func() {
		f.clock = max(f.clock, time.Now().UnixMilli()) + 1
		now = f.clock
	})
	return now
}

func (f *fixture) answer(path, format string, args ...any) {
	f.locked(func() { f.answers[path] = fmt.Sprintf(format, args...) })
}

func (f *fixture) send(format string, args ...any) {
	f.locked(func() {
		for _, client := range f.clients {
			client <- "data: " + fmt.Sprintf(format, args...)
		}
	})
}

// event sends a numbered event of version 2.
func (f *fixture) event(kind, session, members string) {
	f.seq[session]++
	f.send(`{"id":"evt_%d","created":%[1]d,"type":%q,"data":{"sessionID":%q,%s},"durable":{"aggregateID":%[3]q,"seq":%[5]d}}`,
		f.now(), kind, session, members, f.seq[session])
}

// call sends the start of a call and, unless it is empty, the metadata of its result.
// It returns the message that the server would store.
func (f *fixture) call(session, id, tool, input, result string) (stored string) {
	ids := fmt.Sprintf(`"assistantMessageID":"m","id":%q,`, id)
	at := f.now()
	f.event("session.tool.input.started", session, ids+fmt.Sprintf(`"name":%q`, tool))
	f.event("session.tool.called", session, ids+`"input":`+input)
	status := "running"
	if result != "" {
		status = "completed"
		f.event("session.tool.success", session, ids+`"metadata":`+result)
	}
	return fmt.Sprintf(`{"id":"m","type":"assistant","time":{"created":%d},"content":[{"type":"tool","id":%q,"name":%q,"time":{"ran":%[1]d},`+
		`"state":{"status":%[4]q,"input":%s,"metadata":%s}}]}`, at, id, tool, status, input, cmp.Or(result, "{}"))
}

// goDown ends the event streams, and makes every request fail.
func (f *fixture) goDown() {
	f.locked(func() { f.down = true })
	f.dropStreams()
}

// comeUp undoes goDown.
func (f *fixture) comeUp() {
	f.locked(func() { f.down = false })
}

// dropStreams ends the event streams, which makes a follower reconnect.
func (f *fixture) dropStreams() {
	f.locked(func() {
		for _, client := range f.clients {
			close(client)
		}
		f.clients = nil
	})
}

// follow starts a follower, and waits for a message from it that contains a given text.
func (f *fixture) follow(message string) (stop func()) {
	config := f.config
	js := f.Connect()
	controlConn := make(chan *nats.Conn, 1)
	controlConn <- js.Conn()
	sink := spool.NewSink(context.Background(), spool.SinkConfig{Connect: func(context.Context) (jetstream.JetStream, error) { return js, nil }})
	config.Sink = sink
	config.ControlConn = controlConn
	stop = f.Go(func(ctx context.Context) error {
		return cmp.Or(opencode.Follow(ctx, config), sink.Close(time.Minute))
	})
	f.awaitMessage(message)
	return stop
}

// awaitMessage waits for a message that contains a text, and then discards all messages so far.
func (f *fixture) awaitMessage(text string) {
	f.t.Helper()
	logtest.Until(f.t, "the message "+text, func() (found bool) {
		f.locked(func() {
			found = slices.ContainsFunc(f.messages, func(message string) bool { return strings.Contains(message, text) })
			if found {
				f.messages = nil
			}
		})
		return found
	})
}

// expect waits for the tasks to be these, as "id status cause", and no others.
func (f *fixture) expect(want ...string) {
	f.t.Helper()
	var got []string
	defer func() {
		if !slices.Equal(got, want) {
			f.t.Logf("the tasks are %q", got)
		}
	}()
	logtest.Until(f.t, fmt.Sprintf("the tasks %q", want), func() bool {
		got = nil
		for _, task := range f.Tasks() {
			got = append(got, strings.TrimSpace(fmt.Sprint(task.TaskID, " ", task.Status, " ", task.EndCause)))
		}
		slices.Sort(got)
		return slices.Equal(got, want)
	})
}

func (f *fixture) task(name string) tasklog.Task {
	f.t.Helper()
	task, err := f.Client.Get(f.t.Context(), name)
	if err != nil {
		f.t.Fatal(err)
	}
	return task
}
