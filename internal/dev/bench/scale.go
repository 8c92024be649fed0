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
	return b.runs(fmt.Sprint("short-", tasks), tasks/1000, func(a *author) {
		for range 100 {
			a.session = a.uuid()
			a.shortRun()
		}
	})
}

// storeOf returns a store of a number of tasks, which an earlier run may have left.
func (b *bench) storeOf(tasks int) home {
	h := home{b.binary, filepath.Join(b.dir, fmt.Sprint("store-", tasks))}
	filled := filepath.Join(h.dir, "filled")
	if _, err := os.Stat(filled); err != nil {
		input := b.shortRuns(tasks)
		start := time.Now()
		peak := h.ingest(input)
		reportLimit(fmt.Sprintf("import %d short tasks", tasks), time.Since(start).Seconds(), 0, "s")
		reportLimit("  the importer's memory", peak, 0, "MB")
		reportLimit("  the daemon's peak memory", h.daemonMemory("VmHWM"), 0, "MB")
		h.reportIdle()
		check(os.WriteFile(filled, nil, 0o600))
	}
	for printed[status](h, "status").Lag > 0 {
		continue
	}
	return h
}

func (b *bench) scale() {
	const repeats = 15
	small := b.storeOf(10_000)
	defer small.run("down")
	large := b.storeOf(b.tasks)
	defer large.run("down")

	var first, starts samples
	for range b.rounds {
		large.run("down")
		var stop func()
		starts.time(func() { _, stop = startBare(filepath.Join(large.dir, "tasklog", "store")) })
		stop()
		first.time(func() { large.run("ls") })
	}
	reportTime(fmt.Sprintf("first ls after a stop at %d tasks", b.tasks), first, starts, 2)

	// Each show is of another task, from all over the store.
	someTask := func(h home, i int) string {
		tasks := 10_000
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
			smallArgs, largeArgs := read.args(small, i), read.args(large, i)
			baseline.time(func() { small.run(smallArgs...) })
			ours.time(func() { large.run(largeArgs...) })
		}
		reportTime(fmt.Sprintf("warm %s, against 10,000 tasks", read.name), ours, baseline, 2)
	}
	var searches samples
	words := newAuthor(1).words
	for i := range repeats {
		searches.time(func() { large.run("ls", "--text", words[i]) })
	}
	reportLimit("text search", searches.median().Seconds()*1000, 200, "ms")
	reportLimit("the daemon's peak memory since its start", large.daemonMemory("VmHWM"), 1000, "MB")
	large.reportIdle()
}

// memory looks at a daemon that is empty, and at one through which runs have come and gone.
func (b *bench) memory() {
	h := b.newHome()
	defer h.remove()
	reportLimit("the daemon's memory, empty", h.daemonMemory("VmRSS"), 60, "MB")

	// A team's 200 runs a day are 25 in each of its working hours.
	const hours, runsPerHour = 8, 25
	a := newAuthor(2)
	for day := 1; day <= 3; day++ {
		for range hours * runsPerHour {
			cmd := h.command("ingest", "--quiet", "-")
			input := must(cmd.StdinPipe())
			check(cmd.Start())
			a.out, a.session = input, a.uuid()
			a.typicalRun()
			input.Close()
			check(cmd.Wait())
		}
		reportLimit(fmt.Sprintf("its memory after %d hours' worth of runs", day*hours), h.daemonMemory("VmRSS"), 0, "MB")
		h.reportIdle()
	}
}

// reportIdle leaves a daemon alone until it has given back its memory, and then watches it.
func (h home) reportIdle() {
	const settle, watch = 50 * time.Second, 30 * time.Second
	pid := printed[status](h, "status").PID
	time.Sleep(settle)
	before := cpuTime(pid)
	time.Sleep(watch)
	reportLimit("  its CPU when idle", 100*(cpuTime(pid)-before).Seconds()/watch.Seconds(), 0.5, "%")
	reportLimit("  its memory when idle", memoryOf(pid, "VmRSS"), 0, "MB")
}
