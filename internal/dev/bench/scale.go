package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// shortRuns returns a folder of runs with ten short tasks each, a hundred runs to a file.
func (b *bench) shortRuns(tasks int) string {
	return b.runs(fmt.Sprint("short-", tasks), tasks/1000, func(g *generator) {
		for range 100 {
			g.session = g.uuid()
			g.shortRun()
		}
	})
}

// storeOf returns a store with a number of tasks, whose views are current. It reuses that of an earlier run,
// and otherwise reports what filling it cost.
func (b *bench) storeOf(tasks int) home {
	h := home{binary: b.binary, dir: filepath.Join(b.dir, fmt.Sprint("store-", tasks))}
	filled := filepath.Join(h.dir, "filled")
	if _, err := os.Stat(filled); err != nil {
		input := b.shortRuns(tasks)
		start := time.Now()
		peak := h.ingest(input)
		reportValue(fmt.Sprintf("import %d short tasks", tasks), time.Since(start).Seconds(), noMark, "s")
		reportValue("  the importer's memory", peak, noMark, "MB")
		reportValue("  the daemon's peak memory", h.daemonMemory("VmHWM"), noMark, "MB")
		h.reportIdle()
		check(os.WriteFile(filled, nil, 0o600))
	}
	for runJSON[status](h, "status").Lag > 0 {
		continue
	}
	return h
}

// scale compares reads of a large store with those of a small one, and its start with that of a bare server.
func (b *bench) scale() {
	const repeats = 15
	const smallTasks = 10_000
	small := b.storeOf(smallTasks)
	defer small.run("down")
	large := b.storeOf(b.tasks)
	defer large.run("down")

	var first, starts samples
	for range b.rounds {
		large.run("down")
		var stop func()
		starts.measure(func() { _, stop = startBare(filepath.Join(large.dir, "tasklog", "store")) })
		stop()
		first.measure(func() { large.run("ls") })
	}
	reportTime(fmt.Sprintf("first ls after a stop at %d tasks", b.tasks), first, starts, 2)

	// Each show is of another task, from all over the store.
	someTask := func(h home, i int) string {
		tasks := smallTasks
		if h == large {
			tasks = b.tasks
		}
		input := must(os.ReadFile(filepath.Join(b.shortRuns(tasks), fmt.Sprintf("%06d.jsonl", i*tasks/1000/repeats))))
		return wire.Peek(input, "task_id")
	}
	for _, read := range []struct {
		name string
		args func(home, int) []string
	}{
		{"ls", func(home, int) []string { return []string{"ls"} }},
		{"ls --status failed", func(home, int) []string { return []string{"ls", "--status", "failed"} }},
		{"show", func(h home, i int) []string { return []string{"show", someTask(h, i)} }},
	} {
		var ours, baseline samples
		for i := range repeats {
			smallArgs := read.args(small, i)
			largeArgs := read.args(large, i)
			baseline.measure(func() { small.run(smallArgs...) })
			ours.measure(func() { large.run(largeArgs...) })
		}
		reportTime(fmt.Sprintf("warm %s, against 10,000 tasks", read.name), ours, baseline, 2)
	}
	var searches samples
	words := newGenerator(1).words
	for i := range repeats {
		searches.measure(func() { large.run("ls", "--text", words[i]) })
	}
	reportValue("text search", milliseconds(searches.median()), 200, "ms")
	reportValue("the daemon's peak memory since its start", large.daemonMemory("VmHWM"), 1000, "MB")
	large.reportIdle()
}

// memory reports a daemon's memory when it is empty, and after each of three days' worth of runs.
func (b *bench) memory() {
	h := b.newHome()
	defer h.remove()
	reportValue("the daemon's memory, empty", h.daemonMemory("VmRSS"), 60, "MB")

	// A team's 200 runs a day are 25 in each of its working hours.
	const hours, runsPerHour = 8, 25
	g := newGenerator(2)
	for day := 1; day <= 3; day++ {
		for range hours * runsPerHour {
			cmd := h.command("ingest", "--quiet", "-")
			input := must(cmd.StdinPipe())
			check(cmd.Start())
			g.out = input
			g.session = g.uuid()
			g.typicalRun()
			input.Close()
			check(cmd.Wait())
		}
		reportValue(fmt.Sprintf("its memory after %d hours' worth of runs", day*hours), h.daemonMemory("VmRSS"), noMark, "MB")
		h.reportIdle()
	}
}

// reportIdle leaves a daemon alone until it has given back its memory, and then reports its CPU and memory.
func (h home) reportIdle() {
	const settle = 50 * time.Second
	const watch = 30 * time.Second
	pid := runJSON[status](h, "status").PID
	time.Sleep(settle)
	before := cpuTime(pid)
	time.Sleep(watch)
	reportValue("  its CPU when idle", 100*(cpuTime(pid)-before).Seconds()/watch.Seconds(), 0.5, "%")
	reportValue("  its memory when idle", memoryOf(pid, "VmRSS"), noMark, "MB")
}
