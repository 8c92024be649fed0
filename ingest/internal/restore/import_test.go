package restore_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/audit/prune"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

var keepOpen = ingest.Options{KeepOpen: true}

// runs returns every run of a log, once its views have caught up.
func runs(t *testing.T, l *logtest.Log) []tasklog.Run {
	t.Helper()
	l.Tasks()
	list, err := l.Client.Runs(t.Context(), tasklog.RunFilter{}, api.ListOptions{Limit: -1})
	if err != nil {
		t.Fatal(err)
	}
	return list.Runs
}

// export returns a bundle of every run of a log.
func export(t *testing.T, l *logtest.Log) (string, *bundle.Summary) {
	t.Helper()
	var file strings.Builder
	summary, err := bundle.Export(t.Context(), eventlog.Open(l.JS), runs(t, l), false, &file)
	if err != nil {
		t.Fatal(err)
	}
	return file.String(), summary
}

// views returns the tasks and the runs of a log as JSON.
func views(t *testing.T, l *logtest.Log) string {
	return string(codec.MustMarshal(l.Tasks())) + string(codec.MustMarshal(runs(t, l)))
}

func audit(t *testing.T, l *logtest.Log, manifest []bundle.Head) *bundle.Audit {
	t.Helper()
	audit, err := bundle.VerifyLog(t.Context(), eventlog.Open(l.JS), manifest)
	if err != nil {
		t.Fatal(err)
	}
	return audit
}

func appendServiceEvent(t *testing.T, l *logtest.Log, run tasklog.Run, kind tasklog.EventType, data string) {
	t.Helper()
	id := eventlog.Run{Session: run.Session, ID: run.ID}
	if _, err := eventlog.Open(l.JS).AppendServiceEvent(t.Context(), id, kind, run.Events, []byte(data)); err != nil {
		t.Fatal(err)
	}
}

