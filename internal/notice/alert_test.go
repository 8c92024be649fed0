package notice

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// post records open frames, each given by its members, in one run that stays open.
type post struct {
	log  *logtest.Log
	text string
}

func newPost(t *testing.T) *post {
	t.Parallel()
	return &post{log: logtest.New(t)}
}

func (p *post) add(members ...string) {
	for _, frame := range members {
		p.text += `{"tasklog":1,"source":"etl","session":"s","kind":"agent",` + frame + "}\n"
	}
	p.log.ImportWith(p.text, ingest.Options{KeepOpen: true})
}

func ago(d time.Duration) string {
	return fmt.Sprintf(`"time":%q`, time.Now().Add(-d).UTC().Format(time.RFC3339Nano))
}

// expect has some readers of one name take its notices at once, and compares them as "task kind".
func expect(t *testing.T, l *logtest.Log, config Config, want ...string) {
	t.Helper()
	var mu sync.Mutex
	var got []string
	note := func(n *Notice) error {
		mu.Lock()
		defer mu.Unlock()
		got = append(got, n.TaskID+" "+string(n.Notice.Kind))
		return nil
	}
	errs := make([]error, 3)
	var readers sync.WaitGroup
	readers.Go(func() { errs[0] = NewReader(l.JS, config).Take(t.Context(), note) })
	readers.Go(func() { errs[1] = NewReader(l.JS, config).Take(t.Context(), note) })
	readers.Go(func() {
		errs[2] = NewReader(l.JS, config).Handle(t.Context(), func(_ context.Context, n *Notice) error { return note(n) })
	})
	readers.Wait()
	slices.Sort(got)
	if err := errors.Join(errs...); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestEachWaitAndStallIsToldOnce(t *testing.T) {
	p := newPost(t)
	config := Config{Name: "n", On: Kinds()[:3], Since: time.Unix(1, 0)}
	p.add(`"task":"asks","status":"waiting",`+ago(time.Hour),
		`"task":"asks-on","status":"waiting"`,
		`"task":"quiet","status":"running",`+ago(time.Hour),
		`"task":"quiet-on","status":"running",`+ago(time.Hour),
		`"task":"busy","status":"running",`+ago(0),
		`"task":"done","status":"completed"`)
	expect(t, p.log, config, "asks waiting", "asks-on waiting", "done ended", "quiet stalled", "quiet-on stalled")
	expect(t, p.log, Config{Name: "endings", Since: config.Since}, "done ended")

	// An alert that cannot be written is put back.
	other := Config{Name: "other", On: []Kind{Waiting}, Filter: tasklog.Filter{Text: "asks-on", Status: []tasklog.Status{tasklog.StatusFailed}}}
	full := errors.New("the disk is full")
	if err := NewReader(p.log.JS, other).Take(t.Context(), func(*Notice) error { return full }); !errors.Is(err, full) {
		t.Fatal(err)
	}
	expect(t, p.log, other, "asks-on waiting")

	p.log.Rebuild(protocol.RebuildRequest{})
	p.log.Stop()
	p.log.Start()
	p.add(`"task":"asks","status":"running",`+ago(time.Minute), `"task":"asks","status":"waiting",`+ago(0),
		`"task":"asks-on","activity":"Still there?"`,
		`"task":"quiet","activity":"One more step",`+ago(30*time.Minute))
	p.log.Tasks() // The projector can take longer to come back than a read waits.
	expect(t, p.log, config, "asks waiting", "quiet stalled")
}

func TestAFollowerIsToldOfNeitherABriefWaitNorHistory(t *testing.T) {
	p := newPost(t)
	p.add(`"task":"brief","status":"waiting",`+ago(0),
		`"task":"old","status":"waiting",`+ago(time.Hour),
		`"task":"old-quiet","status":"running",`+ago(time.Hour),
		`"task":"old-end","status":"failed",`+ago(time.Hour),
		`"task":"undated","status":"failed"`,
		`"task":"new-end","status":"failed",`+ago(0))
	config := Config{Name: "n", On: Kinds()[:3], Since: time.Unix(1, 0), MaxAge: time.Minute, Follow: true, Limit: 2}
	var got []string
	err := NewReader(p.log.JS, config).Handle(t.Context(), func(_ context.Context, n *Notice) error {
		got = append(got, n.TaskID)
		if len(got) == 1 {
			p.add(`"task":"brief","status":"running",`+ago(0), `"task":"long","status":"waiting",`+ago(0))
		}
		return nil
	})
	if err != nil || !slices.Equal(got, []string{"new-end", "long"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestASearchGoesOnFromTheLast(t *testing.T) {
	p := newPost(t)
	p.add(`"task":"early","status":"failed"`, `"task":"hidden","status":"failed","background":false`)
	var request protocol.NoticesRequest
	search := func(want string) {
		t.Helper()
		page, err := protocol.Notices.CallRetrying(t.Context(), p.log.JS.Conn(), request)
		var got []string
		for _, entry := range page.Endings {
			got = append(got, entry.Task.TaskID)
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
		request.Searched = page.Searched
	}
	// The position stays at the start, so a task that is not found again was not examined.
	search("early")
	search("")
	p.add(`"task":"late","status":"failed"`, `"task":"hidden","background":true`)
	search("hidden late")
	p.log.Rebuild(protocol.RebuildRequest{})
	search("early hidden late")
}

func TestOverspendingIsToldOnceForATask(t *testing.T) {
	p := newPost(t)
	spent := func(task, status string, tokens int) string {
		return fmt.Sprintf(`"task":%q,"status":%q,"spent":{"input":%d,"output":0,"cache_read":1,"cache_write":0}`, task, status, tokens-1)
	}
	config := Config{Name: "n", On: []Kind{Spent}, SpentOver: 100}
	p.add(spent("before", "completed", 500))
	expect(t, p.log, config)
	p.add(spent("live", "running", 101), spent("at-budget", "running", 100), spent("over", "completed", 200))
	expect(t, p.log, config, "live spent", "over spent")

	p.log.Rebuild(protocol.RebuildRequest{})
	p.add(spent("live", "completed", 300), spent("over", "running", 400), spent("at-budget", "failed", 150))
	expect(t, p.log, config, "at-budget spent")

	config.SpentOver = 1000
	p.add(spent("over", "running", 2000))
	expect(t, p.log, config, "over spent")
}
