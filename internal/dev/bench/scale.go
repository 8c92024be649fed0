package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// smallTasks is the size of the store with which the large one is compared.
const smallTasks = 10_000

// repeats is how often a quick command is timed.
const repeats = 15

// largeSettle outlasts the work that a daemon puts off: the check of its files, a snapshot, and NATS's own upkeep.
const largeSettle = 150 * time.Second

// store is a home with short tasks, which is kept from one run of the benchmarks to the next.
type store struct {
	home
	// input is the folder that was imported, which has a thousand tasks in each of its files.
	input string
	files int
}

// scale compares a large store with a small one, and its starts with those of a bare server.
func (b *bench) scale() {
	large := b.storeOf(b.tasks)
	defer large.run("down")
	b.compareStarts(large)

	small := b.storeOf(smallTasks)
	defer small.run("down")
	compareReads(large, small)
	largeTimes := timeNotices(large.home)
	smallTimes := timeNotices(small.home)
	reportTime("an ending to ten followers, against 10,000", largeTimes, smallTimes, 2)
	reportValue("the daemon's peak memory since its start", large.daemonMemory("VmHWM"), 1200, "MB")
	large.reportIdle(largeSettle)
	reportRebuild(large.home)
}

// shortRuns returns a folder of runs with ten short tasks each, a hundred runs to a file.
func (b *bench) shortRuns(tasks int) string {
	return b.runs(fmt.Sprint("short-", tasks), tasks/1000, func(g *generator) {
		for range 100 {
			g.session = g.uuid()
			for range 10 {
				g.shortTask()
			}
		}
	})
}

// storeOf returns a store with a number of tasks, whose views are current. It reuses that of an earlier run.
func (b *bench) storeOf(tasks int) store {
	s := store{
		home:  home{binary: b.binary, dir: filepath.Join(b.dir, fmt.Sprint("store-", tasks))},
		input: b.shortRuns(tasks), files: tasks / 1000,
	}
	filled := filepath.Join(s.dir, "filled")
	if _, err := os.Stat(filled); err != nil {
		if tasks == smallTasks {
			s.ingest(s.input)
		} else {
			b.fillAndReport(s)
		}
		check(os.WriteFile(filled, nil, 0o600))
	}
	for runJSON[status](s.home, "status").Lag > 0 {
		continue
	}
	return s
}

// fillAndReport imports the large store's input, once, and compares that with imports of the small store's.
func (b *bench) fillAndReport(large store) {
	var ours, baseline samples
	smallInput := b.shortRuns(smallTasks)
	for range b.rounds {
		h := b.newHome()
		baseline.measure(func() { h.ingest(smallInput) })
		h.remove()
	}
	large.run("ls")
	var peak float64
	ours.measure(func() { peak = large.ingest(large.input) })
	reportTime(fmt.Sprintf("import %d tasks, against 10,000", b.tasks), ours, baseline, 1.2*float64(b.tasks)/smallTasks)
	reportValue("  the importer's memory", peak, noMark, "MB")
	reportValue("  the daemon's peak memory", large.daemonMemory("VmHWM"), noMark, "MB")
	large.reportIdle(largeSettle)
}

// compareStarts times the first list after a clean stop and after a kill, and a bare server's start in its place.
func (b *bench) compareStarts(s store) {
	for _, end := range []struct {
		name string
		do   func()
	}{
		{"a kill", s.writeAndKill},
		{"a stop", func() { s.run("down") }},
	} {
		var ours, baseline samples
		for range b.rounds {
			end.do()
			var stop func()
			baseline.measure(func() { _, stop = startBare(filepath.Join(s.dir, "tasklog", "store")) })
			stop()
			s.run("ls")
			end.do()
			ours.measure(func() { s.run("ls") })
		}
		reportTime(fmt.Sprintf("first ls after %s at %d tasks", end.name, b.tasks), ours, baseline, 2)
		reportValue("  the daemon's peak memory", s.daemonMemory("VmHWM"), noMark, "MB")
	}
}

// writeAndKill kills the daemon right after it has stored a task, so that NATS has to recover its streams.
func (h home) writeAndKill() {
	g, finish := h.pipe()
	g.shortTask()
	finish()
	h.run("ls")
	pid := runJSON[status](h, "status").PID
	check(syscall.Kill(pid, syscall.SIGKILL))
	for memoryOf(pid, "VmRSS") > 0 {
		time.Sleep(10 * time.Millisecond)
	}
}

// someTask returns the id of another task for each i below repeats, from all over the store.
func (s store) someTask(i int) string {
	input := must(os.ReadFile(filepath.Join(s.input, fmt.Sprintf("%06d.jsonl", i*s.files/repeats))))
	return wire.Peek(input, "task_id")
}

func compareReads(large, small store) {
	for _, read := range []struct {
		name string
		args func(store, int) []string
	}{
		{"ls", func(store, int) []string { return []string{"ls"} }},
		{"ls --status failed", func(store, int) []string { return []string{"ls", "--status", "failed"} }},
		{"show", func(s store, i int) []string { return []string{"show", s.someTask(i)} }},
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
}

// timeNotices times how long the end of a task takes to reach all of ten `notices --follow`.
func timeNotices(h home) (times samples) {
	const followers, endings = 10, 50
	g, finish := h.pipe()
	defer finish()
	var outputs []*bufio.Reader
	for i := range followers {
		args := []string{"notices", "--name", fmt.Sprint(g.session, "-", i), "--json"}
		if i%2 == 1 {
			args = append(args, "--on", "ended,waiting,stalled")
		}
		h.run(args...) // A new name starts from now.
		cmd := h.command(append(args, "--follow")...)
		outputs = append(outputs, bufio.NewReader(must(cmd.StdoutPipe())))
		check(cmd.Start())
		defer func() {
			check(cmd.Process.Signal(os.Interrupt))
			_ = cmd.Wait() // It reports the signal.
		}()
	}
	for range endings {
		times.measure(func() {
			g.shortTask()
			for _, output := range outputs {
				must(output.ReadString('\n'))
			}
		})
	}
	return times
}

// reportRebuild times one rebuild, and lists tasks five times a second meanwhile.
func reportRebuild(h home) {
	var rebuild, lists samples
	done := make(chan struct{})
	go func() {
		defer close(done)
		rebuild.measure(func() { h.run("rebuild") })
	}()
	for isRunning := true; isRunning; {
		select {
		case <-done:
			isRunning = false
		case <-time.After(200 * time.Millisecond):
			lists.measure(func() { h.run("ls") })
		}
	}
	reportValue("rebuild", rebuild.median().Seconds(), noMark, "s")
	reportValue("  the daemon's peak memory", h.daemonMemory("VmHWM"), noMark, "MB")
	reportValue("  ls meanwhile, the median", milliseconds(lists.median()), noMark, "ms")
	reportValue("  ls meanwhile, the slowest", milliseconds(slices.Max(lists)), noMark, "ms")
}
