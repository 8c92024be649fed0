package api_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/audit/prune"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// clearInto is the script of a /clear, after which the agent has another session id and starts a task.
func clearInto(session, task string) string {
	return fmt.Sprintf("conversation_reset\ninit session_id=%[1]s\nstarted %s is_backgrounded=true session_id=%[1]s", session, task)
}

// wantSession checks the tasks that a session id selects, now and as of the last event, and the number of runs.
func wantSession(t *testing.T, log *logtest.Log, id, tasks string, runs int) {
	t.Helper()
	for _, at := range []tasklog.Point{{}, {Seq: log.Status().LastSeq}} {
		list, err := log.Client.List(t.Context(), tasklog.Filter{Session: id}, api.ListOptions{At: at})
		if err != nil {
			t.Fatalf("%s at %v: %v", id, at, err)
		}
		var got []string
		for _, task := range list.Tasks {
			got = append(got, task.Session+"/"+task.TaskID)
		}
		slices.Sort(got)
		if strings.Join(got, " ") != tasks {
			t.Errorf("%s at %v lists %q, want %q", id, at, got, tasks)
		}
	}
	list, err := log.Client.Runs(t.Context(), tasklog.RunFilter{Session: id}, api.ListOptions{})
	if err != nil || list.Total != runs {
		t.Errorf("%s has the runs %+v, %v; want %d", id, list, err, runs)
	}
}

func TestEveryIDThatARunSawNamesItsSession(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	log.Import((&agenttest.Agent{Session: "old", Process: "1"}).Frames("init\nstarted b1 is_backgrounded=true"))
	log.Import((&agenttest.Agent{Session: "old", Process: "2"}).Frames("init\n" + clearInto("new", "b2")))
	log.Import(agenttest.Frames("newer", "init\nstarted b3 is_backgrounded=true\n"+clearInto("latest", "b4")))

	wantSession(t, log, "old", "old/b1 old/b2", 2)
	wantSession(t, log, "new", "old/b1 old/b2", 2)
	wantSession(t, log, "lat", "newer/b3 newer/b4", 1)
	if session, err := log.Client.Session(t.Context(), "new"); session.ID != "old" {
		t.Errorf("the new id gives %+v, %v", session, err)
	}
	if _, err := log.Client.Session(t.Context(), "ne"); !errors.Is(err, api.ErrAmbiguous) {
		t.Errorf("a prefix of the ids of two sessions gives %v", err)
	}

	// A process that resumes under the new id has a session of its own, which repeats b2.
	log.Import(agenttest.Frames("new", "init\ninventory b2 b5"))
	wantSession(t, log, "new", "new/b5 old/b2", 2)
	wantSession(t, log, "old", "old/b1 old/b2", 2)
	if session, err := log.Client.Session(t.Context(), "new"); session.ID != "new" {
		t.Errorf("the resumed id gives %+v, %v", session, err)
	}
}

func TestAWatchOfAnIDThatIsYetToBeSeen(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	f := &feed{log: log, agent: agenttest.Agent{Session: "old"}}
	watcher := &mirror{filter: tasklog.Filter{Session: "new"}}
	want := func(what string, tasks, resets int) {
		t.Helper()
		log.Status()
		watcher.read(t, log.Client, -1)
		if len(watcher.tasks) != tasks || watcher.resets != resets {
			t.Errorf("%s: the watcher has %d tasks after %d resets, want %d after %d", what, len(watcher.tasks), watcher.resets, tasks, resets)
		}
	}
	f.add("init\nstarted b1 is_backgrounded=true")
	want("before the clear", 0, 1)
	f.add(clearInto("new", "b2"))
	want("after it", 2, 2)
	f.add(clearInto("newest", "b3"))
	want("after another", 3, 2)

	runs, err := log.Client.Runs(t.Context(), tasklog.RunFilter{Session: "new"}, api.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := prune.Prune(t.Context(), eventlog.Open(log.JS), runs.Runs, func(int) {}); err != nil {
		t.Fatal(err)
	}
	want("after a prune", 0, 2)
	if _, err := log.Client.Session(t.Context(), "new"); !errors.Is(err, api.ErrNotFound) {
		t.Errorf("a pruned id gives %v", err)
	}
}
