package ingest_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/projector"
	"github.com/tasklog-dev/tasklog/projector/fold"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// ownLog stands for a host program's connection to a log on which a projector runs.
func ownLog() (js jetstream.JetStream, dir string, stop func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	natsServer, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: dir, NoSigs: true})
	check(err)
	natsServer.Start()
	natsServer.ReadyForConnections(time.Minute)
	nc, err := nats.Connect("", nats.InProcessServer(natsServer))
	check(err)
	js, err = jetstream.New(nc)
	check(err)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { check(projector.Run(ctx, js, projector.Config{})) })
	return js, dir, func() {
		cancel()
		running.Wait()
		nc.Close()
		natsServer.Shutdown()
		natsServer.WaitForShutdown()
		os.RemoveAll(dir)
	}
}

func ExampleRecorder_Import() {
	js, dir, stop := ownLog()
	defer stop()

	recorder := ingest.NewRecorder(ingest.Config{JetStream: js, Dir: dir})
	for range 2 {
		report, err := recorder.Import(context.Background(), ingest.ImportConfig{Paths: []string{"../examples/release-workflow.jsonl"}})
		check(err)
		fmt.Println(report.Stored, "new frames,", report.Known, "known")
	}
	// Output:
	// 24 new frames, 0 known
	// 0 new frames, 24 known
}

// Here cat stands for an agent, such as `claude -p … --output-format stream-json --verbose`.
func ExampleRecorder_Run() {
	js, dir, stop := ownLog()
	defer stop()

	recorder := ingest.NewRecorder(ingest.Config{JetStream: js, Dir: dir, FlushTimeout: time.Minute})
	result, err := recorder.Run(context.Background(), ingest.RunConfig{
		Args:    []string{"cat", "../examples/release-workflow.jsonl"},
		Options: ingest.Options{Labels: map[string]string{"pr": "123"}},
	})
	check(err)
	fmt.Println("exit", result.Exit.Code, "with", result.Report.Stored, "frames")
	// Output: exit 0 with 24 frames
}

func ExamplePoster() {
	js, _, stop := ownLog()
	defer stop()

	poster, err := ingest.NewPoster(js, ingest.Options{})
	check(err)
	runs, err := poster.Post(context.Background(),
		ingest.Frame{ID: "1", Source: "etl", Session: "night-42", Task: "load", Status: tasklog.StatusFailed, Error: "disk full"},
		ingest.Frame{ID: "2", Source: "etl", Session: "night-42", Close: true})
	check(err)
	fmt.Println(len(runs), "run")

	_, err = poster.Post(context.Background(), ingest.Frame{Source: "etl", Session: "night-43", Status: tasklog.StatusRunning})
	fmt.Println(err)
	// Output:
	// 1 run
	// line 1: task is required with status
}

// A program that uses Exec is also the supervisor of its commands.
func ExampleRecorder_Exec() {
	ctx := context.Background()
	recorder := ingest.NewRecorder(ingest.Config{
		Dir: "/var/lib/myapp/tasklog",
		Connect: func(context.Context) (jetstream.JetStream, error) {
			nc, err := nats.Connect(os.Getenv("NATS_URL"))
			if err != nil {
				return nil, err
			}
			return jetstream.New(nc)
		},
	})
	if slices.Equal(os.Args[1:], []string{"supervise"}) {
		check(recorder.Supervise(ctx))
		return
	}

	result, err := recorder.Exec(ctx, ingest.ExecConfig{
		Args: []string{"make", "test"}, SupervisorArgs: []string{"supervise"},
		YieldAfter: 10 * time.Second, Stdout: os.Stdout, Stderr: os.Stderr,
	})
	check(err)
	if result.Background != nil {
		fmt.Println("it goes on as task", result.Background.TaskID)
	}
}

// Saved output can be folded into views with no server at all.
func ExampleDecode() {
	output, err := os.Open("../examples/release-workflow.jsonl")
	check(err)
	defer output.Close()

	var events []tasklog.Event
	for event, err := range ingest.Decode(output, ingest.Options{}) {
		check(err)
		events = append(events, event)
	}
	for _, task := range fold.Of(events[0].Session, events).Tasks() {
		fmt.Println(task.Title, task.Status)
	}
	// Output: The release workflow completed
}
