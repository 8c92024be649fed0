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

	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// keepIndex keeps an index of the serving generation until ctx ends. The index of an older one goes
// on answering until the new one has loaded, so no read fails for a rebuild.
func (s *service) keepIndex(ctx context.Context) error {
	nc := s.js.Conn()
	sub, err := nc.Subscribe(views.Switched, func(*nats.Msg) { s.lookAgain() })
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", views.Switched, err)
	}
	defer sub.Unsubscribe() //nolint:errcheck // it fails only if the connection is gone

	var work sync.WaitGroup
	defer work.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var latest string
	// diverged asks for a new index of the same generation.
	var diverged atomic.Bool
	stopOlder := func() {}
	for ; ctx.Err() == nil; s.pause(ctx) {
		if nc.IsClosed() {
			return fmt.Errorf("serve queries: %w", nats.ErrConnectionClosed)
		}
		generation, _, err := views.Serving.Get(ctx, s.control)
		if err != nil || generation.Name == "" || generation.Name == latest && !diverged.Swap(false) {
			continue
		}
		x := index.New(views.Open(s.js, generation.Name), generation)
		x.OnDamage = s.rebuildRequester(ctx, generation)
		if latest == "" {
			s.loadSnapshot(ctx, x)
		}
		following, stop := context.WithCancel(ctx)
		retire := stopOlder
		work.Go(func() {
			if errors.Is(s.follow(following, x), index.ErrDiverged) {
				diverged.Store(true)
				s.withdraw(x)
			}
		})
		work.Go(func() {
			if s.swapWhenLoaded(following, x) {
				retire()
			}
		})
		latest, stopOlder = generation.Name, func() { stop(); retire() }
	}
	return nil
}

// askAgainAfter spaces out a service's requests for a rebuild of one generation.
const askAgainAfter = 30 * time.Second

// rebuildRequester returns a function that asks the projector to replace a damaged generation. The
// projector reads only the records that events change, so it may never meet the damage by itself.
func (s *service) rebuildRequester(ctx context.Context, generation views.Generation) func(error) {
	var asking atomic.Bool
	return func(damage error) {
		if asking.Swap(true) {
			return
		}
		go func() {
			time.AfterFunc(askAgainAfter, func() { asking.Store(false) })
			if serving, _, err := views.Serving.Get(ctx, s.control); err != nil || serving.Name != generation.Name {
				return
			}
			_, err := protocol.Rebuild.CallRetrying(ctx, s.js.Conn(), protocol.RebuildRequest{Reason: damage.Error()})
			if ctx.Err() == nil {
				s.Logger.Warn("the index asks for a rebuild", "cause", damage, "failure", err)
			}
		}()
	}
}

// withdraw stops an index from answering, because what it holds is no longer true.
func (s *service) withdraw(x *index.Index) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == x {
		s.index = nil
	}
	s.lookAgain()
}

// follow keeps an index up to date until ctx ends, or until the index has diverged from its stream.
func (s *service) follow(ctx context.Context, x *index.Index) error {
	var delay backoff.Delay
	for complained := false; ; {
		before, _ := x.Checkpoint()
		err := x.Follow(ctx)
		if after, _ := x.Checkpoint(); after.Revision > before.Revision {
			delay, complained = backoff.Delay{}, false
		}
		if ctx.Err() == nil && !complained {
			s.Logger.Warn("the index stopped following the views", "cause", err)
			complained = true
		}
		if errors.Is(err, index.ErrDiverged) || delay.Wait(ctx) != nil {
			return err
		}
	}
}

// swapWhenLoaded makes x the index that answers, unless ctx ends first.
func (s *service) swapWhenLoaded(ctx context.Context, x *index.Index) bool {
	for {
		checkpoint, moved := x.Checkpoint()
		if checkpoint.Revision > 0 {
			break
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return false
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return false
	}
	s.index = x
	close(s.swapped)
	s.swapped = make(chan struct{})
	return true
}
