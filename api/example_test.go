package api_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/projector"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// ownServer stands for whatever NATS server a host program has.
func ownServer() (js jetstream.JetStream, stop func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	s, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: dir, NoSigs: true})
	check(err)
	s.Start()
	s.ReadyForConnections(time.Minute)
	nc, err := nats.Connect("", nats.InProcessServer(s))
	check(err)
	js, err = jetstream.New(nc)
	check(err)
	return js, func() { nc.Close(); s.Shutdown(); s.WaitForShutdown(); os.RemoveAll(dir) }
}

// A host program embeds all of tasklog on its own connection.
func Example_embedded() {
	js, stop := ownServer()
	defer stop()

	ctx, cancel := context.WithCancel(context.Background())
	var services sync.WaitGroup
	defer services.Wait()
	defer cancel()
	services.Go(func() { check(projector.Run(ctx, js, projector.Config{})) })
	services.Go(func() { check(api.Serve(ctx, js, api.ServeConfig{})) })

	output, err := os.Open("../examples/release-workflow.jsonl")
	check(err)
	defer output.Close()
	report, err := ingest.Import(ctx, js, output, ingest.Options{Labels: map[string]string{"team": "core"}})
	check(err)

	task, err := api.New(js).Get(ctx, "w45")
	check(err)
	fmt.Println(report.Stored, "frames:", task.Title, task.Status)
	// Output: 24 frames: The release workflow completed
}

// recorded returns a client of a log that holds a recording.
func recorded(path string) (_ context.Context, _ *api.Client, stop func()) {
	js, stopServer := ownServer()
	ctx, cancel := context.WithCancel(context.Background())
	var services sync.WaitGroup
	services.Go(func() { check(projector.Run(ctx, js, projector.Config{})) })
	services.Go(func() { check(api.Serve(ctx, js, api.ServeConfig{})) })
	output, err := os.Open(path)
	check(err)
	defer output.Close()
	_, err = ingest.Import(ctx, js, output, ingest.Options{})
	check(err)
	return ctx, api.New(js), func() { cancel(); services.Wait(); stopServer() }
}

func ExampleClient_List() {
	ctx, client, stop := recorded("../testdata/claude/sigterm.jsonl")
	defer stop()

	list, err := client.List(ctx, tasklog.Filter{Status: []tasklog.Status{tasklog.StatusEnded}}, api.ListOptions{})
	check(err)
	for _, task := range list.Tasks {
		fmt.Println(task.Kind, task.Title, task.EndCause)
	}
	// Output:
	// workflow The audit workflow run_closed
	// agent Audit the core run_closed
}

// A watcher keeps a copy of the tasks. To go on after a restart, it saves the cursor with them.
func ExampleClient_Watch() {
	ctx, client, stop := recorded("../testdata/claude/sigterm.jsonl")
	defer stop()

	tasks := map[string]*tasklog.Task{}
	for change, err := range client.Watch(ctx, tasklog.Filter{}, "") {
		check(err)
		switch change.Type {
		case tasklog.ChangeReset:
			clear(tasks)
		case tasklog.ChangeTask:
			tasks[change.ID] = change.Task
		case tasklog.ChangeRemoved:
			delete(tasks, change.ID)
		case tasklog.ChangeSynced:
			fmt.Println("up to date with", len(tasks), "tasks")
			return
		}
	}
	// Output: up to date with 3 tasks
}

func ExampleClient_Wait() {
	ctx, client, stop := recorded("../testdata/claude/bash-fail.jsonl")
	defer stop()

	tasks, err := client.Wait(ctx, "byq3wopp0")
	check(err)
	fmt.Println(tasks[0].Title, tasks[0].Status, *tasks[0].ExitCode)
	// Output: Run the tests failed 1
}

func ExampleClient_History() {
	ctx, client, stop := recorded("../testdata/claude/workflow-ok-2.1.267.jsonl")
	defer stop()

	var status tasklog.Status
	for step, err := range client.History(ctx, "whiw00c7p", api.HistoryOptions{}) {
		check(err)
		if step.Task.Status != status {
			status = step.Task.Status
			fmt.Printf("%s, settled: %t\n", status, step.Task.Settled)
		}
	}
	// Output:
	// running, settled: false
	// ended, settled: false
	// completed, settled: false
}

func ExampleClient_Replay() {
	ctx, client, stop := recorded("../testdata/claude/bash-fail.jsonl")
	defer stop()

	for event, err := range client.Replay(ctx, api.ReplayOptions{}) {
		check(err)
		if event.Type != tasklog.EventFrame {
			fmt.Println(event.Ordinal, event.Type)
		}
	}
	// Output:
	// 1 run_opened
	// 13 run_closed
}

// A list can go back to any event of a session, or to any time.
func ExampleClient_List_past() {
	ctx, client, stop := recorded("../testdata/claude/bash-fail.jsonl")
	defer stop()

	task, err := client.Get(ctx, "byq3wopp0")
	check(err)
	for step, err := range client.History(ctx, task.ID, api.HistoryOptions{}) {
		check(err)
		list, err := client.List(ctx, tasklog.Filter{Run: task.Run, IDs: []string{task.ID}}, api.ListOptions{At: tasklog.Point{Seq: step.Event.Seq}})
		check(err)
		if len(list.Tasks) > 0 {
			fmt.Println("at first", list.Tasks[0].Status, "and now", task.Status)
			break
		}
	}
	// Output: at first running and now failed
}

func ExampleClient_Stats() {
	ctx, client, stop := recorded("../testdata/claude/sigterm.jsonl")
	defer stop()

	stats, err := client.Stats(ctx, tasklog.Filter{}, api.StatsOptions{By: tasklog.ByKind})
	check(err)
	fmt.Println(stats.Total.Tasks, "tasks of", len(stats.Groups), "kinds;", stats.Total.Statuses[tasklog.StatusEnded], "ended without a result")
	// Output: 3 tasks of 3 kinds; 2 ended without a result
}

// A reader that saves Next after each list is given every ending once.
func ExampleClient_Endings() {
	ctx, client, stop := recorded("../testdata/claude/bash-fail.jsonl")
	defer stop()

	failed := tasklog.Filter{Status: []tasklog.Status{tasklog.StatusFailed}, Text: "Run the tests"}
	list, err := client.Endings(ctx, failed, api.EndingsOptions{})
	check(err)
	for _, ending := range list.Endings {
		fmt.Println(ending.Task.Title, ending.Status)
	}
	list, err = client.Endings(ctx, failed, api.EndingsOptions{After: list.Next})
	check(err)
	fmt.Println(len(list.Endings), "more")
	// Output:
	// Run the tests failed
	// 0 more
}

func ExampleClient_Rebuild() {
	ctx, client, stop := recorded("../testdata/claude/bash-fail.jsonl")
	defer stop()

	result, err := client.Rebuild(ctx, api.RebuildOptions{})
	check(err)
	health, err := client.Status(ctx)
	check(err)
	fmt.Println("generation", result.Generation, "serves, with a lag of", health.Lag)
	// Output: generation 2 serves, with a lag of 0
}
