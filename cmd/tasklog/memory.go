package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// gcHeadroom is how many bytes the heap may grow between collections. A heap so large that a quarter of it
// is more may grow by that quarter.
//
// By default Go lets a heap double. A small heap is then collected all the time. The index of a million
// tasks gets hundreds of megabytes on top, and is traced every two minutes even when idle.
type gcHeadroom uint64

const (
	importerHeadroom gcHeadroom = 48 << 20
	serviceHeadroom  gcHeadroom = 160 << 20
)

// The names of the runtime's metrics.
const (
	// heapObjectBytes counts live objects, and dead ones that have not been freed yet.
	heapObjectBytes = "/memory/classes/heap/objects:bytes"
	// liveHeapBytes counts what the latest collection found live.
	liveHeapBytes = "/gc/heap/live:bytes"
	// allocatedBytes counts all that was ever allocated.
	allocatedBytes = "/gc/heap/allocs:bytes"
)

// apply puts the headroom in force for the rest of the process, unless the user has set GOGC or GOMEMLIMIT.
func (h gcHeadroom) apply() { h.applyAfter(func() {}) }

// applyAfter is like apply, but first calls load with automatic collection off. It suits a load that makes
// no garbage, and so is not worth tracing.
func (h gcHeadroom) applyAfter(load func()) {
	tunedByUser := os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != ""
	if tunedByUser {
		load()
		return
	}
	// From here on, only the memory limit triggers collections.
	debug.SetGCPercent(-1)
	// One collection lets the load reuse the space of earlier garbage, such as that of the server's recovery.
	go runtime.GC()
	load()
	h.setMemoryLimit(readMetric(heapObjectBytes))
}

// setMemoryLimit sets the limit for a heap of a size, and arranges to be called again after the next collection.
func (h gcHeadroom) setMemoryLimit(heapSize uint64) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	// The limit covers all of the runtime's memory, such as stacks, and not only the heap's objects.
	overhead := stats.Sys - stats.HeapIdle - stats.HeapAlloc
	growth := max(heapSize/4, uint64(h))
	debug.SetMemoryLimit(int64(overhead + heapSize + growth))

	// Nothing refers to the sentinel, so the next collection runs its cleanup. It is too large to share an
	// allocation with other objects, which could keep it alive.
	sentinel := new([32]byte)
	runtime.AddCleanup(sentinel, func(struct{}) { h.setMemoryLimit(readMetric(liveHeapBytes)) }, struct{}{})
}

// releaseMemoryWhenIdle returns free memory to the system whenever the process falls idle after a burst of
// work. It runs until ctx ends.
func releaseMemoryWhenIdle(ctx context.Context) {
	const (
		// interval is longer than the 10 seconds for which the NATS server keeps an unused cache.
		interval = 12 * time.Second
		// A process that allocates less than maxIdleBytes in an interval is idle.
		maxIdleBytes = 4 << 20
		// minReleaseBytes is the least allocation since the previous release that is worth another.
		minReleaseBytes = 16 << 20
	)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var allocatedAtRelease, allocatedAtTick uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		allocated := readMetric(allocatedBytes)
		idle := allocated-allocatedAtTick < maxIdleBytes
		worthReleasing := allocated-allocatedAtRelease > max(minReleaseBytes, readMetric(liveHeapBytes)/8)
		if idle && worthReleasing {
			// It takes two collections to empty a sync.Pool. FreeOSMemory makes the second.
			runtime.GC()
			debug.FreeOSMemory()
			allocatedAtRelease = allocated
		}
		allocatedAtTick = allocated
	}
}

func readMetric(name string) uint64 {
	samples := []metrics.Sample{{Name: name}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
