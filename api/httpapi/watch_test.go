package httpapi

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// watcher is a client of server-sent events. Like a browser, it acts on whole events and keeps the last id.
type watcher struct {
	t      *testing.T
	tasks  map[string]tasklog.Task
	lastID string
	resets int
	// seen holds the id of every event since the last reset.
	seen map[string]bool
}

// read applies events until isDone returns true or the stream ends.
func (w *watcher) read(stream io.Reader, isDone func(tasklog.Change) bool) {
	fields := map[string]string{}
	lines := bufio.NewReader(stream)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		if line != "\n" {
			name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
			fields[name] = value
			continue
		}
		// An empty line ends an event, or a keep-alive, which has no data.
		if fields["data"] == "" {
			continue
		}
		change := w.apply(fields)
		if isDone(change) {
			return
		}
		clear(fields)
	}
}

// apply checks one event, updates the watcher's tasks, and returns the event's change.
func (w *watcher) apply(fields map[string]string) tasklog.Change {
	var change tasklog.Change
	err := codec.Unmarshal([]byte(fields["data"]), &change)
	matchesData := fields["id"] == string(change.Cursor) && fields["event"] == string(change.Type)
	if err != nil || !matchesData {
		w.t.Errorf("the event %.200v does not match its data (%v)", fields, err)
	}
	w.lastID = fields["id"]
	switch change.Type {
	case tasklog.ChangeReset:
		w.tasks = map[string]tasklog.Task{}
		w.seen = map[string]bool{}
		w.resets++
	case tasklog.ChangeTask:
		if w.seen[w.lastID] {
			w.t.Errorf("change %s came twice", w.lastID)
		}
		w.tasks[change.ID] = *change.Task
		w.seen[w.lastID] = true
	}
	return change
}

// resume connects with the last id. The cursor in the address is one that a browser would keep sending.
func (w *watcher) resume(s *testServer, isDone func(tasklog.Change) bool) {
	response := s.open("GET /v1/watch?all=true&cursor=old-1", "Last-Event-ID", w.lastID)
	defer response.Body.Close()
	w.read(response.Body, isDone)
}

func isSynced(change tasklog.Change) bool { return change.Type == tasklog.ChangeSynced }

func (w *watcher) checkHoldsAllViews(s *testServer) {
	w.t.Helper()
	want := map[string]tasklog.Task{}
	for _, task := range s.Tasks() {
		want[task.ID] = task
	}
	if !reflect.DeepEqual(w.tasks, want) {
		w.t.Errorf("the watcher's %d tasks are not the %d stored views", len(w.tasks), len(want))
	}
}

func TestWatchResumesWithNoGap(t *testing.T) {
	l := logtest.New(t)
	servers := []*testServer{serve(t, l, Config{}), serve(t, l, Config{})}
	random := rand.New(rand.NewPCG(1, 2))
	w := &watcher{t: t}
	agent := &agenttest.Agent{Session: "s1"}
	var text string
	for round := range 30 {
		text += agent.Frames(fmt.Sprintf("started a%d\nstarted b%[1]d\nprogress a%d usage.total_tokens=%[1]d\n"+
			`notification b%[3]d status=completed summary="x\n\nevent: reset\ndata: {}\n\n"`, round, random.IntN(round+1), random.IntN(round+1)))
		l.ImportWith(text, ingest.Options{KeepOpen: true})
		if round == 15 {
			l.Rebuild(protocol.RebuildRequest{})
		}
		left := random.IntN(6)
		w.resume(servers[round%2], func(change tasklog.Change) bool {
			left--
			return left < 0 || isSynced(change)
		})
	}
	w.resume(servers[0], isSynced)
	w.checkHoldsAllViews(servers[0])
	if w.resets != 2 {
		t.Errorf("there were %d resets, want one at the start and one for the rebuild", w.resets)
	}

	// A stream that is open goes through a rebuild too.
	rebuild := sync.OnceFunc(func() { l.Rebuild(protocol.RebuildRequest{}) })
	w.resume(servers[0], func(change tasklog.Change) bool {
		rebuild()
		return w.resets == 3 && isSynced(change)
	})
	w.checkHoldsAllViews(servers[0])
	servers[0].request("GET /v1/watch", "Last-Event-ID", "nonsense").expect(400)
}

func TestAReaderThatNeverReadsIsCutOff(t *testing.T) {
	l := logtest.New(t)
	s := serve(t, l, Config{})
	strict := serve(t, l, withLimits(func(l *limits) { l.writeTimeout = 300 * time.Millisecond }))
	const request = "GET /v1/watch?all=true HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n"
	s.dial(request, token)
	stalled := strict.dial(request, token)

	var others sync.WaitGroup
	watchers := []*watcher{{t: t}, {t: t}, {t: t}}
	for _, w := range watchers {
		others.Go(func() {
			w.resume(s, func(change tasklog.Change) bool {
				return change.Task != nil && change.Task.Session == "last" && change.Task.Settled
			})
		})
	}
	// Tasks are added until they are more than the kernel buffers.
	session := 0
	logtest.Until(t, "the reader is cut off", func() bool {
		var script string
		for i := range 32 {
			script += fmt.Sprintf("notification b%d status=completed summary=%s\n", i, strings.Repeat("x", 16<<10))
		}
		session++
		l.Import(agenttest.Frames(fmt.Sprint("s", session), script))
		l.Tasks()
		return strings.Contains(strict.request("GET /metrics").body, "\ntasklog_http_streams_cut_off_total 1\n")
	})
	l.Import(agenttest.Frames("last", "started k1"))
	others.Wait()

	// What the stalled reader was sent ends in a cursor, from which it gets the rest.
	response, err := http.ReadResponse(bufio.NewReader(stalled), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	late := &watcher{t: t}
	late.read(response.Body, func(tasklog.Change) bool { return false })
	late.resume(s, isSynced)
	if late.resets != 1 {
		t.Errorf("the reader that was cut off saw %d resets", late.resets)
	}
	for _, w := range append(watchers, late) {
		w.checkHoldsAllViews(s)
	}
}

func TestKeepAlivesAndTheLimitOfStreams(t *testing.T) {
	s := serve(t, logtest.New(t), withLimits(func(l *limits) {
		l.keepAlive = 10 * time.Millisecond
		l.maxStreams = 1
	}))
	response := s.open("GET /v1/watch")
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Text() != ": keep-alive" {
		if !lines.Scan() {
			t.Fatal("the stream ended without a keep-alive")
		}
	}
	s.request("GET /v1/watch").expect(503)

	s.Stop()
	if _, err := io.ReadAll(response.Body); err != nil {
		t.Errorf("the stream did not end with NATS: %v", err)
	}
}
