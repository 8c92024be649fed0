package api_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/projector"
)

// feed is a run that a test adds to, step by step.
type feed struct {
	log   *logtest.Log
	agent agenttest.Agent
	text  string
}

func (f *feed) add(script string) {
	f.text += f.agent.Frames(script)
	f.log.ImportWith(f.text, ingest.Options{KeepOpen: true})
}

// mirror is what a watcher holds.
type mirror struct {
	filter tasklog.Filter
	tasks  map[string]tasklog.Task
	cursor tasklog.Cursor
	resets int
}

// read applies changes until it has caught up, or hangs up after some.
func (m *mirror) read(t *testing.T, client *api.Client, most int) {
	t.Helper()
	for change, err := range client.Watch(t.Context(), m.filter, m.cursor) {
		if err != nil {
			t.Fatal(err)
		}
		m.cursor = change.Cursor
		switch change.Type {
		case tasklog.ChangeReset:
			m.tasks = map[string]tasklog.Task{}
			m.resets++
		case tasklog.ChangeRemoved:
			delete(m.tasks, change.ID)
		case tasklog.ChangeTask:
			if cmp.Equal(m.tasks[change.ID], *change.Task) {
				t.Errorf("%s came twice", change.Task.TaskID)
			}
			m.tasks[change.ID] = *change.Task
		case tasklog.ChangeSynced:
			return
		}
		most--
		if most == 0 {
			return
		}
	}
}

func TestAWatcherThatKeepsHangingUpEndsWithTheStoredViews(t *testing.T) {
	t.Parallel()
	log := logtest.NewBare(t)
	stopProjector, stopService := log.Project(projector.Config{}), log.Serve()
	random := rand.New(rand.NewPCG(1, 2))
	mirrors := []*mirror{
		{filter: tasklog.Filter{All: true}},
		{filter: tasklog.Filter{Status: []tasklog.Status{tasklog.StatusRunning}}},
		{filter: tasklog.Filter{Status: []tasklog.Status{tasklog.StatusFailed}, Kind: []tasklog.Kind{tasklog.KindAgent}}},
	}
	f := &feed{log: log, agent: agenttest.Agent{Session: "s"}, text: agenttest.Frames("s", "init uuid=first")}
	for round := range 90 {
		task := fmt.Sprint([]string{"a", "b"}[random.IntN(2)], random.IntN(6))
		line := []string{"started %s is_backgrounded=true", "progress %s", "notification %s status=failed", "notification %s status=completed"}[random.IntN(4)]
		f.add(fmt.Sprintf(line+" usage.total_tokens=%d tool_use_id=call%[2]d", task, round))
		switch round {
		case 30:
			log.Rebuild(protocol.RebuildRequest{})
		case 60:
			stopService()
			stopProjector()
			log.Stop()
			log.Start()
			stopProjector, stopService = log.Project(projector.Config{}), log.Serve()
		}
		if m := mirrors[random.IntN(len(mirrors))]; round < 3 {
			mirrors[round].read(t, log.Client, 1)
		} else {
			m.read(t, log.Client, 1+random.IntN(4))
		}
	}

	log.Tasks()
	for _, m := range mirrors {
		m.read(t, log.Client, -1)
		list, err := log.Client.List(t.Context(), m.filter, api.ListOptions{Limit: -1})
		if err != nil {
			t.Fatal(err)
		}
		want := map[string]tasklog.Task{}
		for _, task := range list.Tasks {
			want[task.ID] = task
		}
		if diff := cmp.Diff(want, m.tasks); diff != "" || len(want) == 0 {
			t.Errorf("%+v: %d stored (-stored +watched):\n%s", m.filter, len(want), diff)
		}
		if m.resets != 2 {
			t.Errorf("%+v: %d resets, want one at the start and one for the rebuild", m.filter, m.resets)
		}
	}
}

