package prune

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

type fixture struct {
	*logtest.Log
	t   *testing.T
	log eventlog.Log
}

func newFixture(t *testing.T) fixture {
	l := logtest.New(t)
	return fixture{Log: l, t: t, log: eventlog.Open(l.JS)}
}

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) record(text string) tasklog.Run {
	f.t.Helper()
	id := f.Import(text).Runs[0]
	f.Tasks()
	run, err := f.Client.Run(f.t.Context(), id)
	f.must(err)
	return run
}

func (f fixture) prune(runs ...tasklog.Run) Result {
	f.t.Helper()
	result, err := Prune(f.t.Context(), f.log, runs, func(int) {})
	f.must(err)
	return result
}

func (f fixture) tick(run tasklog.Run) {
	_, err := f.log.AppendServiceEvent(f.t.Context(), eventlog.Run{Session: run.Session, ID: run.ID}, tasklog.EventTick, run.Events, []byte("{}"))
	f.must(err)
}

// expectSound checks all that must hold after a prune, given how many runs are left.
func (f fixture) expectSound(runs int) {
	f.t.Helper()
	ctx := f.t.Context()
	audit, err := bundle.VerifyLog(ctx, f.log, nil)
	f.must(err)
	if audit.Flaws != nil || audit.Unfinished > 0 || audit.Runs != runs {
		f.t.Errorf("the audit gave %+v", audit)
	}
	records, err := Records(ctx, f.log)
	f.must(err)
	var claimed uint64
	for _, r := range records {
		claimed += r.Messages
	}
	info, err := f.log.Info(ctx)
	f.must(err)
	if claimed != info.State.LastSeq-info.State.Msgs {
		f.t.Errorf("the records claim %d messages, and %d are gone", claimed, info.State.LastSeq-info.State.Msgs)
	}
	if job := f.Rebuild(protocol.RebuildRequest{Verify: true}); job.Differences > 0 {
		f.t.Errorf("a rebuild differs in %v", job.Examples)
	}
	health, err := protocol.Status.CallRetrying(ctx, f.JS.Conn(), protocol.StatusRequest{Wait: true})
	f.must(err)
	if health.Runs != runs || health.Generation != 1 || health.Warnings != nil {
		f.t.Errorf("the status is %+v", health)
	}
}

const script = "init\nstarted b1 is_backgrounded=true\nnotification b1 status=failed"

func TestASessionIsFoldedAgainWithoutItsPrunedRun(t *testing.T) {
	f := newFixture(t)
	text := agenttest.Frames("s", script+"\nstarted a1 prompt="+strings.Repeat("x", 1_200_000))
	first := f.record(text)
	second := f.record((&agenttest.Agent{Session: "s", Process: "2"}).Frames("init\nstarted b2\nprogress a1"))
	f.tick(first)

	if result := f.prune(first); len(result.Erased) != 1 {
		t.Errorf("got %+v", result)
	}
	if records, _ := Records(t.Context(), f.log); records[0].Events != 6 || records[0].Messages != 8 {
		t.Errorf("six events, one of them in two parts, and a tick left %+v", records)
	}
	for _, task := range f.Tasks() {
		if task.TaskID == "b1" || task.Title == "job a1" {
			t.Errorf("the pruned run still shows in %+v", task)
		}
	}
	if report := f.ImportWith(text, ingest.Options{}); report.Stored > 0 {
		t.Errorf("the run came back: %+v", report)
	}
	f.expectSound(1)

	f.prune(second)
	if _, err := f.Client.Session(t.Context(), "s"); !errors.Is(err, api.ErrNotFound) {
		t.Errorf("a session without runs gave %v", err)
	}
	f.expectSound(0)
}

