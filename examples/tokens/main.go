// Tokens is a projection of one's own: it reads the log from the start, and adds up the tokens that
// workflows' agents used by model.
//
//	eval "$(tasklog env)"
//	go run ./examples/tokens
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
)

func main() {
	if err := run(context.Background(), os.Getenv("NATS_URL"), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// agent names one agent of one workflow.
type agent struct {
	session, workflow string
	index             int
}

// entry is the part of Claude Code's workflow_progress that matters here.
type entry struct {
	Type   string `json:"type"`
	Index  int    `json:"index"`
	Model  string `json:"model"`
	Tokens int64  `json:"tokens"`
}

func run(ctx context.Context, url string, out io.Writer) error {
	nc, err := nats.Connect(url)
	if err != nil {
		return err
	}
	defer nc.Close()
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}

	// An agent's tokens are a figure so far, not an increment, so only its latest entry counts.
	latest := map[agent]entry{}
	for event, err := range api.New(js).Replay(ctx, api.ReplayOptions{}) {
		if err != nil {
			return err
		}
		var frame struct {
			Progress []entry `json:"workflow_progress"`
		}
		if event.Type != tasklog.EventFrame || json.Unmarshal(event.Data, &frame) != nil {
			continue
		}
		for _, e := range frame.Progress {
			if e.Type == "workflow_agent" {
				latest[agent{event.Session, event.Task, e.Index}] = e
			}
		}
	}

	byModel := map[string]int64{}
	for _, e := range latest {
		byModel[e.Model] += e.Tokens
	}
	for _, model := range slices.Sorted(maps.Keys(byModel)) {
		fmt.Fprintf(out, "%12d  %q\n", byModel[model], model)
	}
	return nil
}
