// Bench measures a tasklog binary beside its baselines, in turns, and prints the ratios of the medians.
//
//	go run ./internal/bench [flags] [NAME...]
//
// docs/performance.md describes each benchmark. Everything stays on loopback and in one folder.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// bench is the settings of a run. A benchmark that cannot go on panics, through [must].
type bench struct {
	binary, dir                  string
	frames, transcripts, ccusage string
	rounds, tasks                int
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
	fmt.Printf("%-44s %12s %12s %7s  %s\n", "", "tasklog", "baseline", "ratio", "mark")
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

// samples is one side of a comparison.
type samples []time.Duration

func (s *samples) time(work func()) {
	start := time.Now()
	work()
	*s = append(*s, time.Since(start))
}

func (s samples) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)))]
}

func (s samples) median() time.Duration { return s.quantile(0.5) }

func row(what, ours, baseline, ratio, mark string, met bool) {
	if mark != "" && !met {
		mark += "  MISSED"
	}
	fmt.Printf("%-44s %12s %12s %7s  %s\n", what, ours, baseline, ratio, mark)
}

func shown(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

// reportTime holds tasklog's time against a multiple of the baseline's, if that is not 0.
func reportTime(what string, ours, baseline samples, most float64) {
	ratio := ours.median().Seconds() / baseline.median().Seconds()
	mark := ""
	if most > 0 {
		mark = fmt.Sprintf("at most %.2f", most)
	}
	row(what, shown(ours.median()), shown(baseline.median()), fmt.Sprintf("%.2f", ratio), mark, ratio <= most)
}

// reportRate holds tasklog's rate against a share of the baseline's.
func reportRate(what string, count int, ours, baseline samples, least float64) {
	rate := func(s samples) string { return fmt.Sprintf("%.0f/s", float64(count)/s.median().Seconds()) }
	ratio := baseline.median().Seconds() / ours.median().Seconds()
	row(what, rate(ours), rate(baseline), fmt.Sprintf("%.2f", ratio), fmt.Sprintf("at least %.2f", least), ratio >= least)
}

// reportLimit holds a figure against a limit, if that is not 0.
func reportLimit(what string, value, limit float64, unit string) {
	mark := ""
	if limit > 0 {
		mark = fmt.Sprintf("under %g %s", limit, unit)
	}
	row(what, fmt.Sprintf("%.1f %s", value, unit), "", "", mark, value < limit)
}
