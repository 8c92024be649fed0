package stream

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NextReadable returns the sequence of the first message after seq, and up to until, that matches
// filter and that the leader can read. It returns 0 if there is none.
//
// Asked for the message after a sequence, a server answers "not found" if that message is damaged. So
// NextReadable asks from further on, in strides that double, and then bisects to where the damage ends.
func (h *Handle) NextReadable(ctx context.Context, filter string, seq, until uint64) (uint64, error) {
	if seq >= until {
		return 0, nil
	}
	found, err := h.seqAfter(ctx, filter, seq)
	if err != nil {
		return 0, err
	}

	// When this loop ends, asking from high gives found. Asking from low gives nothing, unless low is high.
	low, high := seq, seq
	for stride := uint64(1); found == 0; stride *= 2 {
		if high == until-1 {
			return 0, nil
		}
		low = high
		high = min(high+stride, until-1)
		found, err = h.seqAfter(ctx, filter, high)
		if err != nil {
			return 0, err
		}
	}

	for high-low > 1 {
		middle := low + (high-low)/2
		earlier, err := h.seqAfter(ctx, filter, middle)
		if err != nil {
			return 0, err
		}
		if earlier == 0 {
			low = middle
		} else {
			high = middle
			found = earlier
		}
	}
	if found > until {
		return 0, nil
	}
	return found, nil
}

// seqAfter returns the sequence of the message that [Handle.After] finds, or 0 if it finds none.
func (h *Handle) seqAfter(ctx context.Context, filter string, seq uint64) (uint64, error) {
	msg, err := h.After(ctx, filter, seq)
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	return msg.Seq, err
}

// GuardedSeq returns the sequence with which the server compares a guard on filter: that of the last
// matching message, or 0. Unlike [Handle.Last], it works if that message is damaged.
//
// It publishes to subject with a guard that cannot hold, and reads the sequence in the refusal.
func GuardedSeq(ctx context.Context, js jetstream.JetStream, subject, filter string) (uint64, error) {
	msg := nats.NewMsg(subject)
	Expect(msg, filter, math.MaxInt64)
	_, err := Commit(ctx, js, []*nats.Msg{msg})
	if hasCode(err, codeWrongSequence) {
		return trailingNumber(err), nil
	}
	if err == nil {
		err = errors.New("the server ignored a guard")
	}
	return 0, fmt.Errorf("find the last message on %s: %w", filter, err)
}
