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

// threeEndings returns a log in which b1, b2 and b3 ended by one event, and the config of a name that has
// been given no notice.
func threeEndings(t *testing.T) (*logtest.Log, Config) {
	t.Parallel()
	l := logtest.New(t)
	l.Import(agenttest.Frames("s", "inventory b1 b2 b3"))
	l.Tasks()
	return l, Config{Name: "n", Since: time.Unix(1, 0)}
}

// takeAll takes the notices that are due, and returns the agent's id of each one's task.
func takeAll(t *testing.T, l *logtest.Log, config Config) (tasks []string) {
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
		all = append(all, takeAll(t, l, config)...)
		l.Rebuild(protocol.RebuildRequest{})
	}
	slices.Sort(all)
	if !slices.Equal(all, []string{"b1", "b2", "b3"}) {
		t.Errorf("got %v", all)
	}
}

func TestEndingsComeInPages(t *testing.T) {
	l, _ := threeEndings(t)
	request := protocol.EndingsRequest{Limit: 2}
	seen := map[string]bool{}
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
	if got := takeAll(t, l, config); len(got) != 3 {
		t.Errorf("got %v", got)
	}
}

func TestAStalePositionIsNotWritten(t *testing.T) {
	l, config := threeEndings(t)
	r := NewReader(l.JS, config)
	before, err := r.loadPosition(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	takeAll(t, l, config)
	if _, err := r.writePosition(t.Context(), before, before.After, noLease); !errors.Is(err, errStalePosition) {
		t.Errorf("a stale position was written: %v", err)
	}
}

func TestAHandlerHoldsTheNameUntilItDies(t *testing.T) {
	l, config := threeEndings(t)
	js := l.Connect()
	crashing := NewReader(js, config)
	crashing.lease = time.Hour
	var interrupted string
	_ = crashing.Handle(t.Context(), func(_ context.Context, n *Notice) error {
		interrupted = n.Notice.ID
		js.Conn().Close() // to the log, this is the same as a crash
		return nil
	})
	if got := takeAll(t, l, config); got != nil {
		t.Errorf("during the lease, another reader got %v", got)
	}

	// The lease is brought to its end, and another handler takes over from the same notice.
	successor := NewReader(l.JS, config)
	p, _ := successor.loadPosition(t.Context())
	if _, err := successor.writePosition(t.Context(), p, p.After, time.Now().Add(50*time.Millisecond)); err != nil {
		t.Fatal(err)
	}
	var ids []string
	err := successor.Handle(t.Context(), func(_ context.Context, n *Notice) error {
		ids = append(ids, n.Notice.ID)
		return nil
	})
	if err != nil || len(ids) != 3 || ids[0] != interrupted {
		t.Errorf("after %s, got %v, %v", interrupted, ids, err)
	}
}

func TestASlowHandlerRenewsItsLeaseThroughARestart(t *testing.T) {
	l, config := threeEndings(t)
	config.Follow = true
	config.Limit = 1
	r := NewReader(l.JS, config)
	r.lease = 60 * time.Millisecond
	err := r.Handle(t.Context(), func(ctx context.Context, _ *Notice) error {
		first, _ := r.readPosition(ctx)
		l.Stop()
		l.Start()
		logtest.Until(t, "the lease is renewed", func() bool {
			now, err := r.readPosition(ctx)
			return err == nil && now.revision > first.revision+1
		})
		return nil
	})
	if rest := takeAll(t, l, Config{Name: "n"}); err != nil || len(rest) != 2 {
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

func TestTheCommandInANoticeNamesOneTask(t *testing.T) {
	for source, want := range map[tasklog.Source]string{tasklog.SourceClaudeCode: "load", "etl": "0123456789"} {
		text := newNotice(&tasklog.TaskEnding{
			Ending: tasklog.Ending{Life: 1, Status: tasklog.StatusFailed},
			Task:   tasklog.Task{ID: "0123456789abcdef", TaskID: "load", Source: source, Status: tasklog.StatusFailed, Summary: strings.Repeat("x", 999)},
		}).Notice.Text
		if !strings.HasPrefix(text, "Task load failed") || !strings.HasSuffix(text, "tasklog show "+want) {
			t.Errorf("%s: %q", source, text)
		}
	}
}
