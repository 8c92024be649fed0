package projector_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/audit/repair"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/views"
	"github.com/tasklog-dev/tasklog/projector"
)

func finishedShell(session string) string {
	return agenttest.Frames(session, "started b1\ninventory b1\nnotification b1 status=completed summary="+session+"-summary")
}

// warningsAfterRebuild waits until a second generation serves, and returns the warnings of the log's status.
func warningsAfterRebuild(t *testing.T, log *logtest.Log) (warnings string) {
	t.Helper()
	logtest.Until(t, "the views have been rebuilt", func() bool {
		health, err := protocol.Status.CallHedged(t.Context(), log.JS.Conn(), protocol.StatusRequest{})
		warnings = strings.Join(health.Warnings, "\n")
		return err == nil && health.Generation > 1 && health.Lag == 0
	})
	return warnings
}

// corrupt flips a bit in the message that holds a text, in the store of a server that was killed.
func corrupt(t *testing.T, log *logtest.Log, stream, text string) {
	t.Helper()
	blocks, _ := filepath.Glob(filepath.Join(log.Options.StoreDir, "jetstream/*/streams", stream, "msgs/1.blk"))
	if len(blocks) != 1 {
		t.Fatalf("found the blocks %v", blocks)
	}
	data, err := os.ReadFile(blocks[0])
	at := strings.LastIndex(string(data), text)
	if err != nil || at < 0 {
		t.Fatalf("%s does not hold %q (%v)", blocks[0], text, err)
	}
	data[at] ^= 1
	if err := os.WriteFile(blocks[0], data, 0o600); err != nil {
		t.Fatal(err)
	}
	_ = os.Remove(filepath.Join(filepath.Dir(blocks[0]), "index.db")) // Only a clean stop leaves an index.
}

func TestTruncatedLogIsNoticedThoughItsSequencesAreReused(t *testing.T) {
	t.Parallel()
	log := logtest.NewBare(t)
	stop := log.Project(projector.Config{})
	log.Serve()
	log.Import(finishedShell("kept"))
	log.Import(finishedShell("cut"))
	log.Tasks()
	stop()
	log.Stop()
	corrupt(t, log, eventlog.Stream, "cut-summary")
	log.Start()
	for range 5 {
		logtest.Until(t, "the log takes a message", func() bool {
			_, err := log.JS.Publish(t.Context(), "tasklog.append.filler", nil)
			return err == nil
		})
	}

	log.Project(projector.Config{})
	if warnings := warningsAfterRebuild(t, log); !strings.Contains(warnings, "DAMAGE") {
		t.Errorf("status says %q", warnings)
	}
	for _, task := range log.Tasks() {
		if (task.Status == tasklog.StatusCompleted) != (task.Session == "kept") {
			t.Errorf("the task of session %s is %s", task.Session, task.Status)
		}
	}
	// The input brings back what was cut, and only a repair clears the warning.
	if report := log.Import(finishedShell("cut")); report.Stored != 1 {
		t.Errorf("stored %d frames again, want 1", report.Stored)
	}
	if job := log.Rebuild(protocol.RebuildRequest{}); !job.Damaged {
		t.Errorf("a rebuild gave %+v, which does not report the damage", job)
	}
	if result, err := repair.Run(t.Context(), eventlog.Open(log.JS), nil); err != nil || !result.Repaired {
		t.Fatalf("the repair gave %+v, %v", result, err)
	}
	log.Tasks()
	if warnings := warningsAfterRebuild(t, log); strings.Contains(warnings, "DAMAGE") {
		t.Errorf("status still says %q", warnings)
	}
}

func TestViewsHeal(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(*testing.T, *logtest.Log, views.Store) error{
		"deleted": func(t *testing.T, _ *logtest.Log, store views.Store) error { return store.Delete(t.Context()) },
		"purged": func(t *testing.T, log *logtest.Log, store views.Store) error {
			stream, err := log.JS.Stream(t.Context(), store.Name)
			if err != nil {
				return err
			}
			return stream.Purge(t.Context())
		},
		"overwritten": func(t *testing.T, log *logtest.Log, store views.Store) error {
			first, err := store.After(t.Context(), "tasklog.views.*.one.>", 0)
			if err == nil {
				_, err = log.JS.Publish(t.Context(), first.Subject, []byte("{}"))
			}
			return err
		},
		"corrupt on disk": func(t *testing.T, log *logtest.Log, store views.Store) error {
			log.Stop()
			corrupt(t, log, store.Name, "two-summary")
			log.Start()
			_, err := log.Connect().AccountInfo(t.Context())
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := logtest.New(t)
			log.Import(finishedShell("one"))
			log.Import(finishedShell("two"))
			before := log.Tasks()
			serving, _, err := views.Serving.Get(t.Context(), control.Open(log.JS))
			if err == nil {
				err = harm(t, log, views.Open(log.JS, serving.Name))
			}
			if err != nil {
				t.Fatal(err)
			}
			log.Import(agenttest.Frames("three", "init")) // A new event saves the wait for the next periodic check.
			logtest.Until(t, "the views are as they were, and go on", func() bool {
				health, err := protocol.Status.CallHedged(t.Context(), log.JS.Conn(), protocol.StatusRequest{})
				// A record that cannot be read is noticed only when it is needed, and the index has these in memory.
				replaced := health.Generation > serving.Number || name == "corrupt on disk"
				return err == nil && replaced && health.Runs == 3 && health.Lag == 0 &&
					reflect.DeepEqual(before, log.Tasks())
			})
			if health := log.Status(); health.Warnings != nil {
				t.Errorf("damage that cost nothing left the warnings %q", health.Warnings)
			}
			requireEqualToRebuild(t, log)
		})
	}
}

func TestDeletedLogIsNoticed(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	log.Import(finishedShell("one"))
	log.Tasks()
	if err := log.JS.DeleteStream(t.Context(), eventlog.Stream); err != nil {
		t.Fatal(err)
	}
	if warnings := warningsAfterRebuild(t, log); !strings.Contains(warnings, "DAMAGE") || len(log.Tasks()) != 0 {
		t.Errorf("status says %q, and there are %d tasks", warnings, len(log.Tasks()))
	}
}

// With the tail goes the news that an earlier checkpoint was replaced, so the projector goes on from that one.
func TestViewsThatLoseTheirTailAreCompletedFromTheLog(t *testing.T) {
	t.Parallel()
	log := logtest.NewBare(t)
	stop := log.Project(projector.Config{})
	log.Serve()
	for _, session := range []string{"kept", "cut", "gone"} {
		log.Import(finishedShell(session))
		log.Tasks() // Each session gets commits of its own.
	}
	want := log.Tasks()
	generation, _ := servingGeneration(t, log)
	stop()
	log.Stop()
	corrupt(t, log, views.StreamPrefix+generation.Name, "cut-summary")
	log.Start()

	log.Project(projector.Config{})
	log.Import(finishedShell("later"))
	if got := log.Tasks(); len(got) != 4 || !reflect.DeepEqual(got[1:], want) {
		t.Errorf("the tasks are %+v, want one more than %+v", got, want)
	}
	requireEqualToRebuild(t, log)
	if now, _ := servingGeneration(t, log); now.Name != generation.Name {
		t.Errorf("it took a rebuild: %+v", now)
	}
}
