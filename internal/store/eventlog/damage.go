package eventlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// ErrChanged means that the log no longer holds what views were folded from.
var ErrChanged = errors.New("the log no longer matches the views")

// CheckMessage returns [ErrChanged] unless the log still has the message that was stored at a sequence
// and a time. After a lost tail or a restore NATS issues sequences again, so the time must match too.
func (l Log) CheckMessage(ctx context.Context, seq uint64, storedAt time.Time) error {
	if seq == 0 {
		return nil
	}
	msg, err := l.At(ctx, seq)
	if err == nil {
		if !msg.Stored.Equal(storedAt) {
			return fmt.Errorf("%w: event %d is not the one that was folded", ErrChanged, seq)
		}
		return nil
	}
	if !errors.Is(err, stream.ErrNotFound) {
		return err
	}

	// The message is gone. A later prune that could not wait for the views may have purged it.
	erasure, err := l.Last(ctx, Erasures)
	if err != nil && !errors.Is(err, stream.ErrNotFound) {
		return err
	}
	if erasure.Seq > seq {
		return nil
	}
	return fmt.Errorf("%w: event %d, the last one folded, is gone", ErrChanged, seq)
}

// AccountedBy returns how many of the log's empty sequences an event accounts for. Only erased and repaired
// events account for any, and only if their data can be read.
func AccountedBy(e *tasklog.Event) uint64 {
	switch e.Type {
	case tasklog.EventErased:
		var erased stored.Erased
		_ = codec.Unmarshal(e.Data, &erased)
		return erased.Messages
	case tasklog.EventRepaired:
		var repaired stored.Repaired
		_ = codec.Unmarshal(e.Data, &repaired)
		return repaired.Messages
	}
	return 0
}

// AccountedAfter adds up [AccountedBy] over the events after a sequence.
func (l Log) AccountedAfter(ctx context.Context, seq uint64) (count uint64, err error) {
	for _, filter := range []string{Erasures, WholeLog.ServiceSubject(tasklog.EventRepaired)} {
		for e, err := range l.Events(ctx, Range{Filter: filter, After: seq}) {
			if err != nil {
				return 0, err
			}
			count += AccountedBy(e)
		}
	}
	return count, nil
}

// LastDamage returns the chain of the latest event about the whole log, which changes whenever damage is
// found or repaired. It is empty if there has been no damage.
func (l Log) LastDamage(ctx context.Context) (string, error) {
	msg, err := l.Last(ctx, WholeLog.ServiceSubject("*"))
	if errors.Is(err, stream.ErrNotFound) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	e, _ := decode(&msg) // The filter matches only the subjects of events.
	return e.Chain, nil
}
