package projector_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/views"
	"github.com/tasklog-dev/tasklog/projector"
)

func servingGeneration(t *testing.T, log *logtest.Log) (views.Generation, uint64) {
	t.Helper()
	generation, revision, err := views.Serving.Get(t.Context(), control.Open(log.JS))
	if err != nil {
		t.Fatal(err)
	}
	return generation, revision
}

func requireEqualToRebuild(t *testing.T, log *logtest.Log) {
	t.Helper()
	if job := log.Rebuild(protocol.RebuildRequest{Verify: true}); job.Differences != 0 {
		t.Fatalf("the views differ from a rebuild: %v", job.Examples)
	}
}

func TestReadsAndImportsGoOnThroughRebuilds(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	imported := make(chan error)
	go func() {
		defer close(imported)
		for i := range 40 {
			text := agenttest.Frames(fmt.Sprint("s", i), "init\ninventory b1 a1\nprogress a1\nnotification b1 status=completed")
			_, err := ingest.Import(t.Context(), log.JS, strings.NewReader(text), ingest.Options{})
			var list *api.TaskList
			if err == nil {
				list, err = log.Client.List(t.Context(), tasklog.Filter{}, api.ListOptions{Limit: 1})
			}
			if err == nil && list.Behind == 0 && list.Total != 2*(i+1) {
				err = fmt.Errorf("after %d imports the list has %d tasks", i+1, list.Total)
			}
			if err != nil {
				imported <- err
				return
			}
		}
	}()
	for range 3 {
		log.Rebuild(protocol.RebuildRequest{})
		requireEqualToRebuild(t, log)
	}
	if err := <-imported; err != nil {
		t.Fatal(err)
	}
	requireEqualToRebuild(t, log)
	if generation, _ := servingGeneration(t, log); generation.Number != 4 || generation.Reason != "" {
		t.Errorf("serving %+v, want the fourth generation", generation)
	}
}

