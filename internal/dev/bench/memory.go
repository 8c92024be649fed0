package main

import (
	"fmt"
	"time"
)

// memory reports a daemon's memory when it is empty, and after each of three days' worth of runs.
func (b *bench) memory() {
	h := b.newHome()
	defer h.remove()
	reportValue("the daemon's memory, empty", h.daemonMemory("VmRSS"), 60, "MB")

	// A team's 200 runs a day are 25 in each of its working hours.
	const hours, runsPerHour = 8, 25
	for day := 1; day <= 3; day++ {
		for range hours * runsPerHour {
			g, finish := h.pipe()
			g.typicalRun()
			finish()
		}
		reportValue(fmt.Sprintf("its memory after %d hours' worth of runs", day*hours), h.daemonMemory("VmRSS"), noMark, "MB")
		h.reportIdle(50 * time.Second)
	}
}

// reportIdle leaves a daemon alone for a time in which it gives back its memory, and then reports its CPU and memory.
func (h home) reportIdle(settle time.Duration) {
	const watch = 30 * time.Second
	pid := runJSON[status](h, "status").PID
	time.Sleep(settle)
	before := cpuTime(pid)
	time.Sleep(watch)
	reportValue("  its CPU when idle", 100*(cpuTime(pid)-before).Seconds()/watch.Seconds(), 0.5, "%")
	reportValue("  its memory when idle", memoryOf(pid, "VmRSS"), noMark, "MB")
}
