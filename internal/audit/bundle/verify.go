package bundle

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// Audit is the result of verifying the whole log.
type Audit struct {
	// Runs and Events count what is in the log and not pruned.
	Runs   int
	Events uint64
	// Pruned counts the runs that were erased, and Unfinished those of them whose messages are not all purged.
	Pruned, Unfinished int
	// Flaws holds the first flaw of each run, and any flaws of the log as a whole.
	Flaws []*Flaw
	// Losses lists the runs that have lost events, whether or not a repair has accounted for that.
	Losses []*Loss
	// Repairs counts the repairs that the log has had.
	Repairs int

	// Missing counts the messages that are gone or unreadable, beyond what prunes and repairs account for.
	Missing uint64
	// Breaks lists the breaks in chains that no repair accounts for, in the runs that are not pruned.
	Breaks []*Break
	// Damage is the cause of the damage that a projector has logged since the last repair, or "".
	Damage string
	// ViewsPredateLoss is true if the log has lost something that the serving views do not know of.
	ViewsPredateLoss bool
	// LastDamageSeq is the sequence of the latest damaged or repaired event about the log as a whole, or 0.
	LastDamageSeq uint64
}

// NeedsRepair reports whether any of the flaws is a loss that a repair would account for.
func (a *Audit) NeedsRepair() bool {
	return a.Missing > 0 || len(a.Breaks) > 0 || a.Damage != "" || a.ViewsPredateLoss
}

func (a *Audit) prependFlaw(flaw *Flaw) { a.Flaws = slices.Insert(a.Flaws, 0, flaw) }

// VerifyLog checks every chain in the log, and that a prune or a repair accounts for every message that is
// gone. Each run in manifest must still have the events that it had, or have been pruned. What is wrong
// with the log goes in the audit; an error means that the log could not be read.
func VerifyLog(ctx context.Context, log eventlog.Log, manifest []Head) (*Audit, error) {
	// Only the views show a lost tail, until the projector has logged it and replaced them. So they are
	// checked before the log is read.
	checkpoint := servingCheckpoint(ctx, log.JS)
	checkpointErr := log.CheckMessage(ctx, checkpoint.Seq, checkpoint.Stored)
	checkpointLost := errors.Is(checkpointErr, eventlog.ErrChanged)
	if checkpointErr != nil && !checkpointLost {
		return nil, checkpointErr
	}

	state, err := log.State(ctx)
	if err != nil {
		return nil, err
	}
	verifier := newLogVerifier(manifest)
	if state.Msgs > 0 {
		if err := verifier.readLog(ctx, log); err != nil {
			return nil, err
		}
	}
	audit := verifier.finish(max(state.LastSeq, verifier.lastSeq))

	audit.ViewsPredateLoss = checkpointLost || audit.Missing > checkpoint.Lost
	lossIsReported := audit.Damage != "" || audit.Missing > 0
	if checkpointLost && !lossIsReported {
		audit.prependFlaw(&Flaw{What: checkpointErr.Error()})
	}
	return audit, nil
}

// servingCheckpoint returns the checkpoint of the serving views, or the zero one if they cannot be read.
func servingCheckpoint(ctx context.Context, js jetstream.JetStream) views.Checkpoint {
	generation, _, err := views.Serving.Get(ctx, control.Open(js))
	if err != nil || generation.Name == "" {
		return views.Checkpoint{}
	}
	checkpoint, _ := views.Open(js, generation.Name).Checkpoint(ctx)
	return checkpoint
}
