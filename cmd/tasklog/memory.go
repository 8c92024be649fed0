package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// headroom is how far a heap may grow between collections, unless a quarter of it is more.
//
// By default a heap may double. For a small one that means collecting all the time, and for an index
// of a million tasks it means hundreds of megabytes, which are traced every two minutes even when idle.
type headroom uint64

const (
	importerHeadroom headroom = 48 << 20
	serviceHeadroom  headroom = 160 << 20
)

// pace puts the headroom in force, unless the user has set the collector's own variables.
func (h headroom) pace() { h.paceAfter(func() {}) }

// paceAfter first lets the heap grow by work that makes no garbage, and so is not worth tracing.
func (h headroom) paceAfter(grow func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		grow()
		return
	}
	debug.SetGCPercent(-1)
	go runtime.GC() // so that it takes the place of garbage, such as that of the server's recovery
	grow()
	h.limit(metric("/memory/classes/heap/objects:bytes"))
}

// limit sets the memory limit for a heap of a size, and sets it anew after each collection.
func (h headroom) limit(size uint64) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	overhead := stats.Sys - stats.HeapIdle - stats.HeapAlloc
	debug.SetMemoryLimit(int64(overhead + size + max(size/4, uint64(h))))
	runtime.AddCleanup(new([32]byte), func(struct{}) { h.limit(liveHeap()) }, struct{}{})
}

// releaseWhenIdle gives memory back to the system whenever there is enough of it, and little to do.
func releaseWhenIdle(ctx context.Context) {
	// The server lets go of its caches 10 seconds after their last use.
	const quiet, little, enough = 12 * time.Second, 4 << 20, 16 << 20
	var atRelease, atTick uint64
	for tick := time.Tick(quiet); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		allocated := metric("/gc/heap/allocs:bytes")
		if allocated-atTick < little && allocated-atRelease > max(enough, liveHeap()/8) {
			runtime.GC() // it takes two collections to empty a pool
			debug.FreeOSMemory()
			atRelease = allocated
		}
		atTick = allocated
	}
}

func liveHeap() uint64 { return metric("/gc/heap/live:bytes") }

func metric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
