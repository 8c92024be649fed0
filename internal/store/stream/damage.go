package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrNoLeader means that a replica answered for a stream, and may be behind.
var ErrNoLeader = errors.New("the stream has no leader")

// State is like [Handle.Info], but fails rather than return what only a replica says.
func (h *Handle) State(ctx context.Context) (jetstream.StreamState, error) {
	info, err := h.Info(ctx)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	if info.Cluster != nil && info.Cluster.Name != "" && info.Cluster.Leader == "" {
		return jetstream.StreamState{}, fmt.Errorf("%s: %w", h.Name, ErrNoLeader)
	}
	return info.State, nil
}

// NextReadable returns the sequence of the first message after seq, and up to until, that matches
// filter and that the leader can read. It is 0 if there is none.
//
// Asked for the message after seq, a server answers "not found" if that message is damaged. So this
// asks from ever further on, and then narrows down to where the damage ends.
func (h *Handle) NextReadable(ctx context.Context, filter string, seq, until uint64) (uint64, error) {
	var found uint64
	probe := func(after uint64) (bool, error) {
		msg, err := h.After(ctx, filter, after)
		if errors.Is(err, ErrNotFound) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		found = msg.Seq
		return true, nil
	}
	// The search for the message after low fails, and that after high is the next to try.
	low, high := seq, seq
	for stride := uint64(1); ; stride *= 2 {
		if high >= until {
			return 0, nil
		}
		readable, err := probe(high)
		if err != nil {
			return 0, err
		} else if readable {
			break
		}
		low = high
		high = max(min(high+stride, until-1), high+1)
	}
	for high-low > 1 {
		middle := low + (high-low)/2
		readable, err := probe(middle)
		switch {
		case err != nil:
			return 0, err
		case readable:
			high = middle
		default:
			low = middle
		}
	}
	if found > until {
		return 0, nil
	}
	return found, nil
}

// GuardedSeq returns the sequence that a guard on filter is compared with, which a get does not tell if
// that message is damaged. It publishes to subject with a guard that cannot hold, and reads the refusal.
func GuardedSeq(ctx context.Context, js jetstream.JetStream, subject, filter string) (uint64, error) {
	msg := nats.NewMsg(subject)
	Expect(msg, filter, math.MaxInt64)
	_, err := Commit(ctx, js, []*nats.Msg{msg})
	if hasCode(err, codeWrongSequence) {
		return statedNumber(err), nil
	}
	return 0, fmt.Errorf("find the last message on %s: %w", filter, cmp.Or(err, errors.New("the server ignored a guard")))
}
