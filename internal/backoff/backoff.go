// Package backoff spaces out the attempts of a loop that retries or polls.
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

	last time.Duration
}

// Wait pauses, and returns the cause of ctx if that ends first.
func (d *Delay) Wait(ctx context.Context) error {
	d.last = min(max(2*d.last, firstDelay), cmp.Or(d.Max, defaultMax))
	select {
	case <-time.After(d.last):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Reset makes the next pause the shortest again. Call it when an attempt has made progress.
func (d *Delay) Reset() { d.last = 0 }
