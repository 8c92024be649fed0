package projector

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// minWorkers keeps several requests in flight even on a machine with few cores.
const minWorkers = 16

// inParallel calls work for each index below count, in any order, and returns the first error. After an
// error, some indexes may have had no call.
func inParallel(ctx context.Context, count int, work func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	// The workers share a counter, because a goroutine for each index would grow a new stack each time.
	var taken atomic.Int64
	for range min(count, max(minWorkers, runtime.GOMAXPROCS(0))) {
		group.Go(func() error {
			for {
				i := int(taken.Add(1)) - 1
				if i >= count {
					return nil
				}
				if err := work(ctx, i); err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}
