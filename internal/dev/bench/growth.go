package main

import (
	"fmt"
	"time"
)

// growth compares the daemon's CPU time for some work with that for a tenth of it.
func (b *bench) growth() {
	b.tenfold("runs in one file", 700, func(h home, count int) time.Duration {
		input := b.oneTaskRuns(count)
		return h.daemonCPU(func() { h.ingest(input) })
	})
	b.tenfold("lives of one task", 300, func(h home, count int) time.Duration {
		input := b.runs(fmt.Sprint("lives-", count), 1, func(g *generator) { g.resumedAgent(count) })
		return h.daemonCPU(func() { h.ingest(input) })
	})
	b.tenfold("runs pruned", 300, func(h home, count int) time.Duration {
		h.run("ingest", "--quiet", "--label", "old=yes", b.oneTaskRuns(count))
		return h.daemonCPU(func() { h.run("prune", "--label", "old=yes", "--yes") })
	})
}

// tenfold measures the cost of work at a count and at ten times that count, each time on a new store.
func (b *bench) tenfold(what string, count int, cost func(h home, count int) time.Duration) {
	measure := func(count int) time.Duration {
		h := b.newHome()
		defer h.remove()
		return cost(h, count)
	}
	var large, small samples
	for range b.rounds {
		small = append(small, measure(count))
		large = append(large, measure(10*count))
	}
	reportTime(fmt.Sprintf("%d %s, against %d", 10*count, what, count), large, small, 15)
}

// oneTaskRuns returns a folder with one file, which has runs of one short task each.
func (b *bench) oneTaskRuns(count int) string {
	return b.runs(fmt.Sprint("one-task-", count), 1, func(g *generator) {
		for range count {
			g.session = g.uuid()
			g.shortTask()
		}
	})
}
