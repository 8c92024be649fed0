// Tokens is a projection of one's own: it adds up, by model, the tokens that workflows' agents used.
// It keeps its place in a file, so each run reads only the sessions that have changed since the last.
//
//	eval "$(tasklog env)"
//	go run ./examples/tokens -state tokens.json
//
// It works on the views that package projector/fold gives, and so knows nothing of any agent's frames.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/api"
)

func main() {
	statePath := flag.String("state", "tokens.json", "the `file` in which to keep the totals and the place in the log")
	flag.Parse()
	if err := run(context.Background(), os.Getenv("NATS_URL"), *statePath, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url, statePath string, out io.Writer) error {
	nc, err := nats.Connect(url)
	if err != nil {
		return err
	}
	defer nc.Close()
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}

	totals, err := load(statePath)
	if err != nil {
		return err
	}
	folded, err := totals.catchUp(ctx, api.New(js))
	if err != nil {
		return err
	}
	if err := totals.save(statePath); err != nil {
		return err
	}

	byModel := totals.byModel()
	for _, model := range slices.Sorted(maps.Keys(byModel)) {
		fmt.Fprintf(out, "%12d  %q\n", byModel[model], model)
	}
	_, err = fmt.Fprintf(out, "Sessions folded in this run: %d\n", folded)
	return err
}
