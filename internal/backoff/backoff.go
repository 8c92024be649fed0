// Package backoff spaces out the attempts of a loop that retries or polls. Every pause ends early if its
// context does.
package backoff

import (
	"cmp"
	"context"
	"time"
)

const (
	firstDelay = 5 * time.Millisecond
	defaultMax = time.Second
)

// Delay is a pause that doubles each time it is taken. The zero Delay is ready to use.
type Delay struct {
	// Max is the longest pause. The default is a second.
	Max time.Duration

	// last is the length of the previous pause, or 0 before the first.
	last time.Duration
}

// Wait takes the next pause. If ctx ends first, it returns the cause.
func (d *Delay) Wait(ctx context.Context) error {
	d.last = min(max(2*d.last, firstDelay), cmp.Or(d.Max, defaultMax))
	return Sleep(ctx, d.last)
}

// Reset makes the next pause the shortest again. Call it when an attempt has made progress.
func (d *Delay) Reset() { d.last = 0 }

// Sleep pauses for a fixed duration. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// SleepToMultiple is like [Sleep], but ends when the clock is next at a multiple of interval. Loops that poll with
// it wake together, which costs an idle process much less than each waking it in turn.
func SleepToMultiple(ctx context.Context, interval time.Duration) error {
	return Sleep(ctx, time.Until(time.Now().Truncate(interval).Add(interval)))
}
