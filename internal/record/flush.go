package record

import (
	"fmt"
	"time"
)

// Flush waits until the log has every step so far, for patience at most. The outbox goes on
// either way.
func (o *SpoolingSink) Flush(patience time.Duration) error {
	// It polls, because the signal of a delivery is for Put and Close, and reaches only one waiter.
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		o.mu.Lock()
		empty, why := o.empty(), o.why()
		o.mu.Unlock()
		if empty {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("%w (%w)", ErrSpooled, why)
		}
	}
}
