package repair_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/audit/repair"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/notice"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/projector"
	"github.com/tasklog-dev/tasklog/projector/fold"
)

// These tests damage the files of a server that is not the private daemon's, so nothing repairs them first.
// After a clean stop, such a server counts a damaged message and cannot deliver it.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// session returns the output of a session with two shells, whose summaries name it.
func session(id string) string {
	return agenttest.Frames(id, fmt.Sprintf("started b1 is_backgrounded=true\nnotification b1 status=failed summary=%s-first\n"+
		"started b2 is_backgrounded=true\nnotification b2 status=completed summary=%[1]s-second", id))
}

// flip changes a bit in the last occurrence of a text in a stream's first block, between a stop and a start.
func flip(t *testing.T, log *logtest.Log, stream, text string) {
	t.Helper()
	log.Stop()
	blocks := must(filepath.Glob(filepath.Join(log.Options.StoreDir, "jetstream/*/streams", stream, "msgs/1.blk")))
	data := must(os.ReadFile(blocks[0]))
	data[bytes.LastIndex(data, []byte(text))] ^= 1
	must(0, os.WriteFile(blocks[0], data, 0o600))
	log.Start()
	logtest.Until(t, "the client is back", func() bool { return log.JS.Conn().Flush() == nil })
}

func audit(t *testing.T, log *logtest.Log) *bundle.Audit {
	return must(bundle.VerifyLog(t.Context(), eventlog.Open(log.JS), nil))
}

func runRepair(t *testing.T, log *logtest.Log) repair.Result {
	return must(repair.Run(t.Context(), eventlog.Open(log.JS), func() error {
		log.Rebuild(protocol.RebuildRequest{})
		return nil
	}))
}

func export(t *testing.T, log *logtest.Log) (string, error) {
	var file strings.Builder
	runs := must(log.Client.Runs(t.Context(), tasklog.RunFilter{}, api.ListOptions{})).Runs
	_, err := bundle.Export(t.Context(), eventlog.Open(log.JS), runs, false, &file)
	return file.String(), err
}

func byID(tasks []tasklog.Task) []tasklog.Task {
	return slices.SortedFunc(slices.Values(tasks), func(a, b tasklog.Task) int { return strings.Compare(a.ID, b.ID) })
}

func notices(t *testing.T, log *logtest.Log) (summaries []string) {
	reader := notice.NewReader(log.JS, notice.Config{Name: "n", Since: time.Unix(1, 0)})
	must(0, reader.Take(t.Context(), func(n *notice.Notice) error {
		summaries = append(summaries, n.Summary)
		return nil
	}))
	return summaries
}

func TestALossIsNamedAccountedForAndFilled(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		text string
		lost uint64
	}{
		"a frame":       {"hit-first", 3},
		"an opening":    {"hit.jsonl", 1},
		"a run's close": {"run_closed", 6},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := logtest.New(t)
			log.Import(session("before"))
			options := ingest.Options{Name: "hit.jsonl", Labels: map[string]string{"ci": "yes"}}
			run := log.ImportWith(session("hit"), options).Runs[0]
			log.ImportWith(session("after"), ingest.Options{KeepOpen: true})
			want := byID(log.Tasks())
			notices(t, log)

			flip(t, log, eventlog.Stream, c.text)
			if found := audit(t, log); found.Missing != 1 || !found.NeedsRepair() || len(found.Flaws) == 0 {
				t.Fatalf("the audit gave %+v", found)
			}
			if _, err := export(t, log); !errors.As(err, new(*bundle.Flaw)) {
				t.Errorf("an export gave %v", err)
			}

			result := runRepair(t, log)
			wantLoss := []*bundle.Loss{{
				Run: eventlog.Run{Session: "hit", ID: run}, Input: "hit.jsonl", Events: 1, Ordinals: []stored.Span{{From: c.lost, To: c.lost}},
			}}
			if diff := cmp.Diff(wantLoss, result.Losses); diff != "" || result.Flaws != nil || result.Messages != 1 {
				t.Fatalf("the repair gave %+v\n%s", result.Audit, diff)
			}
			if health := log.Status(); health.Warnings != nil {
				t.Errorf("status still says %q", health.Warnings)
			}
			if view := must(log.Client.Run(t.Context(), run)); view.Labels["ci"] != "yes" || view.Gaps == 0 && view.Status != tasklog.RunLost {
				t.Errorf("the run's view is %+v", view)
			}

			log.ImportWith(session("hit"), options)
			if diff := cmp.Diff(want, byID(log.Tasks())); diff != "" {
				t.Errorf("after the input was recorded again (-before +after):\n%s", diff)
			}
			if view := must(log.Client.Run(t.Context(), run)); view.Gaps != 0 || view.Status != tasklog.RunClosed {
				t.Errorf("the run's view is then %+v", view)
			}
			if summaries := notices(t, log); slices.ContainsFunc(summaries, func(summary string) bool { return strings.HasSuffix(summary, "second") }) {
				t.Errorf("endings that the loss did not touch are sent again: %q", summaries)
			}
			if again := runRepair(t, log); again.Repaired || !again.Losses[0].Filled {
				t.Errorf("a second repair gave %+v", again)
			}
			if job := log.Rebuild(protocol.RebuildRequest{Verify: true}); job.Differences > 0 {
				t.Errorf("the views differ from a rebuild in %v", job.Examples)
			}

			// The history travels, and anyone's fold of it gives the same.
			other := logtest.New(t)
			other.Import(must(export(t, log)))
			if diff := cmp.Diff(want, byID(other.Tasks())); diff != "" || audit(t, other).Flaws != nil {
				t.Errorf("a bundle of it gives the flaws %v, and\n%s", audit(t, other).Flaws, diff)
			}
			var events []tasklog.Event
			for e, err := range log.Client.Replay(t.Context(), api.ReplayOptions{Session: "hit"}) {
				events = append(events, must(e, err))
			}
			want = slices.DeleteFunc(want, func(task tasklog.Task) bool { return task.Session != "hit" })
			if diff := cmp.Diff(want, byID(fold.Of("hit", events).Tasks())); diff != "" {
				t.Errorf("a fold of its events gives\n%s", diff)
			}
		})
	}
}

