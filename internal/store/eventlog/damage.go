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
func (l Log) CheckMessage(ctx context.Context, seq uint64, at time.Time) error {
	if seq == 0 {
		return nil
	}
	msg, err := l.At(ctx, seq)
	switch {
	case err == nil && !msg.Stored.Equal(at):
		return fmt.Errorf("%w: event %d is not the one that was folded", ErrChanged, seq)
	case !errors.Is(err, stream.ErrNotFound):
		return err
	}
	// A prune that could not wait for the views may have purged it.
	erasure, err := l.Last(ctx, Erasures)
	if err != nil && !errors.Is(err, stream.ErrNotFound) || erasure.Seq > seq {
		return err
	}
	return fmt.Errorf("%w: event %d, the last one folded, is gone", ErrChanged, seq)
}

// AccountedBy returns for how many of the log's empty sequences an event accounts.
func AccountedBy(e *tasklog.Event) uint64 {
	switch e.Type {
	case tasklog.EventErased:
		var erased stored.Erased
		_ = codec.Unmarshal(e.Data, &erased) // one that cannot be read accounts for nothing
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

// LastDamage returns a text that changes whenever damage to the log is found or repaired. It is empty
// if there has been none.
func (l Log) LastDamage(ctx context.Context) (string, error) {
	msg, err := l.Last(ctx, WholeLog.ServiceSubject("*"))
	if errors.Is(err, stream.ErrNotFound) {
		return "", nil
	}
	e, _ := decode(&msg) // the filter matches only the subjects of events
	return e.Chain, err
}
