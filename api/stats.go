package api

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// StatsOptions says how to total tasks up. The zero value gives every kind of task its own group.
type StatsOptions struct {
	By tasklog.Grouping
	// LabelKey narrows [tasklog.ByLabel] to the values of one key.
	LabelKey string
	// Location says where the days of [tasklog.ByDay] begin. The default is UTC.
	Location *time.Location
	// Sort is [ByTokens] or [BySpent] to put the groups with most of those first. Otherwise the order is that of
	// [tasklog.Stats].
	Sort Sort
	// Limit is the most groups to return. Unless it is positive, all are.
	Limit int
}

// Stats returns totals over the tasks that pass a filter. Copies are never counted.
func (c *Client) Stats(ctx context.Context, filter tasklog.Filter, options StatsOptions) (*tasklog.Stats, error) {
	request := protocol.StatsRequest{Filter: filter, By: options.By, LabelKey: options.LabelKey, Sort: string(options.Sort), Limit: max(options.Limit, 0)}
	if options.Location != nil {
		request.Zone = protocol.ZoneOf(time.Now().In(options.Location))
	}
	stats, err := protocol.Stats.CallRetrying(ctx, c.js.Conn(), request)
	if err != nil {
		return nil, err
	}
	return &stats, nil
}

// runsPerCount keeps a request for counts within a server's payload limit.
const runsPerCount = 20_000

// Count counts the tasks that the runs with these whole ids mentioned, such as those of an import.
// The views need longer than other reads wait after a large one, so it waits for as long as they gain on the log.
func (c *Client) Count(ctx context.Context, runs ...string) (*tasklog.TaskCounts, error) {
	total := &tasklog.TaskCounts{Tasks: map[tasklog.Status]int{}}
	for chunk := range slices.Chunk(runs, runsPerCount) {
		counts, err := c.countCaughtUp(ctx, chunk)
		if err != nil {
			return nil, err
		}
		total.Behind = max(total.Behind, counts.Behind)
		total.Hidden += counts.Hidden
		for status, n := range counts.Tasks {
			total.Tasks[status] += n
		}
	}
	return total, nil
}

// countCaughtUp asks again for as long as the views are behind the log, but less so than at the last request.
func (c *Client) countCaughtUp(ctx context.Context, runs []string) (tasklog.TaskCounts, error) {
	behind := uint64(math.MaxUint64)
	for {
		counts, err := protocol.Count.CallRetrying(ctx, c.js.Conn(), protocol.CountRequest{Runs: runs})
		isCatchingUp := counts.Behind > 0 && counts.Behind < behind
		if err != nil || !isCatchingUp {
			return counts, err
		}
		behind = counts.Behind
	}
}