func TestAnEarlierBundleFillsAHole(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	log.Import(session("hit"))
	want, saved := byID(log.Tasks()), must(export(t, log))
	flip(t, log, eventlog.Stream, "hit-first")
	runRepair(t, log)
	log.Import(saved)
	if diff := cmp.Diff(want, byID(log.Tasks())); diff != "" {
		t.Error(diff)
	}
}

// A consumer never gets past a compressed block that is damaged, and the first release wrote such blocks.
func TestReadersGoOnAfterABlockThatCannotBeRead(t *testing.T) {
	t.Parallel()
	log := logtest.NewBare(t)
	config := eventlog.Config(1)
	config.Compression = jetstream.S2Compression
	must(log.JS.CreateStream(t.Context(), config))
	for range 17 {
		must(log.JS.Publish(t.Context(), "tasklog.append.filler", make([]byte, 1_000_000)))
	}
	flip(t, log, eventlog.Stream, "filler")
	log.Project(projector.Config{})
	log.Serve()
	log.Import(session("after"))
	if tasks := log.Tasks(); len(tasks) != 2 || log.Status().Damage == "" {
		t.Errorf("there are %d tasks, and status says %+v", len(tasks), log.Status())
	}
	if found := audit(t, log); found.Missing == 0 || found.Missing > 8 || found.Runs != 1 {
		t.Errorf("the audit gave %+v", found)
	}
	if info := must(eventlog.Open(log.JS).Info(t.Context())); info.Config.Compression != jetstream.NoCompression {
		t.Error("the log is still compressed")
	}
}

func TestDamageOutsideTheLogNeedsNoCommand(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ stream, text string }{
		"the pointer to the views": {control.Stream, "fold_version"},
		"the lease":                {control.Stream, "tasklog.control.lease"},
		"a view":                   {"TASKLOG_VIEWS_*", "one-first"},
		"the checkpoint":           {"TASKLOG_VIEWS_*", `"epochs"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := logtest.NewBare(t)
			stopProjector, stopService := log.Project(projector.Config{}), log.Serve()
			log.Import(session("one"))
			want := byID(log.Tasks())
			stopProjector()
			stopService()
			flip(t, log, c.stream, c.text)
			log.Project(projector.Config{})
			log.Serve()
			logtest.Until(t, "the tasks are back", func() bool {
				list, err := log.Client.List(t.Context(), tasklog.Filter{}, api.ListOptions{})
				return err == nil && cmp.Equal(want, byID(list.Tasks))
			})
			log.Import(session("two"))
			if tasks, health := log.Tasks(), log.Status(); len(tasks) != 4 || health.Warnings != nil {
				t.Errorf("there are %d tasks, and the warnings %q", len(tasks), health.Warnings)
			}
		})
	}
}

// The services go on running, so they hold in memory what the restored store never had.
func TestARestoreUnderRunningServices(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	log.Import(session("kept"))
	notices(t, log)
	backup := t.TempDir()
	log.Stop()
	must(0, os.CopyFS(backup, os.DirFS(log.Options.StoreDir)))
	log.Start()
	log.Import(session("undone"))
	log.Tasks() // The projector can take longer to come back than a read waits.
	cursor := must(log.Client.List(t.Context(), tasklog.Filter{}, api.ListOptions{})).Cursor
	log.Stop()
	log.Options.StoreDir = backup
	log.Start()

	log.Import(session("new") + session("newer"))
	logtest.Until(t, "the views are those of the restored log", func() bool {
		tasks := log.Tasks()
		return len(tasks) == 6 && !slices.ContainsFunc(tasks, func(task tasklog.Task) bool { return task.Session == "undone" })
	})
	for change, err := range log.Client.Watch(t.Context(), tasklog.Filter{}, cursor) {
		if must(change, err).Type != tasklog.ChangeReset {
			t.Errorf("a cursor from after the backup gave %+v", change)
		}
		break
	}
	if summaries := notices(t, log); len(summaries) != 4 {
		t.Errorf("the notices are %q", summaries)
	}
}
