package projector

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// rebuilder folds the whole log into a new generation, and deletes old ones. It runs at most one rebuild.
type rebuilder struct {
	*active
	// serving is the generation that readers use. It is zero if there is none yet.
	serving views.Generation
	// servingRevision is the revision of the pointer to serving. It guards the switch.
	servingRevision uint64
	// pauseServing stops the fold loop of the serving generation, and waits for it. It is nil if that
	// generation is missing, damaged or of another version of the fold.
	pauseServing func()
	// leftovers names the generations that have been replaced or abandoned.
	leftovers []string
}

// servingIsUsable reports whether the serving generation was still being folded when the rebuild began.
func (r *rebuilder) servingIsUsable() bool { return r.pauseServing != nil }

// deleteLeftoversLater deletes the leftover generations once readers have had time to leave them.
func (r *rebuilder) deleteLeftoversLater(ctx context.Context) {
	deleteAt := r.serving.BuiltAt.Add(keepReplacedFor)
	if err := backoff.Sleep(ctx, time.Until(deleteAt)); err != nil {
		return
	}
	r.deleteLeftovers(ctx)
}

// deleteLeftovers deletes the leftover generations. A projector that has lost the lease without knowing it
// could mistake its successor's generation for one, so it first checks the lease and the pointer again.
func (r *rebuilder) deleteLeftovers(ctx context.Context) {
	if len(r.leftovers) == 0 {
		return
	}
	holder, _, leaseErr := lease.Get(ctx, r.control)
	_, revision, pointerErr := views.Serving.Get(ctx, r.control)
	stillActive := leaseErr == nil && holder == r.id
	stillServing := pointerErr == nil && revision == r.servingRevision
	if !stillActive || !stillServing {
		return
	}
	for _, name := range r.leftovers {
		err := views.Open(r.js, name).Delete(ctx)
		if err != nil && ctx.Err() == nil {
			r.Logger.Warn("old views were not deleted", "cause", err)
		}
	}
}

// runAutomatic runs a rebuild that the projector itself has found necessary. If a request is waiting, this
// rebuild answers it. A request to verify gets the reason as its one difference.
func (r *rebuilder) runAutomatic(ctx context.Context, reason string) error {
	job := &tasklog.RebuildState{ID: rand.Text()}
	r.updateState(func() {
		select {
		case job = <-r.requested:
		default:
		}
		if job.Verify {
			job.Differences = 1
			job.Examples = []string{reason}
		}
		job.Reason = reason
		r.state.Rebuild = job
	})
	return r.run(ctx, job)
}

// run builds a new generation and switches to it. If job asks to verify, and the serving generation is
// usable, it compares the two instead and deletes the new one. In any case it marks job as done.
func (r *rebuilder) run(ctx context.Context, job *tasklog.RebuildState) error {
	next := r.serving.Next(fold.Version)
	store := views.Open(r.js, next.Name)
	r.Logger.Info("rebuild begins", "generation", next.Number, "verify", job.Verify, "reason", job.Reason)
	if !r.servingIsUsable() {
		r.deleteLeftovers(ctx) // A rebuild that keeps failing must not pile up streams.
	}

	var err error
	verifyOnly := job.Verify && r.servingIsUsable()
	if verifyOnly {
		err = r.buildAndCompare(ctx, store, job)
	} else {
		err = r.buildReplacement(ctx, store, job)
	}

	generation := r.serving.Number
	if err != nil || verifyOnly {
		discardGeneration(ctx, store)
	} else {
		generation = next.Number
		err = r.switchTo(ctx, next, job.Reason)
	}
	r.updateState(func() {
		job.Done = true
		job.Generation = generation
		if err != nil {
			job.Error = err.Error()
		}
	})
	return err
}

// discardGeneration tries to delete a generation, even if ctx has ended. If it fails, the generation is
// deleted later as a leftover.
func discardGeneration(ctx context.Context, store views.Store) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = store.Delete(ctx)
}

// switchTo makes next the serving generation, unless another projector has switched first.
func (r *rebuilder) switchTo(ctx context.Context, next views.Generation, reason string) error {
	next.BuiltAt = time.Now().UTC()
	if r.serving.Name != "" {
		next.Reason = reason
	}
	r.setTrouble("") // Any trouble concerned the old views.
	if _, err := views.Serving.Swap(ctx, r.control, next, r.servingRevision); err != nil {
		return err
	}
	_ = r.js.Conn().Publish(views.Switched, nil) // This is only a hint, because readers also poll the pointer.
	return nil
}

// buildReplacement builds a generation that is ready to serve.
func (r *rebuilder) buildReplacement(ctx context.Context, store views.Store, job *tasklog.RebuildState) error {
	loop, before, err := r.build(ctx, store, job)
	if err != nil {
		return err
	}
	if err := r.recordLosses(ctx, loop, before); err != nil {
		return err
	}
	r.updateState(func() { job.Damaged = loop.checkpoint.Damage != nil })
	return nil
}

// build creates a store and folds the log into it. If the serving generation is usable, build pauses it,
// and stops where that generation has stopped.
func (r *rebuilder) build(ctx context.Context, store views.Store, job *tasklog.RebuildState) (*foldLoop, *baseline, error) {
	before, err := r.readBaseline(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := r.ensureSpace(ctx, before); err != nil {
		return nil, nil, err
	}
	if err := store.Create(ctx, r.replicas); err != nil {
		return nil, nil, err
	}
	loop := newFoldLoop(r.log, store)
	loop.sessions.assumeEmptyStore()
	loop.onCommit = func(seq uint64) {
		r.updateState(func() { job.Folded = seq })
	}

	if err := r.catchUp(ctx, loop, job); err != nil {
		return nil, nil, err
	}
	if r.servingIsUsable() {
		// The first pass may have taken long. A second one keeps the pause short.
		if err := r.catchUp(ctx, loop, job); err != nil {
			return nil, nil, err
		}
		r.pauseServing()
		if err := r.catchUp(ctx, loop, job); err != nil {
			return nil, nil, err
		}
	}
	return loop, before, nil
}

// catchUp folds the new generation up to the current target.
func (r *rebuilder) catchUp(ctx context.Context, loop *foldLoop, job *tasklog.RebuildState) error {
	target, err := r.targetSeq(ctx)
	if err != nil {
		return err
	}
	r.updateState(func() { job.Total = target })
	return loop.foldUntil(ctx, target)
}

// targetSeq returns how far to build. That is the end of the log, unless the serving generation is usable.
// Then it is that generation's checkpoint, so that the new one publishes every change after it.
func (r *rebuilder) targetSeq(ctx context.Context) (uint64, error) {
	end, err := r.log.End(ctx, "")
	if err != nil {
		return 0, err
	}
	if !r.servingIsUsable() {
		return end, nil
	}
	checkpoint, err := views.Open(r.js, r.serving.Name).Checkpoint(ctx)
	hasCheckpoint := err == nil && checkpoint.Revision > 0
	if !hasCheckpoint {
		return end, nil
	}
	return min(checkpoint.Seq, end), nil
}
