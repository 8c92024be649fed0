package projector

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

var (
	// errViewsGone means that the serving generation has no stream. That is expected after a wipe, and
	// after the daemon has deleted damaged views at its start.
	errViewsGone = errors.New("the views were deleted")
	// errDamagedReplica means that what the log seemed to have lost may be missing from one replica only.
	errDamagedReplica = errors.New("the log was read from a damaged replica")
)

// needsRebuild reports whether an error means that the serving generation cannot be folded any further.
func needsRebuild(err error) bool {
	return errors.Is(err, errViewsGone) || errors.Is(err, views.ErrDamaged) || errors.Is(err, eventlog.ErrChanged)
}

// checkStreams checks that the views and the log are still as the checkpoint says, and returns the log's last
// sequence. NATS truncates a damaged block and issues its sequences again without telling its clients.
func (f *foldLoop) checkStreams(ctx context.Context) (lastSeq uint64, err error) {
	if err := f.store.Inspect(ctx, f.checkpoint); err != nil {
		return 0, err
	}
	if err := f.log.CheckMessage(ctx, f.checkpoint.Seq, f.checkpoint.Stored); err != nil {
		return 0, err
	}
	state, err := f.log.State(ctx)
	if err != nil {
		return 0, err
	}
	lost, err := f.countLost(ctx, state)
	if err != nil {
		return 0, err
	}
	if lost > f.checkpoint.Lost {
		return 0, fmt.Errorf("%w: %s", eventlog.ErrChanged, describeLost(lost-f.checkpoint.Lost))
	}
	return state.LastSeq, nil
}

func describeLost(count uint64) string {
	return fmt.Sprintf("%d of its messages are gone or unreadable, and were not pruned", count)
}

// countLost counts the sequences of the log that are empty or could not be read, and that no erasure or
// repair accounts for.
func (f *foldLoop) countLost(ctx context.Context, state jetstream.StreamState) (uint64, error) {
	missing := max(state.LastSeq-state.Msgs, f.checkpoint.Skipped)
	accounted := f.checkpoint.Accounted
	if missing > accounted+f.checkpoint.Lost {
		// The events that account for the rest may not have been folded yet.
		later, err := f.log.AccountedAfter(ctx, f.checkpoint.Seq)
		if err != nil {
			return 0, err
		}
		accounted += later
	}
	return missing - min(missing, accounted), nil
}

// trackDamage updates the checkpoint from an event of the service: how many empty sequences are accounted
// for, and whether the log has damage that nobody has repaired.
func (f *foldLoop) trackDamage(e *tasklog.Event) {
	f.checkpoint.Accounted += eventlog.AccountedBy(e)
	if e.Run != eventlog.WholeLog.ID {
		return
	}
	switch e.Type {
	case tasklog.EventDamaged:
		var damaged stored.Damaged
		_ = codec.Unmarshal(e.Data, &damaged) // The damage counts even if its cause cannot be read.
		f.checkpoint.Damage = &views.Damage{FoundAt: e.Time, Cause: damaged.Cause}
	case tasklog.EventRepaired:
		f.checkpoint.Damage = nil
		f.checkpoint.Lost = 0
	}
}

// replicaFindings returns how many times a damaged replica of the log has been found.
func (a *active) replicaFindings() uint64 {
	if a.logMonitor == nil {
		return 0
	}
	return a.logMonitor.Findings()
}

// ruleOutDamagedReplica compares the replicas of the log. It returns nil if none has been found damaged since
// [active.replicaFindings] gave findingsBefore, so that a loss seen since then is a loss of the log itself.
func (a *active) ruleOutDamagedReplica(ctx context.Context, findingsBefore uint64) error {
	if a.logMonitor == nil {
		return nil
	}
	if err := a.logMonitor.Check(ctx); err != nil {
		return fmt.Errorf("compare the replicas of the log: %w", err)
	}
	if a.logMonitor.Findings() != findingsBefore {
		return errDamagedReplica
	}
	return nil
}
