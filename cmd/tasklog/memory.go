package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/tasklog-dev/tasklog/internal/backoff"
)

// The names of the runtime's metrics.
const (
	// liveHeapBytes counts what the latest collection found live.
	liveHeapBytes = "/gc/heap/live:bytes"
	// allocatedBytes counts all that was ever allocated.
	allocatedBytes = "/gc/heap/allocs:bytes"
)

// limitHeapGrowth lowers Go's GOGC as the heap grows, until ctx ends. It does nothing if the user has set GOGC.
//
// No one value will do. With the default, a million tasks take over 3 GB, and a value that keeps them small
// slows the import and the rebuild of an ordinary log by a sixth.
func limitHeapGrowth(ctx context.Context) {
	const (
		// growthBytes is how much the heap may grow between collections, within the two percentages.
		growthBytes            = 160 << 20
		minPercent, maxPercent = 40, 100
	)
	if os.Getenv("GOGC") != "" {
		return
	}
	current := uint64(maxPercent)
	for backoff.SleepToMultiple(ctx, 2*time.Second) == nil {
		percent := 100 * growthBytes / max(readMetric(liveHeapBytes), 1)
		percent = min(max(percent, minPercent), maxPercent)
		if percent != current {
			debug.SetGCPercent(int(percent)) // This stops every goroutine for a moment.
			current = percent
		}
	}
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