// overwrite changes a stored view as a faulty projector would: together with a valid checkpoint.
func overwrite(t *testing.T, log *logtest.Log, task *tasklog.Task, old, changed string) {
	t.Helper()
	generation, _ := servingGeneration(t, log)
	store := views.Open(log.JS, generation.Name)
	key := stored.KindTask + "." + task.ID
	values, layout, err := store.Load(t.Context(), task.Session)
	if err != nil {
		t.Fatal(err)
	}
	checkpoint, err := store.Checkpoint(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	msgs, _ := store.Put(layout, task.Session, key, []byte(strings.ReplaceAll(string(values[key]), old, changed)))
	if err := store.Commit(t.Context(), msgs, &checkpoint); err != nil {
		t.Fatal(err)
	}
}

func TestVerifyFindsADifferenceAndRebuildFixesIt(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	log.Import(agenttest.Frames("s", "init\nstarted b1\nstarted b2"))
	want := log.Tasks()
	overwrite(t, log, &want[0], "job b2", "job b3")

	job := log.Rebuild(protocol.RebuildRequest{Verify: true})
	if job.Differences != 1 || !strings.Contains(job.Examples[0], want[0].ID) || log.Tasks()[0].Title != "job b3" {
		t.Errorf("verify gave %+v, and must not switch", job)
	}
	log.Rebuild(protocol.RebuildRequest{})
	if diff := cmp.Diff(want, log.Tasks()); diff != "" {
		t.Error(diff)
	}
}

func TestViewsOfAnotherFoldVersionAreRebuilt(t *testing.T) {
	t.Parallel()
	log := logtest.NewBare(t)
	log.Serve()
	stop := log.Project(projector.Config{})
	log.Import(agenttest.Frames("s", "init\nstarted b1"))
	want := log.Tasks()
	stop()
	overwrite(t, log, &want[0], "job b1", "as an older fold saw it")
	generation, revision := servingGeneration(t, log)
	generation.Fold--
	if _, err := views.Serving.Swap(t.Context(), control.Open(log.JS), generation, revision); err != nil {
		t.Fatal(err)
	}

	log.Project(projector.Config{})
	logtest.Until(t, "the views are rebuilt", func() bool { return cmp.Equal(want, log.Tasks()) })
}

func TestAnEventThatChangesMoreThanABatchHolds(t *testing.T) {
	t.Parallel()
	log := logtest.NewBare(t)
	log.Serve()
	stop := log.Project(projector.Config{})
	var ids []string
	for i := range 2000 {
		ids = append(ids, fmt.Sprint("b", i))
	}
	agent := agenttest.Agent{Session: "s"}
	text := agent.Frames("init\ninventory " + strings.Join(ids, " "))
	log.ImportWith(text, ingest.Options{KeepOpen: true})
	running := log.Tasks()
	if len(running) != 2000 {
		t.Fatalf("got %d tasks", len(running))
	}
	log.Import(text + agent.Frames("inventory"))
	want := log.Tasks()
	for _, task := range want {
		if task.EndCause != tasklog.EndDropped || !task.Settled {
			t.Fatalf("after the drop: %+v", task)
		}
	}

	// A projector that dies between the batches leaves the session half written, and its checkpoint says so.
	stop()
	overwrite(t, log, &want[0], `"ended"`, `"running"`)
	generation, _ := servingGeneration(t, log)
	store := views.Open(log.JS, generation.Name)
	checkpoint, err := store.Checkpoint(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	checkpoint.Unfinished = []string{"s"}
	if err := store.Commit(t.Context(), nil, &checkpoint); err != nil {
		t.Fatal(err)
	}
	log.Project(projector.Config{})
	logtest.Until(t, "the session is whole", func() bool {
		task, err := log.Client.Get(t.Context(), want[0].ID)
		return err == nil && task.Status == tasklog.StatusEnded
	})
	requireEqualToRebuild(t, log)
	if now, _ := servingGeneration(t, log); now.Name != generation.Name {
		t.Errorf("it took a rebuild: %+v", now)
	}
}

func TestAWorkflowLargerThanAMessage(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	published := make(chan *nats.Msg, 16)
	if _, err := log.JS.Conn().ChanSubscribe("tasklog.tasks.s.w1.*", published); err != nil {
		t.Fatal(err)
	}
	var entries []map[string]any
	for i := range 2000 {
		preview := strings.Repeat("x", 400)
		entries = append(entries, map[string]any{"type": "workflow_agent", "index": i + 1, "state": "done", "promptPreview": preview, "resultPreview": preview})
	}
	agent := agenttest.Agent{Session: "s"}
	text := agent.Frames("init\nprogress w1 workflow_progress=" + string(codec.MustMarshal(entries)) + "\nnotification w1 status=completed")
	log.Import(text)
	log.Tasks() // A busy machine can take longer to fold this than a read waits.

	if task, err := log.Client.Get(t.Context(), "w1"); err != nil || len(task.Workflow.Agents) != 2000 {
		t.Fatalf("the view lacks agents: %v", err)
	}
	var short tasklog.Task
	if err := json.Unmarshal((<-published).Data, &short); err != nil || short.Workflow.AgentsOmitted != 2000 || short.Workflow.Agents != nil {
		t.Errorf("the published view: %+v, %v", short.Workflow, err)
	}

	// The next life needs fewer pages than the record has.
	log.Import(text + agent.Frames("started w1\nagent w1 index=1 state=done"))
	if task := log.Tasks()[0]; task.Life != 2 || len(task.Workflow.Agents) != 1 {
		t.Errorf("life %d has %d agents", task.Life, len(task.Workflow.Agents))
	}
	requireEqualToRebuild(t, log)
}

func TestStrayMessagesDoNotStopTheFold(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	agent := agenttest.Agent{Session: "s"}
	text := agent.Frames("init\nstarted b1")
	log.ImportWith(text, ingest.Options{KeepOpen: true})
	last, err := eventlog.Open(log.JS).Last(t.Context(), ">")
	if err != nil {
		t.Fatal(err)
	}
	for _, subject := range []string{"tasklog.append.nonsense", strings.Replace(last.Subject, "frames", "append", 1)} {
		if _, err := log.JS.Publish(t.Context(), subject, []byte("not an event")); err != nil {
			t.Fatal(err)
		}
	}
	log.Import(text + agent.Frames("notification b1 status=failed"))
	health, err := protocol.Status.CallRetrying(t.Context(), log.JS.Conn(), protocol.StatusRequest{Wait: true})
	if err != nil || health.Unreadable != 2 || health.Tasks[tasklog.StatusFailed] != 1 || health.Events != 5 {
		t.Errorf("%+v, %v", health, err)
	}
}
