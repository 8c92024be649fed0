package projector

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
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

// keepReplacedFor gives readers time to load a new generation before the old one is deleted.
const keepReplacedFor = time.Minute

// In a cluster, damage is believed only if it is seen again within confirmDamageWithin. The second
// look comes after recheckDamageAfter.
const (
	recheckDamageAfter  = 2 * time.Second
	confirmDamageWithin = time.Minute
)

// active is a projector while it holds the lease. It folds the serving generation, and builds new ones.
type active struct {
	*projector
	// replicas is how many replicas the log has.
	replicas int
	// requested holds a rebuild that has been asked for and has not started. At most one rebuild is
	// unfinished at a time, so a send never blocks.
	requested chan *tasklog.RebuildState
	// logMonitor checks the replicas of the log. It is nil if there is only one.
	logMonitor *replica.Monitor
	// unconfirmedDamageAt is when damage was last seen for the first time, and not acted on.
	unconfirmedDamageAt time.Time

	// mu guards state, including the rebuild that it points to.
	mu    sync.Mutex
	state tasklog.ProjectorState
}

func newActive(p *projector, replicas int) *active {
	host, _ := os.Hostname() // The name is only displayed, so it may be empty.
	return &active{
		projector: p,
		replicas:  replicas,
		requested: make(chan *tasklog.RebuildState, 1),
		state:     tasklog.ProjectorState{ID: p.id, Host: host, PID: os.Getpid()},
	}
}

// handleState returns a copy of the projector's state.
func (a *active) handleState(context.Context, struct{}) (tasklog.ProjectorState, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	state := a.state
	if state.Rebuild != nil {
		state.Rebuild = new(*state.Rebuild)
	}
	return state, nil
}

// handleRebuild queues a rebuild. If one is in progress, the request joins it, unless only one of the two
// is a verification.
func (a *active) handleRebuild(_ context.Context, request protocol.RebuildRequest) (tasklog.RebuildState, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if job := a.state.Rebuild; job != nil && !job.Done {
		if job.Verify != request.Verify {
			return *job, protocol.ErrRefused.Withf("another rebuild is in progress; try again when `tasklog status` shows none")
		}
		return *job, nil
	}
	job := &tasklog.RebuildState{ID: rand.Text(), Verify: request.Verify, Reason: request.Reason}
	a.state.Rebuild = job
	a.requested <- job
	return *job, nil
}

// updateState calls update with the lock that guards the projector's state and its rebuild.
func (a *active) updateState(update func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	update()
}

// setTrouble sets the error that the projector reports it is retrying after. An empty text clears it.
func (a *active) setTrouble(text string) {
	a.updateState(func() { a.state.Trouble = text })
}