func TestAWatchFromAListsCursorHasOnlyWhatCameAfter(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	f := &feed{log: log, agent: agenttest.Agent{Session: "s"}}
	f.add("init\ninventory b1 b2")
	list, err := log.Client.List(t.Context(), tasklog.Filter{}, api.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	f.add("notification b2 status=failed")
	var got []string
	for change, err := range log.Client.Watch(t.Context(), tasklog.Filter{}, list.Cursor) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, string(change.Type))
		if change.Task != nil {
			got = append(got, change.Task.TaskID)
		}
		// One watch goes on through a restart of the server, and says so when the views are rebuilt.
		if change.Type == tasklog.ChangeReset {
			break
		}
		switch len(got) {
		case 3:
			log.Stop()
			log.Start()
			f.add("notification b1 status=completed")
		case 5:
			log.Rebuild(protocol.RebuildRequest{})
		}
	}
	if diff := cmp.Diff([]string{"task", "b2", "synced", "task", "b1", "reset"}, got); diff != "" {
		t.Error(diff)
	}
	for _, err := range log.Client.Watch(t.Context(), tasklog.Filter{}, "not a cursor") {
		if !errors.Is(err, api.ErrInvalid) {
			t.Errorf("a bad cursor gave %v", err)
		}
	}
}

func TestWaitGivesOneOutcomeTheRightOne(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	f := &feed{log: log, agent: agenttest.Agent{Session: "s"}}
	f.add("init\ninventory b1 b2")
	outcomes := make(chan []tasklog.Task)
	go func() {
		tasks, err := log.Client.Wait(t.Context(), "b1", "b2")
		if err != nil {
			t.Error(err)
		}
		outcomes <- tasks
	}()
	// Both drops are committed and seen before the one result is sent. The other never comes.
	f.add("inventory")
	if task, err := log.Client.Get(t.Context(), "b1"); err != nil || task.EndCause != tasklog.EndDropped {
		t.Fatalf("%+v, %v", task, err)
	}
	f.add("updated b1 status=completed\nnotification b1 status=completed")
	if tasks := <-outcomes; tasks[0].Status != tasklog.StatusCompleted || tasks[1].EndCause != tasklog.EndDropped || !tasks[1].Settled {
		t.Errorf("%+v", tasks)
	}
}

// The service is a stand-in, because the prune has to fall between Wait's first two requests.
func TestWaitEndsIfItsTaskIsPrunedBeforeTheSnapshot(t *testing.T) {
	t.Parallel()
	errWaitedOn := protocol.ErrRefused.Withf("it went on waiting")
	// Views that are behind may lack a task that is still in the log.
	for behind, want := range map[uint64]error{0: api.ErrNotFound, 7: errWaitedOn} {
		log := logtest.NewBare(t)
		stop, err := protocol.Serve(t.Context(), log.JS.Conn(), "tasklog",
			protocol.Get.Handle(func(context.Context, protocol.Ref) (tasklog.Task, error) {
				return tasklog.Task{ID: "gone", Status: tasklog.StatusRunning}, nil
			}),
			protocol.List.Handle(func(context.Context, protocol.ListRequest) (tasklog.TaskList, error) {
				return tasklog.TaskList{Behind: behind}, nil
			}),
			protocol.Changes.Handle(func(_ context.Context, request protocol.ChangesRequest) (page protocol.ChangePage, _ error) {
				if request.Wait {
					return page, errWaitedOn
				}
				page.Cursor = "c"
				page.Changes = []tasklog.Change{{Type: tasklog.ChangeReset}}
				return page, nil
			}))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(stop)
		if _, err := log.Client.Wait(t.Context(), "gone"); !errors.Is(err, want) {
			t.Errorf("with views %d behind, got %v, want %v", behind, err, want)
		}
	}
}

func TestManyWatchersKeepUpBesideOneThatNeverReads(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	f := &feed{log: log, agent: agenttest.Agent{Session: "s"}}
	f.add("init\ninventory a1")
	log.Go(func(ctx context.Context) error {
		for range log.Client.Watch(ctx, tasklog.Filter{}, "") {
			<-ctx.Done()
		}
		return nil
	})

	const watchers, steps = 500, 10
	var reached [steps + 1]sync.WaitGroup
	for step := range reached {
		reached[step].Add(watchers)
	}
	var client *api.Client
	for i := range watchers {
		if i%25 == 0 {
			client = api.New(log.Connect())
		}
		watch := client.Watch(t.Context(), tasklog.Filter{}, "")
		go func() {
			step := int64(0)
			for change := range watch {
				if change.Task == nil {
					continue
				}
				if tokens := change.Task.Usage.Tokens; step > 0 && (tokens == nil || *tokens != step) {
					t.Errorf("at step %d a watcher got %+v", step, change.Task.Usage)
				}
				reached[step].Done()
				if step == steps {
					return
				}
				step++
			}
		}()
	}
	for step := range reached {
		if step > 0 {
			f.add(fmt.Sprint("progress a1 usage.total_tokens=", step))
		}
		reached[step].Wait()
	}
}
