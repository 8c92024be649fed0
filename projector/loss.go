package projector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// baseline is what the serving generation knew about the log when a rebuild began. Nothing else can
// show that the log has lost its tail, or which runs it has lost entirely.
type baseline struct {
	// store holds the serving generation. It is zero if there is none.
	store views.Store
	// lost counts the lost messages that were known when that generation was built.
	lost uint64
	// tailLoss describes the loss if the log no longer has the last event that the generation folded.
	tailLoss string
	// replicaFindings is what [active.replicaFindings] gave when the rebuild began.
	replicaFindings uint64
	// runs holds the generation's runs. It is nil until loadRuns has read them.
	runs map[eventlog.Run]tasklog.Run
}

// readBaseline reads the serving generation's checkpoint, if it can be read, and checks the log against it.
func (r *rebuilder) readBaseline(ctx context.Context) (*baseline, error) {
	before := &baseline{replicaFindings: r.replicaFindings()}
	if r.serving.Name == "" {
		before.runs = map[eventlog.Run]tasklog.Run{}
		return before, nil
	}
	before.store = views.Open(r.js, r.serving.Name)
	checkpoint, err := before.store.Checkpoint(ctx)
	if err != nil && !isMissingOrDamaged(err) {
		return nil, err
	}
	before.lost = checkpoint.Lost
	err = r.log.CheckMessage(ctx, checkpoint.Seq, checkpoint.Stored)
	if errors.Is(err, eventlog.ErrChanged) {
		before.tailLoss = err.Error()
		return before, nil
	}
	return before, err
}

// isMissingOrDamaged reports whether an error from a store of views means that a retry would not read it either.
func isMissingOrDamaged(err error) bool {
	return errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, views.ErrDamaged)
}

// loadRuns reads the generation's runs, unless it has done so already. If the views are missing or
// damaged, there are none.
func (b *baseline) loadRuns(ctx context.Context) error {
	if b.runs != nil {
		return nil
	}
	runs, err := b.store.Runs(ctx)
	if err != nil && !isMissingOrDamaged(err) {
		return err
	}
	b.runs = runs
	return nil
}

// recordLosses makes the last commit of a new generation. If the log has lost anything that it has no record
// of yet, it first appends one, so that the warning outlives the old views and lasts until a repair.
func (r *rebuilder) recordLosses(ctx context.Context, loop *foldLoop, before *baseline) error {
	state, err := r.log.State(ctx)
	if err != nil {
		return err
	}
	lost, err := loop.countLost(ctx, state)
	if err != nil {
		return err
	}

	var causes []string
	if before.tailLoss != "" {
		causes = append(causes, before.tailLoss)
	}
	lostMore := lost > before.lost
	neverRecorded := lost > 0 && loop.checkpoint.Damage == nil
	if lostMore || neverRecorded {
		causes = append(causes, describeLost(lost))
	}
	if len(causes) > 0 {
		if err := r.appendDamage(ctx, loop, before, strings.Join(causes, "; ")); err != nil {
			return err
		}
	}
	loop.checkpoint.Lost = lost
	return loop.commit(ctx)
}

// appendDamage appends a damaged event for each run that has lost events, and one for the whole log.
// It then folds them into the new generation.
func (r *rebuilder) appendDamage(ctx context.Context, loop *foldLoop, before *baseline, cause string) error {
	if err := r.ruleOutDamagedReplica(ctx, before.replicaFindings); err != nil {
		return err
	}
	r.Logger.Error("DAMAGE FOUND in the log; run `tasklog repair`", "damage", cause)
	msgs, err := r.damagedRunMessages(ctx, loop.store, before)
	if err != nil {
		return err
	}
	data := codec.MustMarshal(stored.Damaged{Cause: cause})
	msgs = append(msgs, r.log.ServiceMessages(eventlog.WholeLog, tasklog.EventDamaged, 0, data)...)
	if err := r.log.AppendAll(ctx, msgs); err != nil {
		return fmt.Errorf("log the damage (%s): %w", cause, err)
	}
	end, err := r.log.End(ctx, "")
	if err != nil {
		return err
	}
	return loop.foldUntil(ctx, end)
}

// damagedRunMessages returns a damaged event for each run that has fewer events or more gaps in the rebuilt
// views than it had before, unless it was pruned.
func (r *rebuilder) damagedRunMessages(ctx context.Context, rebuilt views.Store, before *baseline) ([]*nats.Msg, error) {
	if err := before.loadRuns(ctx); err != nil {
		return nil, err
	}
	rebuiltRuns, err := rebuilt.Runs(ctx)
	if err != nil {
		return nil, err
	}
	byRecordedAt := func(a, b tasklog.Run) int {
		return cmp.Or(a.RecordedAt.Compare(b.RecordedAt), cmp.Compare(a.ID, b.ID))
	}
	var msgs []*nats.Msg
	for _, old := range slices.SortedFunc(maps.Values(before.runs), byRecordedAt) {
		run := eventlog.Run{Session: old.Session, ID: old.ID}
		current := rebuiltRuns[run]
		isIntact := current.Events >= old.Events && current.Gaps <= old.Gaps
		if isIntact {
			continue
		}
		_, err := r.log.Last(ctx, run.ServiceSubject(tasklog.EventErased))
		if err == nil {
			continue // The run was pruned.
		}
		if !errors.Is(err, stream.ErrNotFound) {
			return nil, err
		}
		opened := stored.Opened{
			Source: old.Source, Input: old.Input, Labels: old.Labels,
			Host: old.Host, User: old.User, Folder: old.Folder, Commit: old.Commit, Branch: old.Branch,
		}
		data := codec.MustMarshal(stored.Damaged{Events: old.Events, Opened: opened})
		msgs = append(msgs, r.log.ServiceMessages(run, tasklog.EventDamaged, current.Events, data)...)
	}
	return msgs, nil
}
