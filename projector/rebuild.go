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

	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/query"
	"github.com/tasklog-dev/tasklog/internal/stream"
	"github.com/tasklog-dev/tasklog/internal/views"
)

// rebuild folds the whole log into a new generation.
type rebuild struct {
	*active
	serving views.Generation
	// revision is that of the pointer to the serving generation.
	revision uint64
	// pause stops the folding of the serving generation. It is nil if that is not being folded.
	pause func()
	// damage says what was found wrong, if that is why the rebuild began.
	damage string
}

// unasked runs a rebuild that the projector found it needs. One that was asked for just then is
// served by it, unless it wanted a comparison.
func (r *rebuild) unasked(ctx context.Context, reason string) error {
	job := &query.RebuildState{ID: rand.Text()}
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

func (r *rebuild) run(ctx context.Context, job *query.RebuildState) error {
	next := r.serving.Next(fold.Version)
	store := views.Open(r.js, next.Name)
	r.Logger.Info("rebuild begins", "generation", next.Number, "verify", job.Verify, "reason", job.Reason)

	compare := job.Verify && r.pause != nil
	err := r.build(ctx, store, job)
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
		next.BuiltAt, next.Damage = time.Now().UTC(), r.damage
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
func (r *rebuild) build(ctx context.Context, store views.Store, job *query.RebuildState) error {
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
	return f.acceptLosses(ctx)
}

// end returns how far to build. While the serving generation is good, that is how far it has come,
// so that the new one goes on from there and subscribers miss no change.
func (r *rebuild) end(ctx context.Context) (uint64, error) {
	info, err := r.log.Info(ctx)
	if err != nil {
		return 0, err
	}
	if r.pause != nil {
		if checkpoint, err := views.Open(r.js, r.serving.Name).Checkpoint(ctx); err == nil && checkpoint.Revision > 0 {
			return min(checkpoint.Seq, info.State.LastSeq), nil
		}
	}
	return info.State.LastSeq, nil
}

const maxExamples = 10

// compare holds the new generation against the serving one, record by record.
func (r *rebuild) compare(ctx context.Context, rebuilt views.Store, job *query.RebuildState) error {
	serving := views.Open(r.js, r.serving.Name)
	// The pause may have cut a commit short, or one may have landed just after it.
	f := newFolder(r.log, serving)
	if err := f.resume(ctx); err != nil && !errors.Is(err, views.ErrDamaged) && !errors.Is(err, errLogChanged) {
		return err
	}
	other := newFolder(r.log, rebuilt)
	if err := other.resume(ctx); err != nil {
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
		if err != nil {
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
