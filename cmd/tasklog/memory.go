package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// headroom is the least by which the heap may grow between collections.
const headroom = 64 << 20

// paceCollector lets the heap grow by headroom plus a fifth between collections. By default it would
// double, which for a small heap means collecting all the time, and for an index of a million tasks
// means hundreds of megabytes. It would also be traced every two minutes while nothing happens.
func paceCollector() { paceCollectorAfter(func() {}) }

// paceCollectorAfter first lets the heap grow by work that makes no garbage, and so is not worth tracing.
func paceCollectorAfter(grow func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		grow()
		return
	}
	debug.SetGCPercent(-1)
	go runtime.GC() // so that it takes the place of garbage, such as that of the server's recovery
	grow()
	limitHeap(metric("/memory/classes/heap/objects:bytes"))
}

// limitHeap sets the memory limit for a heap of a size, and sets it anew after each collection.
func limitHeap(size uint64) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	overhead := stats.Sys - stats.HeapIdle - stats.HeapAlloc
	debug.SetMemoryLimit(int64(overhead + size + size/5 + headroom))
	runtime.AddCleanup(new([32]byte), func(struct{}) { limitHeap(metric("/gc/heap/live:bytes")) }, struct{}{})
}

// releaseWhenIdle gives memory back to the system each time that a spell of work has ended.
func releaseWhenIdle(ctx context.Context) {
	// The server lets go of its caches 10 seconds after their last use.
	const quiet, little = 12 * time.Second, headroom / 16
	var atRelease, atTick uint64
	for tick := time.Tick(quiet); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		allocated := metric("/gc/heap/allocs:bytes")
		if allocated-atTick < little && allocated-atRelease > headroom/2 {
			runtime.GC() // it takes two collections to empty a pool
			debug.FreeOSMemory()
			atRelease = allocated
		}
		atTick = allocated
	}
}

func metric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