func TestTheNextPruneFinishesAnInterruptedOne(t *testing.T) {
	for _, stopAfter := range []string{"the record", "one purge", "a late event", "an event that passed the guard"} {
		t.Run(stopAfter, func(t *testing.T) {
			f := newFixture(t)
			run := f.record(agenttest.Frames("s", script))
			f.record(agenttest.Frames("other", script))
			f.tick(run)
			targets := []*target{{Run: eventlog.Run{Session: "s", ID: run.ID}, chosenOrdinal: run.Events}}
			f.must(targets[0].inspect(t.Context(), f.log))
			if stopAfter == "an event that passed the guard" {
				// In a cluster, one that is on its way lands between the inspection and the record.
				f.tick(run)
				targets[0].lastSeq++
			}
			f.must(logRecords(t.Context(), f.log, targets))
			f.must(awaitViews(t.Context(), f.JS.Conn(), targets[0].recordSeq))
			switch stopAfter {
			case "one purge":
				targets[0].filters = targets[0].filters[:1]
				f.must(purge(t.Context(), f.log, targets...))
			case "a late event":
				f.tick(run)
			}
			if audit, err := bundle.VerifyLog(t.Context(), f.log, nil); err != nil || audit.Flaws != nil || audit.Unfinished != 1 {
				t.Errorf("meanwhile the audit gave %+v, %v", audit, err)
			}
			if result := f.prune(); result.Finished != 1 {
				t.Errorf("got %+v", result)
			}
			f.expectSound(1)
		})
	}
}

func TestARunThatGrewIsKept(t *testing.T) {
	f := newFixture(t)
	run := f.record(agenttest.Frames("s", script))
	f.record(agenttest.Frames("s", script+"\nstarted b2"))
	if result := f.prune(run); len(result.Erased) != 0 || len(result.Changed) != 1 {
		t.Errorf("got %+v", result)
	}
	f.expectSound(1)
}

func TestRacingPrunesCountEachMessageOnce(t *testing.T) {
	f := newFixture(t)
	var text string
	for i := range 20 {
		text += agenttest.Frames(fmt.Sprint("s", i), script)
	}
	f.record(text)
	list, err := f.Client.Runs(t.Context(), tasklog.RunFilter{}, api.ListOptions{})
	f.must(err)
	var group errgroup.Group
	for range 3 {
		group.Go(func() error {
			_, err := Prune(t.Context(), f.log, list.Runs[1:], func(int) {})
			return err
		})
	}
	f.must(group.Wait())
	f.expectSound(1)
}

// The recorder's guard sees only the run's chain, so the record alone does not stop it.
func TestABusyRecorderCannotKeepAPruneFromEnding(t *testing.T) {
	f := newFixture(t)
	agent := agenttest.Agent{Session: "s"}
	output, input := io.Pipe()
	var recording errgroup.Group
	recording.Go(func() error {
		_, err := ingest.Record(t.Context(), f.Connect(), output, ingest.Options{})
		return err
	})
	_, err := io.WriteString(input, agent.Frames("started b1 is_backgrounded=true"))
	f.must(err)
	logtest.Until(t, "the task is recorded", func() bool { return len(f.Tasks()) == 1 })
	run, err := f.Client.Run(t.Context(), f.Tasks()[0].Run)
	f.must(err)

	targets := []*target{{Run: eventlog.Run{Session: "s", ID: run.ID}, chosenOrdinal: run.Events}}
	f.must(targets[0].inspect(t.Context(), f.log))
	f.must(logRecords(t.Context(), f.log, targets))
	recording.Go(func() error {
		for {
			if _, err := io.WriteString(input, agent.Frames("progress b1")); err != nil {
				return nil // The test has closed the pipe.
			}
			time.Sleep(100 * time.Microsecond) // the agent's pace
		}
	})
	logtest.Until(t, "a frame follows the record", func() bool {
		last, err := f.log.Last(t.Context(), targets[0].ChainFilter())
		return err == nil && last.Seq > targets[0].recordSeq
	})

	if result := f.prune(); result.Finished != 1 {
		t.Errorf("got %+v", result)
	}
	f.must(input.Close())
	f.must(recording.Wait())
	f.expectSound(0)
}
