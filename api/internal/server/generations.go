package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/api/internal/index"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// keepIndex keeps an index of the serving generation until ctx ends. The index of an older generation goes
// on answering until the new one has loaded, so no read fails because of a rebuild.
func (s *service) keepIndex(ctx context.Context) error {
	nc := s.js.Conn()
	sub, err := nc.Subscribe(views.Switched, func(*nats.Msg) { s.requestRefresh() })
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", views.Switched, err)
	}
	defer sub.Unsubscribe() //nolint:errcheck // it fails only if the connection is gone

	loader := &indexLoader{service: s, stopAll: func() {}}
	defer loader.workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for ctx.Err() == nil {
		if nc.IsClosed() {
			return fmt.Errorf("serve queries: %w", nats.ErrConnectionClosed)
		}
		loader.loadIfNeeded(ctx)
		s.awaitRefresh(ctx)
	}
	return nil
}

// requestRefresh makes keepIndex look up the serving generation now. It never blocks.
func (s *service) requestRefresh() {
	select {
	case s.refresh <- struct{}{}:
	default:
	}
}

// awaitRefresh returns when a refresh is requested, and also after a while, since the announcement of a
// switch can be missed and a lookup can fail.
func (s *service) awaitRefresh(ctx context.Context) {
	select {
	case <-s.refresh:
	case <-ctx.Done():
	case <-time.After(stream.IdleAfter):
	}
}

// indexLoader starts an index for each generation that comes to serve. Only keepIndex calls its methods.
type indexLoader struct {
	service *service
	workers sync.WaitGroup
	// latestGeneration names the generation of the index that was started last. It is empty before the first.
	latestGeneration string
	// diverged is set by a worker whose index no longer matches its stream. The same generation then needs
	// a new index.
	diverged atomic.Bool
	// stopAll stops every index that has been started so far.
	stopAll func()
}

// loadIfNeeded starts an index of the serving generation, unless there is a valid one. It does nothing if
// no generation can be found, and the next call tries again.
func (l *indexLoader) loadIfNeeded(ctx context.Context) {
	generation, _, err := views.Serving.Get(ctx, l.service.control)
	if err != nil || generation.Name == "" {
		return
	}
	if generation.Name == l.latestGeneration {
		hasDiverged := l.diverged.Swap(false)
		if !hasDiverged {
			return
		}
	}
	l.load(ctx, generation)
}

// load starts an index in the background. Once that has loaded, it answers queries and the older ones stop.
func (l *indexLoader) load(ctx context.Context, generation views.Generation) {
	s := l.service
	idx := index.New(views.Open(s.js, generation.Name), generation)
	idx.OnDamage = s.rebuildRequester(ctx, generation)
	idx.OnPause = func() { s.snapshot.update(ctx, idx) }
	isFirst := l.latestGeneration == ""
	if isFirst {
		s.snapshot.load(ctx, idx)
	}

	indexCtx, stopThis := context.WithCancel(ctx)
	stopOlder := l.stopAll
	l.workers.Go(func() {
		err := s.follow(indexCtx, idx)
		if errors.Is(err, index.ErrDiverged) {
			l.diverged.Store(true)
			s.withdraw(idx)
		}
	})
	l.workers.Go(func() {
		installed := s.installWhenLoaded(indexCtx, idx)
		if installed {
			stopOlder()
			s.snapshot.removeOther(idx)
		}
	})
	l.latestGeneration = generation.Name
	l.stopAll = func() {
		stopThis()
		stopOlder()
	}
}

// follow keeps an index up to date until ctx ends, or until the index has diverged from its stream. It
// retries after any other error, and logs only the first of those that come with no progress between them.
func (s *service) follow(ctx context.Context, idx *index.Index) error {
	var delay backoff.Delay
	logged := false
	for {
		before, _ := idx.Checkpoint()
		err := idx.Follow(ctx)
		after, _ := idx.Checkpoint()
		if after.Revision > before.Revision {
			delay = backoff.Delay{}
			logged = false
		}
		if ctx.Err() == nil && !logged {
			s.Logger.Warn("the index stopped following the views", "cause", err)
			logged = true
		}
		if errors.Is(err, index.ErrDiverged) {
			return err
		}
		if waitErr := delay.Wait(ctx); waitErr != nil {
			return err
		}
	}
}

// installWhenLoaded waits for an index to reach its first checkpoint, and then makes it the one that
// answers. It reports false if ctx ends first.
func (s *service) installWhenLoaded(ctx context.Context, idx *index.Index) bool {
	for {
		checkpoint, advanced := idx.Checkpoint()
		if checkpoint.Revision > 0 {
			break
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return false
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return false // a newer index may have been installed, and this one must not replace it
	}
	s.index = idx
	close(s.indexReplaced)
	s.indexReplaced = make(chan struct{})
	return true
}

// withdraw stops an index from answering, because what it holds is no longer true.
func (s *service) withdraw(idx *index.Index) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == idx {
		s.index = nil
	}
	s.requestRefresh()
}

// rebuildRequestInterval is the least time between a service's requests for a rebuild of one generation.
const rebuildRequestInterval = 30 * time.Second

// rebuildRequester returns a function that asks the projector to replace a damaged generation, and does not
// block. The projector reads only the records that events change, so it may never meet the damage by itself.
func (s *service) rebuildRequester(ctx context.Context, generation views.Generation) func(damage error) {
	var requested atomic.Bool
	return func(damage error) {
		wasRequested := requested.Swap(true)
		if wasRequested {
			return
		}
		time.AfterFunc(rebuildRequestInterval, func() { requested.Store(false) })
		go s.requestRebuild(ctx, generation, damage)
	}
}

// requestRebuild asks for a rebuild, provided that the damaged generation is still the serving one.
func (s *service) requestRebuild(ctx context.Context, damaged views.Generation, damage error) {
	serving, _, err := views.Serving.Get(ctx, s.control)
	if err != nil || serving.Name != damaged.Name {
		return
	}
	_, err = protocol.Rebuild.CallRetrying(ctx, s.js.Conn(), protocol.RebuildRequest{Reason: damage.Error()})
	if ctx.Err() == nil {
		s.Logger.Warn("the index found damaged views, and asked for a rebuild", "cause", damage, "failure", err)
	}
}
