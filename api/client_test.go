package api_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/projector"
)

func names(tasks []tasklog.Task) string {
	var ids []string
	for _, task := range tasks {
		ids = append(ids, task.TaskID)
	}
	return strings.Join(ids, " ")
}

func importRecording(t *testing.T, log *logtest.Log, name string) {
	t.Helper()
	data, err := os.ReadFile("../testdata/claude/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	log.Import(string(data))
}

func TestFilters(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	old := log.ImportWith(agenttest.Frames("old", `
		init
		started b1 is_backgrounded=true written_at=2025-01-01T00:00:00Z description="Run the TESTS"
		notification b1 status=failed summary="3 specs broke"
		started b2 written_at=2025-01-02T00:00:00Z
		started a1 is_backgrounded=true written_at=2025-01-03T00:00:00Z
		notification a1 status=completed usage.total_tokens=500
		result
		init
		result`), ingest.Options{Labels: map[string]string{"ci": "nightly", "pr": "7"}})
	log.ImportWith(agenttest.Frames("new", `
		init
		started w1 written_at=2025-02-01T00:00:00Z
		progress w1 usage.total_tokens=20
		started b3 is_backgrounded=true ambient=true written_at=2025-02-02T00:00:00Z
		started b4 is_backgrounded=true parent_task_id=w1 written_at=2025-02-03T00:00:00Z`), ingest.Options{KeepOpen: true})
	day := func(month, day int) time.Time { return time.Date(2025, time.Month(month), day, 0, 0, 0, 0, time.UTC) }

	for _, c := range []struct {
		filter tasklog.Filter
		want   string
		hidden int
	}{
		{tasklog.Filter{}, "b4 w1 a1 b1", 2},
		{tasklog.Filter{All: true}, "b4 b3 w1 a1 b2 b1", 0},
		{tasklog.Filter{Status: []tasklog.Status{tasklog.StatusFailed, tasklog.StatusEnded}}, "b1", 1},
		{tasklog.Filter{Kind: []tasklog.Kind{tasklog.KindAgent, tasklog.KindWorkflow}}, "w1 a1", 0},
		{tasklog.Filter{Source: []tasklog.Source{tasklog.SourceLich}}, "", 0},
		{tasklog.Filter{Session: "ne"}, "b4 w1", 1},
		{tasklog.Filter{Run: old.Runs[0][:6]}, "a1 b1", 1},
		{tasklog.Filter{Parent: "w1"}, "b4", 0},
		{tasklog.Filter{Labels: map[string]string{"ci": "nightly", "pr": "7"}}, "a1 b1", 1},
		{tasklog.Filter{Labels: map[string]string{"ci": "nightly", "pr": "8"}}, "", 0},
		{tasklog.Filter{Since: day(1, 3), Until: day(2, 3)}, "w1 a1", 1},
		{tasklog.Filter{Text: "the tests"}, "b1", 0},
		{tasklog.Filter{Text: "SPECS"}, "b1", 0},
		{tasklog.Filter{Current: true}, "b4 w1", 0},
		{tasklog.Filter{SilentSince: day(3, 1)}, "w1", 0},
	} {
		list, err := log.Client.List(t.Context(), c.filter, api.ListOptions{})
		if err != nil || names(list.Tasks) != c.want || list.Total != len(list.Tasks) || list.Hidden != c.hidden {
			t.Errorf("%+v: got %q of %d with %d hidden, want %q with %d hidden (%v)", c.filter, names(list.Tasks), list.Total, list.Hidden, c.want, c.hidden, err)
		}
	}
	if list, err := log.Client.List(t.Context(), tasklog.Filter{}, api.ListOptions{Sort: api.ByTokens, Limit: 3}); err != nil || names(list.Tasks) != "a1 w1 b4" {
		t.Errorf("by tokens: %+v, %v", list, err)
	}
	if _, err := log.Client.List(t.Context(), tasklog.Filter{Status: []tasklog.Status{"broken"}}, api.ListOptions{}); !errors.Is(err, api.ErrInvalid) {
		t.Errorf("an unknown status gave %v", err)
	}
}

func TestASessionsWholeIDIsNoPrefix(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	log.Import(agenttest.Frames("job1", "started b1") + agenttest.Frames("job10", "started b2"))
	for session, want := range map[string]int{"job": 2, "job1": 1, "job10": 1} {
		tasks, tasksErr := log.Client.List(t.Context(), tasklog.Filter{All: true, Session: session}, api.ListOptions{})
		runs, runsErr := log.Client.Runs(t.Context(), tasklog.RunFilter{Session: session}, api.ListOptions{})
		if err := errors.Join(tasksErr, runsErr); err != nil {
			t.Fatal(err)
		}
		if tasks.Total != want || runs.Total != want {
			t.Errorf("%s has %d tasks and %d runs, want %d of each", session, tasks.Total, runs.Total, want)
		}
	}
}

func TestPagesNeitherShiftNorRepeat(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	var script string
	for i := range 120 {
		script += fmt.Sprintf("progress a%d usage.total_tokens=%d is_backgrounded=true\n", i, i%7)
	}
	log.Import(agenttest.Frames("s", script))
	for _, sort := range []api.Sort{api.ByTime, api.ByTokens, api.BySpent} {
		whole, err := log.Client.List(t.Context(), tasklog.Filter{}, api.ListOptions{Sort: sort, Limit: -1})
		if err != nil {
			t.Fatal(err)
		}
		var paged []tasklog.Task
		for options := (api.ListOptions{Sort: sort, Limit: 17}); ; {
			page, err := log.Client.List(t.Context(), tasklog.Filter{}, options)
			if err != nil {
				t.Fatal(err)
			}
			paged = append(paged, page.Tasks...)
			options.Page = page.Next
			if page.Next == "" {
				break
			}
			log.Import(agenttest.Frames(page.Next, "progress a-new usage.total_tokens=99 is_backgrounded=true"))
		}
		if diff := cmp.Diff(names(whole.Tasks), names(paged)); diff != "" {
			t.Errorf("by %s: %s", sort, diff)
		}
	}
}

func TestAListMayTakeSeveralReplies(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	const total = protocol.MaxLimit + 20
	var script strings.Builder
	for i := range total {
		fmt.Fprintf(&script, "started b%d is_backgrounded=true\n", i)
	}
	log.Import(agenttest.Frames("s", script.String()))
	log.Tasks()
	for limit, want := range map[int]int{0: 50, total - 10: total - 10, total + 10: total, -1: total} {
		list, err := log.Client.List(t.Context(), tasklog.Filter{}, api.ListOptions{Limit: limit})
		if err != nil {
			t.Fatal(err)
		}
		if len(list.Tasks) != want || list.Total != total || (list.Next == "") != (want == total) {
			t.Errorf("limit %d gave %d of %d, and the next page %q", limit, len(list.Tasks), list.Total, list.Next)
		}
	}
}

func TestNames(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	log.Import(agenttest.Frames("s", "init\nstarted b1\nstarted b12\nstarted a-same\nstarted k7 task_id=\"odd id.*\""))
	log.Import(agenttest.Frames("t", "init\nstarted a-same"))
	b12, _ := log.Client.Get(t.Context(), "b12")
	for name, want := range map[string]string{"b1": "b1", b12.ID: "b12", b12.ID[:9]: "b12", "odd": "odd id.*"} {
		if task, err := log.Client.Get(t.Context(), name); err != nil || task.TaskID != want {
			t.Errorf("%q gave %q, want %q (%v)", name, task.TaskID, want, err)
		}
	}
	for name, want := range map[string]error{"b": api.ErrAmbiguous, "a-same": api.ErrAmbiguous, "nope": api.ErrNotFound, "": api.ErrInvalid} {
		if _, err := log.Client.Get(t.Context(), name); !errors.Is(err, want) {
			t.Errorf("%q gave %v, want %v", name, err, want)
		}
	}
}

func TestAForksGuessesAreCopiesInEitherOrder(t *testing.T) {
	t.Parallel()
	for _, order := range [][]string{{"sigterm", "sigterm-fork"}, {"sigterm-fork", "sigterm"}} {
		log := logtest.New(t)
		importRecording(t, log, order[0])
		importRecording(t, log, order[1])
		list, err := log.Client.List(t.Context(), tasklog.Filter{}, api.ListOptions{})
		if err != nil || len(list.Tasks) != 3 {
			t.Fatalf("%v: %+v, %v", order, list, err)
		}
		copies := 0
		for _, task := range log.Tasks() {
			original, err := log.Client.Get(t.Context(), task.TaskID)
			if err != nil || original.EndCause == tasklog.EndOrphaned || task.ID != original.ID && task.SameAs != original.ID {
				t.Errorf("%v: %s is the same as %q, and its name gives %s (%v)", order, task.ID, task.SameAs, original.ID, err)
			}
			if task.SameAs != "" {
				copies++
			}
		}
		if copies != 3 {
			t.Errorf("%v: %d copies", order, copies)
		}
	}
}

// A stream allows 1,000 consumers, and one that is not deleted outlives its reader.
func TestShortLivedReadersInARowAreAllServed(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	log.Import(agenttest.Frames("s", "init\ninventory b1"))
	readers := 5000
	if testing.Short() {
		readers = 100
	}
	for i := range readers {
		var err error
		if i%2 == 0 {
			for _, err = range log.Client.Replay(t.Context(), api.ReplayOptions{Follow: true}) {
				break
			}
		} else {
			for _, err = range log.Client.Watch(t.Context(), tasklog.Filter{}, "") {
				break
			}
		}
		if err != nil {
			t.Fatalf("reader %d: %v", i, err)
		}
	}
	logtest.Until(t, "only the projector's consumer is left", func() bool {
		info, err := eventlog.Open(log.JS).Info(t.Context())
		return err == nil && info.State.Consumers == 1
	})
}

func TestReplayGoesOnIntoLiveEventsAcrossARestart(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	agent := agenttest.Agent{Session: "s"}
	text := agent.Frames("init\ninventory b1 b2\nprogress b2")
	log.Import(agenttest.Frames("other", "init"))
	run := log.ImportWith(text, ingest.Options{KeepOpen: true}).Runs[0]
	var ordinals []uint64
	for e, err := range api.New(log.Connect()).Replay(t.Context(), api.ReplayOptions{Run: run, Follow: true}) {
		if err != nil {
			t.Fatal(err)
		}
		if !e.Type.FromService() {
			ordinals = append(ordinals, e.Ordinal)
		}
		if e.Type == tasklog.EventRunClosed {
			break
		} else if e.Ordinal == 4 {
			log.Stop()
			log.Start()
			log.Import(text + agent.Frames("inventory b2"))
		}
	}
	if diff := cmp.Diff([]uint64{1, 2, 3, 4, 5, 6}, ordinals); diff != "" {
		t.Error(diff)
	}

	var history []string
	for step, err := range log.Client.History(t.Context(), "b1", api.HistoryOptions{}) {
		if err != nil {
			t.Fatal(err)
		}
		history = append(history, fmt.Sprint(step.Event.Ordinal, " ", step.Task.Status, " ", step.Task.Settled))
	}
	if len(history) != 3 || history[0] != "3 running false" || history[1] != "5 ended false" || !strings.HasSuffix(history[2], "ended true") {
		t.Errorf("the history of b1 is %q", history)
	}
}

func TestStatusWithoutAServiceSaysSo(t *testing.T) {
	t.Parallel()
	log := logtest.NewBare(t)
	log.Project(projector.Config{})
	log.Import(agenttest.Frames("s", "started b1"))
	// A projector tells recorders their positions before it is active.
	logtest.Until(t, "the projector is active", func() bool {
		_, err := protocol.Projector.CallOnce(t.Context(), log.JS.Conn(), struct{}{})
		return err == nil
	})
	health, err := log.Client.Status(t.Context())
	if err != nil || !health.Unserved || health.Projector == nil || health.LastSeq == 0 {
		t.Fatalf("got %+v, %v", health, err)
	}
	log.Serve()
	log.Tasks()
	health, err = log.Client.Status(t.Context())
	if err != nil || health.Unserved || health.Runs != 1 {
		t.Errorf("with a service, got %+v, %v", health, err)
	}
}

func TestCountAndRunHistoryKeepToTheirRun(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	process := func(name, script string) string {
		return log.Import((&agenttest.Agent{Session: "s", Process: name}).Frames(script)).Runs[0]
	}
	process("1", "started b1 is_backgrounded=true\nnotification b1 status=completed")
	run := process("2", "started b2 is_backgrounded=true\nnotification b2 status=failed\nstarted b3")

	counts, err := log.Client.Count(t.Context(), run)
	if err != nil || len(counts.Tasks) != 1 || counts.Tasks[tasklog.StatusFailed] != 1 || counts.Hidden != 1 {
		t.Errorf("got the counts %+v, %v", counts, err)
	}
	var steps []string
	for step, err := range log.Client.RunHistory(t.Context(), run[:8], api.HistoryOptions{}) {
		if err != nil {
			t.Fatal(err)
		}
		if step.Task != nil {
			steps = append(steps, step.Task.TaskID+":"+string(step.Task.Status))
		} else {
			steps = append(steps, string(step.Event.Type))
		}
	}
	if got, want := strings.Join(steps, " "), "run_opened b2:running b2:failed b3:running run_closed"; got != want {
		t.Errorf("got the steps %q, want %q", got, want)
	}
}

func TestACancelledRebuildDoesNotBlameTheProjector(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := api.New(logtest.NewBare(t).JS).Rebuild(ctx, api.RebuildOptions{})
	if !errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "projector") {
		t.Errorf("the error is %v", err)
	}
}
