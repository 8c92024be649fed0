package index

import (
	"fmt"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

func TestFiguresCountEachThingOnce(t *testing.T) {
	f := newStatsFixture(t)
	now := time.UnixMilli(1_700_000_000_000)
	live := func(kind tasklog.Kind, status tasklog.Status, silence time.Duration) {
		f.put(tasklog.Task{Source: "a", Kind: kind, Status: status, LastEventAt: now.Add(-silence)})
	}
	live(tasklog.KindAgent, tasklog.StatusRunning, time.Hour)
	live(tasklog.KindAgent, tasklog.StatusRunning, time.Second)
	live(tasklog.KindShell, tasklog.StatusRunning, time.Hour)
	live(tasklog.KindAgent, tasklog.StatusWaiting, time.Hour)
	resumed := &stored.Task{View: tasklog.Task{ID: formatID(1 << 40), TaskID: "r", Source: "a", Background: true}}
	resumed.Meta.Endings = []tasklog.Ending{
		{Life: 1, Status: tasklog.StatusEnded}, {Life: 2, Status: tasklog.StatusCompleted}, {Life: 1, Status: tasklog.StatusFailed},
	}
	if err := f.putTask(resumed, 5); err != nil {
		t.Fatal(err)
	}
	for i := range maxMetricSources + 2 {
		f.put(tasklog.Task{Source: tasklog.Source(fmt.Sprint("s", i)), Status: tasklog.StatusCompleted, Spent: &tasklog.Spent{Input: 1}})
	}
	f.putRun(&tasklog.Run{ID: "old", Status: tasklog.RunLost, Gaps: 5, SupersededBy: "new"}, 1)
	f.putRun(&tasklog.Run{ID: "new", Status: tasklog.RunLost, Gaps: 2}, 1)

	got, err := f.Figures(protocol.MetricsRequest{StalledAfterMS: time.Minute.Milliseconds()}, now)
	if err != nil || got.StalledTasks != 1 || got.WaitingTasks != 1 || got.LostRuns != 1 || got.Gaps != 2 || len(got.Sources) != maxMetricSources+1 {
		t.Fatalf("got %+v and %v", got, err)
	}
	if rest := got.Sources[0]; rest.Name != otherSources || rest.Spent.Input != 3 {
		t.Errorf("the sources beyond the limit give %+v", rest)
	}
	if endings := fmt.Sprint(got.Sources[1].Endings); endings != "map[completed:1 ended:0 failed:1 stopped:0]" {
		t.Errorf("a corrected and a resumed life give %s", endings)
	}
}
