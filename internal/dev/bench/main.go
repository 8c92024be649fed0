// Bench measures a tasklog binary beside its baselines, and prints the ratios of the medians. The two
// sides take turns, so that a change in the machine's load affects both.
//
//	go run ./internal/dev/bench [flags] [NAME...]
//
// docs/performance.md describes each benchmark. Most baselines are "bare": the same work on a NATS server
// with the daemon's settings and no tasklog. A "target" is the figure that a result should reach.
//
// Generated inputs are the same in every run. Everything stays on loopback and in one folder.
package main

import (
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// bench holds the flags, which main describes. Each benchmark is a method, and panics if it cannot go on.
type bench struct {
	binary      string
	dir         string
	frames      string
	transcripts string
	ccusage     string
	rounds      int
	tasks       int
}

var benchmarks = []struct {
	name string
	run  func(*bench)
}{
	{"import", (*bench).importAndRebuild},
	{"trees", (*bench).trees},
	{"backfill", (*bench).backfill},
	{"latency", (*bench).latency},
	{"run", (*bench).passThrough},
	{"memory", (*bench).memory},
	{"growth", (*bench).growth},
	{"scale", (*bench).scale},
}

func main() {
	log.SetFlags(0)
	var b bench
	flag.StringVar(&b.binary, "binary", "", "the tasklog to measure; by default it is built")
	flag.StringVar(&b.dir, "dir", "", "keep inputs and the large stores in this `folder`, and use them again")
	flag.StringVar(&b.frames, "frames", "", "import the stream-json files in this `folder`, not made-up ones")
	flag.StringVar(&b.transcripts, "transcripts", "", "backfill the Claude Code config `folder`, not a made-up one")
	flag.StringVar(&b.ccusage, "ccusage", "", "the `path` of ccusage's native binary, the baseline of backfill")
	flag.IntVar(&b.rounds, "rounds", 3, "how often to measure each side")
	flag.IntVar(&b.tasks, "tasks", 1_000_000, "the size of the large store")
	bareStore := flag.String("bare-server", "", "be the baseline's NATS server on this `store`")
	flag.Parse()
	if *bareStore != "" {
		serveBare(*bareStore)
		return
	}

	if b.dir == "" {
		b.dir = must(os.MkdirTemp("", "tasklog-bench"))
		defer os.RemoveAll(b.dir)
	}
	b.dir = must(filepath.Abs(b.dir))
	check(os.MkdirAll(b.dir, 0o700))
	if b.binary == "" {
		b.binary = filepath.Join(b.dir, "tasklog")
		output(exec.Command("go", "build", "-o", b.binary, "github.com/tasklog-dev/tasklog/cmd/tasklog"))
	}
	row{ours: "tasklog", baseline: "baseline", ratio: "ratio", target: "target", met: true}.print()
	for _, benchmark := range benchmarks {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), benchmark.name) {
			benchmark.run(&b)
		}
	}
}

// check panics rather than exits, so that deferred calls stop the servers.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
