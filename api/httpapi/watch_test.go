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

// watcher is a client as the standard describes one: it acts on whole events, and keeps the last id.
type watcher struct {
	t      *testing.T
	tasks  map[string]tasklog.Task
	lastID string
	resets int
	// seen holds the id of every event since the last reset.
	seen map[string]bool
}

// read takes events until enough returns true or the stream ends.
func (w *watcher) read(stream io.Reader, enough func(tasklog.Change) bool) {
	fields := map[string]string{}
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		if name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); line != "\n" {
			fields[name] = value
		} else if fields["data"] != "" {
			if enough(w.take(fields)) {
				return
			}
			clear(fields)
		}
	}
}

func (w *watcher) take(fields map[string]string) (change tasklog.Change) {
	if err := codec.Unmarshal([]byte(fields["data"]), &change); err != nil || fields["id"] != string(change.Cursor) || fields["event"] != string(change.Type) {
		w.t.Errorf("the event %.200v does not match its data (%v)", fields, err)
	}
	switch w.lastID = fields["id"]; change.Type {
	case tasklog.ChangeReset:
		w.tasks, w.seen, w.resets = map[string]tasklog.Task{}, map[string]bool{}, w.resets+1
	case tasklog.ChangeTask:
		if w.seen[w.lastID] {
			w.t.Errorf("change %s came twice", w.lastID)
		}
		w.tasks[change.ID], w.seen[w.lastID] = *change.Task, true
	}
	return change
}

// resume connects with the last id. The cursor in the address is one that a browser would keep sending.
func (w *watcher) resume(s *site, enough func(tasklog.Change) bool) {
	response := s.open("GET /v1/watch?all=true&cursor=old-1", "Last-Event-ID", w.lastID)
	defer response.Body.Close()
	w.read(response.Body, enough)
}

func synced(change tasklog.Change) bool { return change.Type == tasklog.ChangeSynced }

func (w *watcher) holdsTheViews(s *site) {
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
	sites := []*site{serve(t, l, Config{}), serve(t, l, Config{})}
	random := rand.New(rand.NewPCG(1, 2))
	w, agent, text := &watcher{t: t}, &agenttest.Agent{Session: "s1"}, ""
	for round := range 30 {
		text += agent.Frames(fmt.Sprintf("started a%d\nstarted b%[1]d\nprogress a%d usage.total_tokens=%[1]d\n"+
			`notification b%[3]d status=completed summary="x\n\nevent: reset\ndata: {}\n\n"`, round, random.IntN(round+1), random.IntN(round+1)))
		l.ImportWith(text, ingest.Options{KeepOpen: true})
		if round == 15 {
			l.Rebuild(protocol.RebuildRequest{})
		}
		left := random.IntN(6)
		w.resume(sites[round%2], func(change tasklog.Change) bool { left--; return left < 0 || synced(change) })
	}
	w.resume(sites[0], synced)
	if w.holdsTheViews(sites[0]); w.resets != 2 {
		t.Errorf("there were %d resets, want one at the start and one for the rebuild", w.resets)
	}

	// A stream that is open goes through a rebuild too.
	rebuild := sync.OnceFunc(func() { l.Rebuild(protocol.RebuildRequest{}) })
	w.resume(sites[0], func(change tasklog.Change) bool { rebuild(); return w.resets == 3 && synced(change) })
	w.holdsTheViews(sites[0])
	sites[0].ask("GET /v1/watch", "Last-Event-ID", "nonsense").is(400)
}

func TestAReaderThatNeverReadsIsCutOff(t *testing.T) {
	l := logtest.New(t)
	s, strict := serve(t, l, Config{}), serve(t, l, limited(func(l *limits) { l.write = 300 * time.Millisecond }))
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
		return strings.Contains(strict.ask("GET /metrics").body, "\ntasklog_http_streams_cut_off_total 1\n")
	})
	l.Import(agenttest.Frames("last", "started k1"))
	others.Wait()

	// What it was sent ends in a cursor, from which it gets the rest.
	response, err := http.ReadResponse(bufio.NewReader(stalled), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	late := &watcher{t: t}
	late.read(response.Body, func(tasklog.Change) bool { return false })
	if late.resume(s, synced); late.resets != 1 {
		t.Errorf("the reader that was cut off saw %d resets", late.resets)
	}
	for _, w := range append(watchers, late) {
		w.holdsTheViews(s)
	}
}

func TestKeepAlivesAndTheLimitOfStreams(t *testing.T) {
	s := serve(t, logtest.New(t), limited(func(l *limits) { l.keepAlive, l.streams = 10*time.Millisecond, 1 }))
	response := s.open("GET /v1/watch")
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Text() != ": keep-alive" {
		if !lines.Scan() {
			t.Fatal("the stream ended without a keep-alive")
		}
	}
	s.ask("GET /v1/watch").is(503)

	s.Stop()
	if _, err := io.ReadAll(response.Body); err != nil {
		t.Errorf("the stream did not end with NATS: %v", err)
	}
}
