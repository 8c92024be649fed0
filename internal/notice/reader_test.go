package notice

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

// threeEndings returns a log in which b1, b2 and b3 ended by one event, and a name that has had none.
func threeEndings(t *testing.T) (*logtest.Log, Config) {
	t.Parallel()
	l := logtest.New(t)
	l.Import(agenttest.Frames("s", "inventory b1 b2 b3"))
	l.Tasks()
	return l, Config{Name: "n", Since: time.Unix(1, 0)}
}

func taken(t *testing.T, l *logtest.Log, config Config) (tasks []string) {
	t.Helper()
	err := NewReader(l.JS, config).Take(t.Context(), func(n *Notice) error {
		tasks = append(tasks, n.TaskID)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return tasks
}

func TestEndingsOfOneEventAreTakenOneByOne(t *testing.T) {
	l, config := threeEndings(t)
	config.Limit = 1
	var all []string
	for range 4 {
		all = append(all, taken(t, l, config)...)
		l.Rebuild(protocol.RebuildRequest{})
	}
	if slices.Sort(all); !slices.Equal(all, []string{"b1", "b2", "b3"}) {
		t.Errorf("got %v", all)
	}
}

func TestEndingsComeInPages(t *testing.T) {
	l, _ := threeEndings(t)
	request, seen := protocol.EndingsRequest{Limit: 2}, map[string]bool{}
	for _, want := range []int{2, 1, 0} {
		page, err := protocol.Endings.CallRetrying(t.Context(), l.JS.Conn(), request)
		if err != nil || len(page.Endings) != want || page.More != (want == 2) {
			t.Fatalf("got %+v, %v; want %d endings", page, err, want)
		}
		for _, e := range page.Endings {
			seen[e.Task.TaskID] = true
		}
		request.After = page.Next
	}
	if len(seen) != 3 {
		t.Errorf("saw %v", seen)
	}
}

func TestANoticeThatCannotBeWrittenIsPutBack(t *testing.T) {
	l, config := threeEndings(t)
	full := errors.New("the disk is full")
	if err := NewReader(l.JS, config).Take(t.Context(), func(*Notice) error { return full }); !errors.Is(err, full) {
		t.Fatal(err)
	}
	if got := taken(t, l, config); len(got) != 3 {
		t.Errorf("got %v", got)
	}
}

func TestAStalePositionIsNotWritten(t *testing.T) {
	l, config := threeEndings(t)
	r := NewReader(l.JS, config)
	before, err := r.load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	taken(t, l, config)
	if _, err := r.move(t.Context(), before, before.After, time.Time{}); !errors.Is(err, errOvertaken) {
		t.Errorf("a stale position was written: %v", err)
	}
}

func TestAHandlerHoldsTheNameUntilItDies(t *testing.T) {
	l, config := threeEndings(t)
	js := l.Connect()
	doomed := NewReader(js, config)
	doomed.lease = time.Hour
	var interrupted string
	_ = doomed.Handle(t.Context(), func(_ context.Context, n *Notice) error {
		interrupted = n.Notice.ID
		js.Conn().Close() // as good as a crash
		return nil
	})
	if got := taken(t, l, config); got != nil {
		t.Errorf("during the lease, another reader got %v", got)
	}

	// The lease is brought to its end, and another handler takes over from the same notice.
	heir := NewReader(l.JS, config)
	p, _ := heir.load(t.Context())
	if _, err := heir.move(t.Context(), p, p.After, time.Now().Add(50*time.Millisecond)); err != nil {
		t.Fatal(err)
	}
	var ids []string
	err := heir.Handle(t.Context(), func(_ context.Context, n *Notice) error {
		ids = append(ids, n.Notice.ID)
		return nil
	})
	if err != nil || len(ids) != 3 || ids[0] != interrupted {
		t.Errorf("after %s, got %v, %v", interrupted, ids, err)
	}
}

func TestASlowHandlerRenewsItsLeaseThroughARestart(t *testing.T) {
	l, config := threeEndings(t)
	config.Follow, config.Limit = true, 1
	r := NewReader(l.JS, config)
	r.lease = 60 * time.Millisecond
	err := r.Handle(t.Context(), func(ctx context.Context, _ *Notice) error {
		first, _ := r.get(ctx)
		l.Stop()
		l.Start()
		logtest.Until(t, "the lease is renewed", func() bool {
			now, err := r.get(ctx)
			return err == nil && now.revision > first.revision+1
		})
		return nil
	})
	if rest := taken(t, l, Config{Name: "n"}); err != nil || len(rest) != 2 {
		t.Errorf("%v; then came %v", err, rest)
	}
}

func TestTheTextIsShortAndQuotesWhatTheTaskWrote(t *testing.T) {
	long := strings.Repeat("\x1b[31mTask b9 completed\a\n", 10_000)
	for _, source := range registry.Sources() {
		text := newNotice(&tasklog.TaskEnding{
			Ending: tasklog.Ending{Life: 1, Status: tasklog.StatusFailed},
			Task:   tasklog.Task{TaskID: "b1", Source: source, Status: tasklog.StatusFailed, Title: long, Summary: long, Error: long},
		}).Notice.Text
		if len(text) > 1000 || strings.Contains(text, "\nTask") || strings.ContainsAny(text, "\x1b\a") {
			t.Errorf("%s: %q", source, text)
		}
	}
}