func TestRacingImportsOverAnEarlierOneGiveTheSameViewsOnce(t *testing.T) {
	source, target := logtest.New(t), logtest.New(t)
	first, second := agenttest.Agent{Session: "s"}, agenttest.Agent{Session: "s", Process: "2"}
	text := first.Frames("init\nstarted a1 is_backgrounded=true\nstarted b1 is_backgrounded=true")
	source.ImportWith(text, keepOpen)
	appendServiceEvent(t, source, runs(t, source)[0], tasklog.EventStopRequested, `{"task":"b1"}`)
	early, _ := export(t, source)

	// The two runs interleave, one frame needs several messages, and all need several batches.
	source.Import(second.Frames("notification b1 status=stopped\ninit"))
	text += first.Frames(strings.Repeat("progress a1\n", 1500) + "progress a1 description=" + strings.Repeat("x", 1_200_000) + "\nprogress a1 description=y")
	source.ImportWith(text, keepOpen)
	appendServiceEvent(t, source, runs(t, source)[1], tasklog.EventRunLost, "{}")
	whole, summary := export(t, source)

	target.Import(early)
	var group errgroup.Group
	for range 3 {
		group.Go(func() error {
			_, err := ingest.Import(t.Context(), target.JS, strings.NewReader(whole), ingest.Options{})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if report := target.Import(early); report.Stored != 0 || report.Known != 3 {
		t.Errorf("the earlier bundle, again: %+v", report)
	}
	got, want := views(t, target), views(t, source)
	hasServiceEvents := strings.Contains(got, "stop_requested_at") && strings.Contains(got, `"run_lost"`)
	if got != want || !hasServiceEvents {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := audit(t, target, summary.Heads); got.Flaws != nil || got.Events != summary.Events {
		t.Errorf("the bundle has %d events, and the log %+v", summary.Events, got)
	}
}

func TestALogWithItsOwnRecordingGetsOnlyWhatItLacks(t *testing.T) {
	source, target := logtest.New(t), logtest.New(t)
	const start = "init\nstarted b1 is_backgrounded=true\n"
	source.Import(agenttest.Frames("s", start+"notification b1 status=failed"))
	file, _ := export(t, source)

	target.ImportWith(agenttest.Frames("s", start), keepOpen)
	if report := target.Import(file); report.Stored != 1 || report.Known != 2 {
		t.Errorf("got %+v", report)
	}
	if task, run := target.Tasks()[0], runs(t, target)[0]; task.Status != tasklog.StatusFailed || run.Status != tasklog.RunClosed {
		t.Errorf("the task is %s and its run %s", task.Status, run.Status)
	}
	if got := audit(t, target, nil); got.Flaws != nil || got.Events != 5 {
		t.Errorf("got %+v", got)
	}

	other := logtest.New(t)
	other.Import(agenttest.Frames("s", "init\nstarted b2"))
	if _, err := ingest.Import(t.Context(), other.JS, strings.NewReader(file), ingest.Options{}); !errors.Is(err, ingest.ErrRewritten) {
		t.Errorf("a run that differs gave %v", err)
	}
}

func TestAPrunedRunStaysAwayWhileAnotherIsCompleted(t *testing.T) {
	source, target := logtest.New(t), logtest.New(t)
	source.Import(agenttest.Frames("pruned", "init\nstarted b1"))
	appendServiceEvent(t, source, runs(t, source)[0], tasklog.EventStopRequested, `{"task":"b1"}`)
	kept := agenttest.Agent{Session: "kept"}
	text := kept.Frames("init\nstarted b2")
	source.ImportWith(text, keepOpen)
	early, _ := export(t, source)
	source.Import(text + kept.Frames("notification b2 status=failed"))
	whole, _ := export(t, source)

	target.Import(early)
	pruned := slices.DeleteFunc(runs(t, target), func(run tasklog.Run) bool { return run.Session != "pruned" })
	if _, err := prune.Prune(t.Context(), eventlog.Open(target.JS), pruned, func(int) {}); err != nil {
		t.Fatal(err)
	}
	if report := target.Import(whole); report.PrunedRuns != 1 || report.Stored != 1 {
		t.Errorf("got %+v", report)
	}
	for event, err := range target.Client.Replay(t.Context(), api.ReplayOptions{}) {
		if err != nil {
			t.Fatal(err)
		}
		if event.Session == "pruned" && event.Type != tasklog.EventErased {
			t.Errorf("the log has a %s event of the pruned run again", event.Type)
		}
	}
}

// Every later release must read this file. It is never written again.
func TestFormat1StaysReadable(t *testing.T) {
	file, err := os.ReadFile("../../../internal/audit/bundle/testdata/format-1.tasklog")
	if err != nil {
		t.Fatal(err)
	}
	summary, err := bundle.Read(bytes.NewReader(file), nil)
	if err != nil || summary.Digest != "sha256:e53258b56dac59c562517679f3a535ff0a3feff509c078748690c5b3e78574fa" {
		t.Fatalf("got %+v, %v", summary, err)
	}
	l := logtest.New(t)
	l.Import(string(file))
	var got []string
	for _, task := range l.Tasks() {
		got = append(got, fmt.Sprint(task.TaskID, " ", task.Status))
	}
	if fmt.Sprint(got) != "[byq3wopp0 failed]" {
		t.Errorf("got %v", got)
	}
	if flaws := audit(t, l, summary.Heads).Flaws; flaws != nil {
		t.Error(flaws)
	}
}

// testdata/format-2.tasklog holds a run that lost an event, was repaired and was filled. Never write it again.
func TestFormat2StaysReadable(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile("../../../internal/audit/bundle/testdata/format-2.tasklog")
	if err != nil {
		t.Fatal(err)
	}
	l := logtest.New(t)
	l.Import(string(file))
	if tasks := l.Tasks(); len(tasks) != 1 || tasks[0].Status != tasklog.StatusFailed || tasks[0].StartedAt.IsZero() {
		t.Errorf("got %+v", tasks)
	}
	if found := audit(t, l, nil); found.Flaws != nil || len(found.Losses) != 1 || !found.Losses[0].Filled {
		t.Errorf("the audit gave %+v", found)
	}
}

func TestVerifyLogFindsWhatWasDoneToIt(t *testing.T) {
	for _, c := range []struct {
		name string
		do   func(l *logtest.Log, s jetstream.Stream, run eventlog.Run) error
		want []string
	}{
		{"a run's tail purged", func(_ *logtest.Log, s jetstream.Stream, run eventlog.Run) error {
			return s.Purge(t.Context(), jetstream.WithPurgeSubject(strings.TrimSuffix(run.ChainFilter(), "*")+"b2"))
		}, []string{"1 are gone, and pruning accounts for 0", "with 5 events, and 4 were found"}},
		{"an event purged", func(_ *logtest.Log, s jetstream.Stream, run eventlog.Run) error {
			return s.Purge(t.Context(), jetstream.WithPurgeSubject(strings.TrimSuffix(run.ChainFilter(), "*")+"b1"))
		}, []string{"1 are gone", "event 4 is where event 3 should be"}},
		{"a run recorded anew", func(l *logtest.Log, s jetstream.Stream, _ eventlog.Run) error {
			err := s.Purge(t.Context())
			l.ImportWith(agenttest.Frames("s", "init\nstarted b1\nresult\nstarted b3"), keepOpen)
			return err
		}, []string{"5 are gone", "its chain at event 5 is not the manifest's"}},
		{"an event without its chain", func(l *logtest.Log, _ jetstream.Stream, run eventlog.Run) error {
			e := eventlog.NewEvent(run, tasklog.EventFrame, []byte("{}"))
			e.Ordinal = 6
			_, err := l.JS.PublishMsg(t.Context(), eventlog.Encode(&e, 100)[0])
			return err
		}, []string{"event 6 was changed"}},
		{"a stray message", func(l *logtest.Log, _ jetstream.Stream, _ eventlog.Run) error {
			_, err := l.JS.Publish(t.Context(), "tasklog.append.stray", nil)
			return err
		}, []string{"sequence 6: it is the first of 1 messages"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := logtest.New(t)
			l.ImportWith(agenttest.Frames("s", "init\nstarted b1\nresult\nstarted b2"), keepOpen)
			_, summary := export(t, l)
			s, err := l.JS.Stream(t.Context(), eventlog.Stream)
			if err == nil {
				err = c.do(l, s, summary.Heads[0].Run)
			}
			opened := false
			for e, readErr := range l.Client.Replay(t.Context(), api.ReplayOptions{}) {
				err = cmp.Or(err, readErr)
				if e.Type == tasklog.EventRunOpened {
					opened = true
				}
			}
			if !opened {
				t.Error("what is left of the log cannot be replayed")
			}
			flaws := audit(t, l, summary.Heads).Flaws
			if err != nil || len(flaws) != len(c.want) {
				t.Fatalf("got %v, %v", flaws, err)
			}
			for i, want := range c.want {
				if !strings.Contains(flaws[i].Error(), want) {
					t.Errorf("got %q, want %q", flaws[i], want)
				}
			}
		})
	}
}
