package ingest_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
	"github.com/tasklog-dev/tasklog/projector/fold"
)

// newPoster returns a poster on a connection of its own, as another server of the log would have.
func newPoster(t *testing.T, l *logtest.Log, options ingest.Options) *ingest.Poster {
	t.Helper()
	poster, err := ingest.NewPoster(l.Connect(), options)
	if err != nil {
		t.Fatal(err)
	}
	return poster
}

func mustPost(t *testing.T, poster *ingest.Poster, frames ...ingest.Frame) []string {
	t.Helper()
	runs, err := poster.Post(t.Context(), frames...)
	if err != nil {
		t.Error(err)
	}
	return runs
}

// loggedFrames returns the data of every frame in the log.
func loggedFrames(t *testing.T, l *logtest.Log) (frames []string) {
	t.Helper()
	for event, err := range l.Client.Replay(t.Context(), api.ReplayOptions{}) {
		if err != nil {
			t.Fatal(err)
		}
		if event.Type == tasklog.EventFrame {
			frames = append(frames, string(event.Data))
		}
	}
	return frames
}

func statusFrame(id, task string, status tasklog.Status) ingest.Frame {
	return ingest.Frame{ID: id, Source: "etl", Session: "s", Task: task, Status: status}
}

func TestRetriedPosts(t *testing.T) {
	t.Parallel()
	l := logtest.New(t)
	poster := newPoster(t, l, ingest.Options{})
	withIDs := []ingest.Frame{statusFrame("1", "a", tasklog.StatusRunning), statusFrame("2", "a", tasklog.StatusFailed)}
	withoutIDs := []ingest.Frame{statusFrame("", "b", tasklog.StatusRunning), statusFrame("", "b", tasklog.StatusFailed)}

	mustPost(t, poster, withIDs[0]) // The log has the start of a post, as after a failure.
	mustPost(t, poster, withIDs...)
	mustPost(t, poster, withIDs...)
	if frames := loggedFrames(t, l); len(frames) != 2 {
		t.Errorf("direct retries stored %q", frames)
	}
	mustPost(t, poster, withoutIDs...)
	mustPost(t, poster, withoutIDs...)
	mustPost(t, poster, withIDs...)
	lives := map[string]int{}
	for _, task := range l.Tasks() {
		lives[task.TaskID] = task.Life
	}
	if lives["a"] != 1 || lives["b"] != 2 {
		t.Errorf("the lives are %v", lives)
	}
}

func TestConcurrentPostsMakeOneRunInOrder(t *testing.T) {
	t.Parallel()
	l := logtest.New(t)
	posters := []*ingest.Poster{newPoster(t, l, ingest.Options{}), newPoster(t, l, ingest.Options{}), newPoster(t, l, ingest.Options{})}
	// The first writer's one post needs several batches, and has to get past the others.
	const writers, framesEach, largePost = 6, 30, 2500
	var group sync.WaitGroup
	for writer := range writers {
		total, perPost := framesEach, 3
		if writer == 0 {
			total, perPost = largePost, largePost
		}
		group.Go(func() {
			var frames []ingest.Frame
			for i := range total {
				frames = append(frames, ingest.Frame{Source: "etl", Session: "s", Task: fmt.Sprint(writer), Activity: fmt.Sprint(i)})
				if len(frames) == perPost {
					mustPost(t, posters[writer%len(posters)], frames...)
					frames = nil
				}
			}
		})
	}
	group.Wait()

	frames := loggedFrames(t, l)
	next := map[string]int{}
	for _, frame := range frames {
		task := wire.Peek([]byte(frame), "task")
		if wire.Peek([]byte(frame), "activity") != fmt.Sprint(next[task]) {
			t.Fatalf("got %s in place of frame %d", frame, next[task])
		}
		next[task]++
	}
	list, err := l.Client.Runs(t.Context(), tasklog.RunFilter{}, api.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if len(frames) != largePost+(writers-1)*framesEach || len(list.Runs) != 1 || list.Runs[0].Gaps > 0 || list.Runs[0].Status != tasklog.RunOpen {
		t.Errorf("got %d frames, in the runs %+v", len(frames), list.Runs)
	}
}

func TestAPostedRunIsLostAfterItsSilence(t *testing.T) {
	t.Parallel()
	l := logtest.New(t)
	poster := newPoster(t, l, ingest.Options{})
	mustPost(t, poster,
		ingest.Frame{Source: "etl", Session: "patient", Task: "a"},
		ingest.Frame{Source: "etl", Session: "s", Task: "b", LostAfterMS: 1000})
	logtest.Until(t, "one task is lost and the other runs", func() bool {
		causes := map[string]tasklog.EndCause{}
		for _, task := range l.Tasks() {
			causes[task.TaskID] = task.EndCause
		}
		return len(causes) == 2 && causes["a"] == "" && causes["b"] == tasklog.EndRunLost
	})
}

func TestPostsAreRedactedButForTheirNames(t *testing.T) {
	t.Parallel()
	l := logtest.New(t)
	const frame = `{"tasklog":1,"source":"acme","session":"acme","id":"acme","task":"acme","parent":"acme-2","live":["acme"],` +
		`"title":"@","user_id":"@","extra":{"source":"@","task":["@"],"id":"@"}}`
	_, err := newPoster(t, l, ingest.Options{Redact: []string{"acme"}}).PostLines(t.Context(), strings.NewReader(strings.ReplaceAll(frame, "@", "acme")))
	if frames := loggedFrames(t, l); err != nil || frames[0] != strings.ReplaceAll(frame, "@", "[redacted]") {
		t.Errorf("got %q, %v", frames, err)
	}
}

func TestAPostRidesOutAShortOutage(t *testing.T) {
	t.Parallel()
	l := logtest.New(t)
	poster := newPoster(t, l, ingest.Options{})
	l.Stop()
	var group sync.WaitGroup
	group.Go(func() { mustPost(t, poster, statusFrame("1", "a", tasklog.StatusRunning)) })
	l.Start()
	group.Wait()
	if frames := loggedFrames(t, l); len(frames) != 1 {
		t.Errorf("got %q", frames)
	}
}

// FuzzOpenFrames decodes and folds any text. Whatever the decoder stores, the fold must be able to read.
func FuzzOpenFrames(f *testing.F) {
	const head = `{"tasklog":1,"source":"a","session":"s",`
	f.Add(head + `"id":"1","task":"t","status":"running","live":["t","u"],"background":false}` + "\n" +
		head + `"task":"t","status":"failed","workflow":{"phases":[{"index":1}],"agents":[{"index":1,"phase":1}]}}` + "\n" +
		head + `"id":"2","live":[],"close":true}` + "\n" + head + `"task":"u","status":"done"}` + "\n" + head + `"task":"u","status":"pending"}`)
	f.Fuzz(func(t *testing.T, text string) {
		sessions := map[string]*fold.Session{}
		for event, err := range ingest.Decode(strings.NewReader(text), ingest.Options{OmitContent: true, NoRedact: true}) {
			if err != nil {
				break
			}
			if sessions[event.Session] == nil {
				sessions[event.Session] = fold.NewSession(event.Session)
			}
			session := sessions[event.Session]
			session.Apply(&event)
			if event.Dialect == "open" && session.Run(event.Run).Unreadable > 0 {
				t.Fatalf("the fold cannot read %s", event.Data)
			}
			for _, task := range session.Tasks() {
				if task.Finished != (task.EndCause != "") || task.Source == "" {
					t.Fatalf("got %+v", task)
				}
			}
		}
	})
}
