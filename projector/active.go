package projector

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/protocol"

	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/replica"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// sweepAfter gives readers time to load a new generation before the old one is deleted.
const sweepAfter = time.Minute

// active is the projector that holds the lease. It folds the serving generation, and builds others.
type active struct {
	*projector
	replicas int
	jobs     chan *tasklog.RebuildState
	// logKeeper looks after the replicas of the log. It is nil if there is only one.
	logKeeper *replica.Monitor
	// doubted is when damage was last seen and not believed.
	doubted time.Time

	mu    sync.Mutex
	state tasklog.ProjectorState
}

func (a *active) report(context.Context, struct{}) (tasklog.ProjectorState, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	state := a.state
	if state.Rebuild != nil {
		state.Rebuild = new(*state.Rebuild)
	}
	return state, nil
}

// change updates what the projector reports.
func (a *active) change(update func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	update()
}

// request starts a rebuild, or joins the one in progress if that is of the same sort.
func (a *active) request(_ context.Context, request protocol.RebuildRequest) (tasklog.RebuildState, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if job := a.state.Rebuild; job != nil && !job.Done {
		if job.Verify != request.Verify {
			return *job, protocol.ErrRefused.Withf("another rebuild is in progress; try again when `tasklog status` shows none")
		}
		return *job, nil
	}
	a.state.Rebuild = &tasklog.RebuildState{ID: rand.Text(), Verify: request.Verify, Reason: request.Reason}
	a.jobs <- a.state.Rebuild // there is room, because no job is unfinished
	return *a.state.Rebuild, nil
}

// run keeps a generation serving until ctx ends or the log itself is gone.
func (a *active) run(ctx context.Context) error {
	if a.replicas > 1 {
		keeping, stop := context.WithCancel(ctx)
		var keepers sync.WaitGroup
		defer keepers.Wait()
		defer stop()
		a.logKeeper = replica.NewKeeper(a.js, eventlog.Stream, a.Logger)
		keepers.Go(func() { a.logKeeper.Run(keeping) })
		keepers.Go(func() { replica.NewKeeper(a.js, control.Stream, a.Logger).Run(keeping) })
	}
	var delay backoff.Delay
	for {
		began := time.Now()
		err := a.keepServing(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		if err == nil || time.Since(began) > stream.IdleAfter {
			delay.Reset()
		}
		if err != nil {
			a.Logger.Warn("projector rereads its checkpoint", "cause", err)
			a.change(func() { a.state.Trouble = err.Error() })
			_ = delay.Wait(ctx) // the next round sees the end of ctx
		}
	}
}

// keepServing folds the serving generation until it fails or a rebuild has run.
// Nothing that it holds in memory outlives it, so the next round starts from what is stored.
func (a *active) keepServing(ctx context.Context) error {
	generation, revision, err := views.Serving.Get(ctx, a.control)
	if err != nil {
		return err
	}
	// No rebuild is under way now, so any other generation is one that was replaced, or abandoned.
	others, err := views.Others(ctx, a.js, generation.Name)
	if err != nil {
		return err
	}
	r := rebuild{active: a, serving: generation, revision: revision, others: others}
	if generation.Fold != fold.Version {
		if generation.Name == "" {
			return r.unasked(ctx, "there are no views yet")
		}
		return r.unasked(ctx, fmt.Sprintf("the fold changed from version %d to %d", generation.Fold, fold.Version))
	}

	findings := a.replicaFindings()
	live, cancel := context.WithCancel(ctx)
	var work sync.WaitGroup
	r.pause = func() { cancel(); work.Wait() }
	defer r.pause()
	failed := make(chan error, 1)
	work.Go(func() { failed <- a.follow(live, generation) })
	work.Go(func() {
		if sleep(live, time.Until(generation.BuiltAt.Add(sweepAfter))) == nil {
			r.sweep(live)
		}
	})
	select {
	case job := <-a.jobs:
		return r.run(ctx, job)
	case err := <-failed:
		if !isDamage(err) {
			return err
		}
		r.pause()
		if errors.Is(err, eventlog.ErrChanged) {
			if err := a.ruleOutReplica(ctx, findings); err != nil {
				return err
			}
		}
		// A server of a cluster that is just starting may deny that it has a stream or a message.
		if a.replicas > 1 && time.Since(a.doubted) > time.Minute {
			a.doubted = time.Now()
			return errors.Join(err, sleep(ctx, pingTimeout))
		}
		r.pause = nil
		if !errors.Is(err, errViewsGone) {
			a.Logger.Error("DAMAGE FOUND; the views are rebuilt from what the log holds", "damage", err)
		}
		return r.unasked(ctx, err.Error())
	}
}

// follow folds a generation as events arrive, and keeps the clock that its runs wait on.
func (a *active) follow(ctx context.Context, generation views.Generation) error {
	store := views.Open(a.js, generation.Name)
	if _, err := store.Info(ctx); errors.Is(err, jetstream.ErrStreamNotFound) {
		return errViewsGone
	}
	ctx, cancel := context.WithCancel(ctx)
	var work sync.WaitGroup
	defer work.Wait()
	defer cancel()

	clock := newClock(a.projector, store)
	f := newFolder(a.log, store)
	f.clock = clock
	if err := f.resume(ctx); err != nil {
		return err
	}
	a.change(func() { a.state.Trouble = "" })
	work.Go(func() { clock.run(ctx) })
	err := f.fold(ctx, forever)
	if errors.Is(err, views.ErrDamaged) {
		// Records read while another projector was writing them do not fit together either.
		if now, checkErr := store.Checkpoint(ctx); checkErr == nil && now.Revision > f.checkpoint.Revision {
			return stream.ErrConflict
		}
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("a stream went away: %s", err.Error()) // the next round finds out which
	}
	return err
}
