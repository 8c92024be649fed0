package server

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/api/internal/index"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// maxWait is the longest that a read waits for the views to catch up, and that a watch waits for a change.
const maxWait = 5 * time.Second

var errNoViews = protocol.ErrUnavailable.Withf("the views are still being loaded or built; try again, or see `tasklog status`")

// awaitIndex calls isReady now, and again whenever the index advances or is replaced, until that returns
// true or an error. After maxWait it returns the index even though it is not ready, or errNoViews if there
// is none.
func (s *service) awaitIndex(ctx context.Context, isReady func(*index.Index, views.Checkpoint) (bool, error)) (*index.Index, error) {
	return s.awaitIndexOr(ctx, nil, isReady)
}

// awaitIndexOr is awaitIndex that also calls isReady on each tick of recheck, which may be nil.
func (s *service) awaitIndexOr(
	ctx context.Context, recheck <-chan time.Time, isReady func(*index.Index, views.Checkpoint) (bool, error),
) (*index.Index, error) {
	timeout := time.NewTimer(maxWait)
	defer timeout.Stop()
	for {
		idx, replaced := s.currentIndex()
		var advanced <-chan struct{}
		if idx != nil {
			var checkpoint views.Checkpoint
			checkpoint, advanced = idx.Checkpoint()
			ready, err := isReady(idx, checkpoint)
			if ready || err != nil {
				return idx, err
			}
		}
		select {
		case <-advanced:
		case <-replaced:
		case <-recheck:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-timeout.C:
			if idx == nil {
				return nil, errNoViews
			}
			return idx, nil
		}
	}
}

// awaitCaughtUp returns the index once it holds all that the log holds now, so that reads see earlier
// writes. If that takes longer than maxWait, behind is the number of messages that the index still lacks.
func (s *service) awaitCaughtUp(ctx context.Context) (idx *index.Index, behind uint64, err error) {
	// The checkpoint is read before the log's state, so it can be ahead only if the log has lost its tail.
	var initialCheckpoint views.Checkpoint
	initial, _ := s.currentIndex()
	if initial != nil {
		initialCheckpoint, _ = initial.Checkpoint()
	}
	info, err := s.log.Info(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, 0, errNoViews
	}
	if err != nil {
		return nil, 0, err
	}
	serving, _, err := views.Serving.Get(ctx, s.control)
	if err != nil {
		return nil, 0, err
	}
	if current, _ := s.currentIndex(); current == nil || current.Generation.Name != serving.Name {
		s.requestRefresh()
	}

	// Views that hold a lost tail are about to be rebuilt, so the query waits for the next index.
	var outdated *index.Index
	if isAheadOfLog(initialCheckpoint, &info.State) {
		outdated = initial
	}
	lastSeq := info.State.LastSeq
	idx, err = s.awaitIndex(ctx, func(candidate *index.Index, checkpoint views.Checkpoint) (bool, error) {
		behind = subtractOrZero(lastSeq, checkpoint.Reached())
		generation := &candidate.Generation
		isServingOrNewer := generation.Name == serving.Name || generation.BuiltAt.After(serving.BuiltAt)
		return behind == 0 && candidate != outdated && isServingOrNewer, nil
	})
	return idx, behind, err
}

// isAheadOfLog reports whether a checkpoint lies past the log's last message, or at another message that
// had the same sequence.
func isAheadOfLog(checkpoint views.Checkpoint, log *jetstream.StreamState) bool {
	if checkpoint.Seq != log.LastSeq {
		return checkpoint.Seq > log.LastSeq
	}
	return log.LastSeq > 0 && !checkpoint.Stored.Equal(log.LastTime)
}
