package history_test

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/audit/history"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

func at(t *testing.T, l *logtest.Log, session string, p tasklog.Point, visit func(history.Step)) history.Past {
	t.Helper()
	past, err := history.At(t.Context(), eventlog.Open(l.JS), session, p, visit)
	if err != nil {
		t.Fatal(err)
	}
	return past
}

// A task of a saved recording is absent before its start, running until its end, and then as it is now.
func TestTimesOfRecordings(t *testing.T) {
	l := logtest.New(t)
	for _, name := range []string{"multi-turn", "workflow-ok-2.1.267", "bash-fail", "workflow-retry"} {
		frames, err := os.ReadFile("../../../testdata/claude/" + name + ".jsonl")
		if err != nil {
			t.Fatal(err)
		}
		l.Import(string(frames))
	}
	for _, now := range l.Tasks() {
		for when, want := range map[time.Time]string{
			now.StartedAt.Add(-time.Millisecond): "absent",
			now.EndedAt.Add(-time.Millisecond):   "running",
			now.EndedAt:                          string(now.Status) + now.Summary,
		} {
			got := "absent"
			if then := at(t, l, now.Session, tasklog.Point{Time: when}, nil).Task(now.TaskID); then != nil {
				got = string(then.Status) + then.Summary
			}
			if got != want {
				t.Errorf("%s is %s at %v, want %s", now.TaskID, got, when, want)
			}
		}
		if then := at(t, l, now.Session, tasklog.Point{Time: time.Now().Add(time.Hour)}, nil).Task(now.TaskID); !reflect.DeepEqual(then, &now) {
			t.Errorf("after its run, %s is %+v, want %+v", now.TaskID, then, now)
		}
	}
}

func TestRunsImportedOutOfOrder(t *testing.T) {
	l := logtest.New(t)
	for _, day := range []int{3, 1} {
		l.Import((&agenttest.Agent{Session: "s", Process: fmt.Sprint(day)}).Frames(fmt.Sprintf(`
			started b%[1]d written_at=2020-01-0%[1]dT10:00:00Z
			notification b%[1]d status=failed written_at=2020-01-0%[1]dT11:00:00Z`, day)))
	}
	past := at(t, l, "s", tasklog.Point{Time: time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)}, nil)
	if tasks := past.Tasks(); len(tasks) != 1 || tasks[0].TaskID != "b1" || !tasks[0].Finished {
		t.Errorf("between the runs, the tasks are %+v", tasks)
	}
}

func TestRunWithoutTimesGoesByItsRecording(t *testing.T) {
	l := logtest.New(t)
	before := time.Now().Add(-time.Second)
	l.Import(agenttest.Frames("s", "init\nstarted b1"))
	if at(t, l, "s", tasklog.Point{Time: before}, nil).Task("b1") != nil || at(t, l, "s", tasklog.Point{Time: time.Now()}, nil).Task("b1") == nil {
		t.Error("the task does not appear when it was recorded")
	}
}

func TestTimeline(t *testing.T) {
	l := logtest.New(t)
	agent := agenttest.Agent{Session: "s"}
	frames := agent.Frames("init\ninventory a1:r1\nstarted a1 run_id=r1\nprogress a1 run_id=r1")
	l.Import(frames)
	l.ImportWith(frames+agent.Frames("init\ninventory\nnotification a1 run_id=r1 status=failed\nstarted a1 run_id=r2"), ingest.Options{KeepOpen: true})

	timeline := history.Timeline{Task: "a1"}
	at(t, l, "s", tasklog.Point{}, timeline.Note)
	var got []string
	for _, c := range timeline.Changes {
		got = append(got, fmt.Sprintf("%d %s>%s %s inferred=%t", c.Life, c.From, c.Status, c.EndCause, c.Inferred))
		if then := at(t, l, "s", tasklog.Point{Seq: c.Event.Seq}, nil).Task("a1"); then.Status != c.Status || then.Life != c.Life {
			t.Errorf("at event %d the task is %s in life %d, and the change says %+v", c.Event.Seq, then.Status, then.Life, c)
		}
	}
	const want = `1 >running  inferred=false
1 running>ended run_closed inferred=true
1 ended>running  inferred=true
1 running>ended dropped inferred=true
1 ended>failed reported inferred=false
2 >running  inferred=false`
	if strings.Join(got, "\n") != want {
		t.Errorf("the changes are\n%s\nwant\n%s", strings.Join(got, "\n"), want)
	}
}
