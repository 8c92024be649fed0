package projector

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/fold"

	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// rebuild folds the whole log into a new generation.
type rebuild struct {
	*active
	serving views.Generation
	// revision is that of the pointer to the serving generation.
	revision uint64
	// pause stops the folding of the serving generation. It is nil if that is not being folded.
	pause func()
	// others holds the names of the generations that are left over.
	others []string
}

// sweep deletes the generations that are left over. A projector that has been deposed without knowing it
// could take its successor's for one, so it looks at the lease and the pointer once more.
func (r *rebuild) sweep(ctx context.Context) {
	if len(r.others) == 0 {
		return
	}
	holder, _, leaseErr := lease.Get(ctx, r.control)
	_, revision, pointerErr := views.Serving.Get(ctx, r.control)
	if leaseErr != nil || pointerErr != nil || holder != r.id || revision != r.revision {
		return
	}
	for _, name := range r.others {
		if err := views.Open(r.js, name).Delete(ctx); err != nil && ctx.Err() == nil {
			r.Logger.Warn("old views were not deleted", "cause", err)
		}
	}
}

// unasked runs a rebuild that the projector found it needs. One that was asked for just then is
// served by it, unless it wanted a comparison.
func (r *rebuild) unasked(ctx context.Context, reason string) error {
	job := &tasklog.RebuildState{ID: rand.Text()}
	r.change(func() {
		select {
		case job = <-r.jobs:
		default:
		}
		if job.Verify {
			job.Differences, job.Examples = 1, []string{reason}
		}
		job.Reason, r.state.Rebuild = reason, job
	})
	return r.run(ctx, job)
}

func (r *rebuild) run(ctx context.Context, job *tasklog.RebuildState) error {
	next := r.serving.Next(fold.Version)
	store := views.Open(r.js, next.Name)
	r.Logger.Info("rebuild begins", "generation", next.Number, "verify", job.Verify, "reason", job.Reason)

	compare := job.Verify && r.pause != nil
	if r.pause == nil {
		r.sweep(ctx) // an attempt that keeps failing must not pile up streams
	}
	err := r.build(ctx, store, job, compare)
	if err == nil && compare {
		err = r.compare(ctx, store, job)
	}
	if err != nil || compare {
		// A stream that cannot be deleted now is swept after the next switch.
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), pingTimeout)
		_ = store.Delete(cleanup)
		cancel()
		next = r.serving
	} else {
		next.BuiltAt = time.Now().UTC()
		if r.serving.Name != "" {
			next.Reason = job.Reason
		}
		r.change(func() { r.state.Trouble = "" }) // whatever that was, it concerned the old views
		if _, err = views.Serving.Swap(ctx, r.control, next, r.revision); err == nil {
			_ = r.js.Conn().Publish(views.Switched, nil) // readers also look for themselves
		}
	}
	r.change(func() {
		job.Done, job.Generation = true, next.Number
		if err != nil {
			job.Error = err.Error()
		}
	})
	return err
}

// build fills a store up to where the serving generation stands, and pauses that one there.
func (r *rebuild) build(ctx context.Context, store views.Store, job *tasklog.RebuildState, onlyCompare bool) error {
	before, err := r.gatherEvidence(ctx)
	if err != nil {
		return err
	}
	if err := r.makeRoom(ctx, before); err != nil {
		return err
	}
	if err := store.Create(ctx, r.replicas); err != nil {
		return err
	}
	f := newFolder(r.log, store)
	f.sessions.stored = map[string]bool{} // which saves a request for each session
	f.progress = func(seq uint64) { r.change(func() { job.Folded = seq }) }
	catchUp := func() error {
		end, err := r.end(ctx)
		if err != nil {
			return err
		}
		r.change(func() { job.Total = end })
		return f.fold(ctx, end)
	}
	if err := catchUp(); err != nil {
		return err
	}
	if r.pause != nil {
		// The first pass may have been long. A second keeps the pause short.
		if err := catchUp(); err != nil {
			return err
		}
		r.pause()
		if err := catchUp(); err != nil {
			return err
		}
	}
	if onlyCompare {
		return f.commit(ctx)
	}
	if err := r.logDamage(ctx, f, before); err != nil {
		return err
	}
	r.change(func() { job.Damaged = f.checkpoint.Damage != nil })
	return nil
}

// end returns how far to build. While the serving generation is good, that is how far it has come,
// so that the new one goes on from there and subscribers miss no change.
func (r *rebuild) end(ctx context.Context) (uint64, error) {
	end, err := r.log.End(ctx, "")
	if err != nil {
		return 0, err
	}
	if r.pause != nil {
		if checkpoint, err := views.Open(r.js, r.serving.Name).Checkpoint(ctx); err == nil && checkpoint.Revision > 0 {
			return min(checkpoint.Seq, end), nil
		}
	}
	return end, nil
}

const maxExamples = 10

// compare holds the new generation against the serving one, record by record.
func (r *rebuild) compare(ctx context.Context, rebuilt views.Store, job *tasklog.RebuildState) error {
	serving := views.Open(r.js, r.serving.Name)
	// The pause may have cut a commit short, or one may have landed just after it.
	f := newFolder(r.log, serving)
	if err := f.resume(ctx); err != nil && !isDamage(err) {
		return err
	}
	other := newFolder(r.log, rebuilt)
	if err := other.resume(ctx); err != nil && !errors.Is(err, eventlog.ErrChanged) {
		return err
	}
	if err := other.fold(ctx, f.checkpoint.Seq); err != nil {
		return err
	}

	// Each record's hash is added from one side and taken away from the other.
	sums, seed := map[views.Address]uint64{}, maphash.MakeSeed()
	for _, store := range []views.Store{serving, rebuilt} {
		err := eachRecord(ctx, store, func(at views.Address, data []byte) {
			if sums[at] ^= maphash.Bytes(seed, data); sums[at] == 0 {
				delete(sums, at)
			}
		})
		if err != nil {
			return err
		}
	}
	var examples []string
	for at := range maps.Keys(sums) {
		examples = append(examples, fmt.Sprintf("%s of session %s", at.Key, at.Session))
	}
	slices.Sort(examples)
	examples = slices.Compact(examples)
	r.change(func() { job.Differences, job.Examples = len(examples), examples[:min(len(examples), maxExamples)] })
	return nil
}

// eachRecord visits the messages of a store that nobody is writing.
func eachRecord(ctx context.Context, store views.Store, visit func(views.Address, []byte)) error {
	checkpoint, err := store.Checkpoint(ctx)
	if err != nil || checkpoint.Revision == 0 {
		return err
	}
	reader, err := stream.Read(ctx, store.JS, store.Name, "", 1)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		msg, err := reader.Next()
		if errors.Is(err, stream.ErrIdle) {
			return nil // the rest is damaged, and shows as a difference
		} else if err != nil {
			return fmt.Errorf("compare views: %w", err)
		}
		if at, ok := store.Address(msg.Subject); ok && len(msg.Data) > 0 && at.Session != ownSession {
			visit(at, msg.Data)
		}
		if msg.Seq >= checkpoint.Revision {
			return nil
		}
	}
}
