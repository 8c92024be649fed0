package service

import (
	"context"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/internal/index"
	"github.com/tasklog-dev/tasklog/internal/stream"
	"github.com/tasklog-dev/tasklog/internal/views"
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
	stopOlder := func() {}
	for ; ctx.Err() == nil; s.pause(ctx) {
		if nc.IsClosed() {
			return fmt.Errorf("serve queries: %w", nats.ErrConnectionClosed)
		}
		generation, _, err := views.Serving.Get(ctx, s.control)
		if err != nil || generation.Name == "" || generation.Name == latest {
			continue
		}
		x := index.New(views.Open(s.js, generation.Name), generation)
		if latest == "" && s.Home != "" {
			s.AroundLoad(func() { s.loadSnapshot(ctx, x) })
		}
		following, stop := context.WithCancel(ctx)
		retire := stopOlder
		work.Go(func() { s.follow(following, x) })
		work.Go(func() {
			if s.swapWhenLoaded(following, x) {
				retire()
			}
		})
		latest, stopOlder = generation.Name, func() { stop(); retire() }
	}
	return nil
}

func (s *service) follow(ctx context.Context, x *index.Index) {
	var backoff stream.Backoff
	for complained := false; ; {
		before, _ := x.Checkpoint()
		err := x.Follow(ctx)
		if after, _ := x.Checkpoint(); after.Revision > before.Revision {
			backoff, complained = stream.Backoff{}, false
		}
		if ctx.Err() == nil && !complained {
			s.Logger.Warn("the index stopped following the views", "cause", err)
			complained = true
		}
		if backoff.Wait(ctx) != nil {
			return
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
