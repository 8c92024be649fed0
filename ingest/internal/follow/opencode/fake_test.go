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

// world is a log, and a stand-in for an opencode server whose answers have the real one's shapes.
type world struct {
	*logtest.Log
	t      *testing.T
	config opencode.Config
	stream string

	mu      sync.Mutex
	answers map[string]string
	clients []chan string
	down    bool
	// changes holds the requests other than GET, and told the followers' messages.
	changes, told []string
	clock         int64
	seq           map[string]int
}

const password = "sesame"

func newWorld(t *testing.T, stream string) *world {
	t.Parallel()
	w := &world{Log: logtest.New(t), t: t, stream: stream, seq: map[string]int{}, answers: map[string]string{
		"/api/session/active": `{"data":{}}`,
		"/api/info":           `{"pid":1}`,
		"/api/session/root":   `{"data":{"id":"root","location":{"directory":"/p"}}}`,
		"/api/session/kid":    `{"data":{"id":"kid","parentID":"root","title":"Look","location":{"directory":"/p"}}}`,
		"/session/root":       `{"id":"root","directory":"/p"}`,
	}}
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL)
	w.config = opencode.Config{Target: opencode.Target{URL: address, Password: password}, Dir: t.TempDir(), Grace: time.Hour, Tell: func(format string, args ...any) {
		w.locked(func() { w.told = append(w.told, fmt.Sprintf(format, args...)) })
	}}
	return w
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	var answer string
	var events chan string
	_, given, _ := r.BasicAuth()
	w.locked(func() {
		switch answer = w.answers[strings.TrimSuffix(r.URL.Path+"?"+r.URL.Query().Get("cursor"), "?")]; {
		case given != password:
			answer = "401"
		case w.down:
			answer = "503"
		case r.Method != http.MethodGet:
			w.changes, answer = append(w.changes, r.Method+" "+r.URL.Path), cmp.Or(answer, "{}")
		case r.URL.Path == w.stream:
			events = make(chan string, 100)
			w.clients = append(w.clients, events)
		}
	})
	if code := map[string]int{"": 404, "401": 401, "503": 503}[answer]; events == nil {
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
func (w *world) now() (now int64) {
	w.locked(func() { w.clock = max(w.clock, time.Now().UnixMilli()) + 1; now = w.clock })
	return now
}

func (w *world) answer(path, format string, args ...any) {
	w.locked(func() { w.answers[path] = fmt.Sprintf(format, args...) })
}

func (w *world) send(format string, args ...any) {
	w.locked(func() {
		for _, client := range w.clients {
			client <- "data: " + fmt.Sprintf(format, args...)
		}
	})
}

// event sends a numbered event of version 2.
func (w *world) event(kind, session, members string) {
	w.seq[session]++
	w.send(`{"id":"evt_%d","created":%[1]d,"type":%q,"data":{"sessionID":%q,%s},"durable":{"aggregateID":%[3]q,"seq":%[5]d}}`,
		w.now(), kind, session, members, w.seq[session])
}

// call sends the start of a call and, unless it is empty, the metadata of its result.
// It returns the message that the server would store.
func (w *world) call(session, id, tool, input, result string) (stored string) {
	ids, at := fmt.Sprintf(`"assistantMessageID":"m","id":%q,`, id), w.now()
	w.event("session.tool.input.started", session, ids+fmt.Sprintf(`"name":%q`, tool))
	w.event("session.tool.called", session, ids+`"input":`+input)
	status := "running"
	if result != "" {
		status = "completed"
		w.event("session.tool.success", session, ids+`"metadata":`+result)
	}
	return fmt.Sprintf(`{"id":"m","type":"assistant","time":{"created":%d},"content":[{"type":"tool","id":%q,"name":%q,"time":{"ran":%[1]d},`+
		`"state":{"status":%[4]q,"input":%s,"metadata":%s}}]}`, at, id, tool, status, input, cmp.Or(result, "{}"))
}

func (w *world) setDown(down bool) {
	w.locked(func() {
		for _, client := range w.clients {
			close(client)
		}
		w.down, w.clients = down, nil
	})
}

// follow starts a follower, and waits for it to say something.
func (w *world) follow(says string) (stop func()) {
	config, js := w.config, w.Connect()
	orders := make(chan *nats.Conn, 1)
	orders <- js.Conn()
	outbox := spool.NewSink(context.Background(), spool.SinkConfig{Connect: func(context.Context) (jetstream.JetStream, error) { return js, nil }})
	config.Sink, config.Orders = outbox, orders
	stop = w.Go(func(ctx context.Context) error {
		return cmp.Or(opencode.Follow(ctx, config), outbox.Close(time.Minute))
	})
	w.hear(says)
	return stop
}

// hear waits for a message, and forgets those so far.
func (w *world) hear(text string) {
	w.t.Helper()
	logtest.Until(w.t, "the message "+text, func() (heard bool) {
		w.locked(func() {
			if heard = slices.ContainsFunc(w.told, func(message string) bool { return strings.Contains(message, text) }); heard {
				w.told = nil
			}
		})
		return heard
	})
}

// expect waits for the tasks to be these, as "id status cause", and no others.
func (w *world) expect(want ...string) {
	w.t.Helper()
	var got []string
	defer func() {
		if !slices.Equal(got, want) {
			w.t.Logf("the tasks are %q", got)
		}
	}()
	logtest.Until(w.t, fmt.Sprintf("the tasks %q", want), func() bool {
		got = nil
		for _, task := range w.Tasks() {
			got = append(got, strings.TrimSpace(fmt.Sprint(task.TaskID, " ", task.Status, " ", task.EndCause)))
		}
		slices.Sort(got)
		return slices.Equal(got, want)
	})
}

func (w *world) task(name string) tasklog.Task {
	w.t.Helper()
	task, err := w.Client.Get(w.t.Context(), name)
	if err != nil {
		w.t.Fatal(err)
	}
	return task
}