// run keeps a generation serving until ctx ends, or until a stream that the projector must create
// again is gone.
func (a *active) run(ctx context.Context) error {
	if a.replicas > 1 {
		stop := a.startReplicaMonitors(ctx)
		defer stop()
	}
	var delay backoff.Delay
	for {
		began := time.Now()
		err := a.serveGeneration(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		wasHealthy := err == nil || time.Since(began) > stream.IdleAfter
		if wasHealthy {
			delay.Reset()
		}
		if err != nil {
			a.Logger.Warn("projector resumes from its checkpoint after an error", "cause", err)
			a.setTrouble(err.Error())
			_ = delay.Wait(ctx) // If ctx has ended, the next round returns.
		}
	}
}

// startReplicaMonitors starts to check the replicas of the log and of the control stream. stop waits
// for both monitors to return.
func (a *active) startReplicaMonitors(ctx context.Context) (stop func()) {
	a.logMonitor = replica.NewMonitor(a.js, eventlog.Stream, a.Logger)
	controlMonitor := replica.NewMonitor(a.js, control.Stream, a.Logger)
	return runInBackground(ctx, a.logMonitor.Run, controlMonitor.Run)
}

// runInBackground calls each function on a goroutine of its own. stop cancels their context and waits
// for them to return. It may be called more than once.
func runInBackground(ctx context.Context, functions ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, function := range functions {
		running.Go(func() { function(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// serveGeneration folds the serving generation until that fails or a rebuild has run. It runs a rebuild
// on request, and unasked if the views are missing, damaged or of another version of the fold. No fold
// state outlives the call, so the next call starts from what is stored.
func (a *active) serveGeneration(ctx context.Context) error {
	generation, revision, err := views.Serving.Get(ctx, a.control)
	if err != nil {
		return err
	}
	// No rebuild is running now, so any other generation has been replaced or abandoned.
	leftovers, err := views.OtherGenerations(ctx, a.js, generation.Name)
	if err != nil {
		return err
	}
	r := rebuilder{active: a, serving: generation, servingRevision: revision, leftovers: leftovers}
	if generation.Fold != fold.Version {
		if generation.Name == "" {
			return r.runAutomatic(ctx, "there are no views yet")
		}
		return r.runAutomatic(ctx, fmt.Sprintf("the fold changed from version %d to %d", generation.Fold, fold.Version))
	}

	findingsBefore := a.replicaFindings()
	failed := make(chan error, 1)
	stopServing := runInBackground(ctx,
		func(ctx context.Context) { failed <- a.follow(ctx, generation) },
		r.deleteLeftoversLater,
	)
	defer stopServing()

	select {
	case job := <-a.requested:
		r.pauseServing = stopServing // Only in this case do the old views go on serving during the rebuild.
		return r.run(ctx, job)
	case failure := <-failed:
		if !needsRebuild(failure) {
			return failure
		}
		stopServing()
		if err := a.confirmDamage(ctx, failure, findingsBefore); err != nil {
			return err
		}
		if !errors.Is(failure, errViewsGone) {
			a.Logger.Error("DAMAGE FOUND; the views are rebuilt from what the log holds", "damage", failure)
		}
		return r.runAutomatic(ctx, failure.Error())
	}
}

// confirmDamage returns nil if damage is certain enough for a rebuild, and otherwise an error after which
// the projector looks again. findingsBefore is what [active.replicaFindings] gave before the log was read.
func (a *active) confirmDamage(ctx context.Context, damage error, findingsBefore uint64) error {
	if errors.Is(damage, eventlog.ErrChanged) {
		if err := a.ruleOutDamagedReplica(ctx, findingsBefore); err != nil {
			return err
		}
	}
	// A server of a cluster that is just starting may deny that it has a stream or a message.
	needsSecondLook := a.replicas > 1 && time.Since(a.unconfirmedDamageAt) > confirmDamageWithin
	if needsSecondLook {
		a.unconfirmedDamageAt = time.Now()
		return errors.Join(damage, backoff.Sleep(ctx, recheckDamageAfter))
	}
	return nil
}

// follow folds events into the serving generation as they arrive, and runs its clock, until it fails.
func (a *active) follow(ctx context.Context, generation views.Generation) error {
	store := views.Open(a.js, generation.Name)
	if _, err := store.Info(ctx); errors.Is(err, jetstream.ErrStreamNotFound) {
		return errViewsGone
	}
	loop := newFoldLoop(a.log, store)
	loop.clock = newClock(a.projector, store)
	if err := loop.resume(ctx); err != nil {
		return err
	}
	a.setTrouble("")
	stopClock := runInBackground(ctx, loop.clock.run)
	defer stopClock()

	err := loop.foldUntil(ctx, forever)
	if errors.Is(err, views.ErrDamaged) {
		// Records also look damaged if they were read while another projector was writing them.
		latest, checkErr := store.Checkpoint(ctx)
		if checkErr == nil && latest.Revision > loop.checkpoint.Revision {
			return stream.ErrConflict
		}
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		// The error is not wrapped, so that the projector stays active and finds out which stream is gone.
		return fmt.Errorf("a stream went away: %s", err.Error())
	}
	return err
}
