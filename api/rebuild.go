package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

const (
	// rebuildAttempts is how often a rebuild is asked for. One can fail, or be forgotten when another
	// projector takes over.
	rebuildAttempts = 3
	// rebuildPollEvery is the longest pause between two looks at a rebuild's progress.
	rebuildPollEvery = 20 * time.Millisecond
)

// RebuildOptions says how to rebuild. The zero value is ready to use.
type RebuildOptions struct {
	// Verify only compares the new views with the serving ones, and does not switch to them.
	Verify bool
	// Progress, if not nil, is called often while a rebuild is under way.
	Progress func(tasklog.RebuildState)
}

// Rebuild has the projector fold the whole log into new views, and returns when it has switched to them.
// The old views serve meanwhile. A rebuild that is already under way is waited for first.
//
// It is no error if the views differed or the log has lost events; the result says so. If no projector
// is running, the error is an [ErrUnavailable]. A rebuild goes on when ctx ends.
func (c *Client) Rebuild(ctx context.Context, options RebuildOptions) (tasklog.RebuildState, error) {
	state, err := c.awaitRebuild(ctx, options.Progress)
	if err != nil {
		return state, err
	}
	for range rebuildAttempts {
		started, err := protocol.Rebuild.CallRetrying(ctx, c.js.Conn(), protocol.RebuildRequest{Verify: options.Verify})
		if err != nil {
			return started, err
		}
		state, err = c.awaitRebuild(ctx, options.Progress)
		succeeded := state.ID == started.ID && state.Error == ""
		if err != nil || succeeded {
			return state, err
		}
	}
	return state, errors.New("the rebuild failed: " + cmp.Or(state.Error, "the projector kept changing"))
}

// awaitRebuild returns the projector's latest rebuild, whoever asked for it, once none is under way.
func (c *Client) awaitRebuild(ctx context.Context, progress func(tasklog.RebuildState)) (tasklog.RebuildState, error) {
	delay := backoff.Delay{Max: rebuildPollEvery}
	for {
		projector, err := protocol.Projector.CallRetrying(ctx, c.js.Conn(), struct{}{})
		if errors.Is(err, ErrUnavailable) {
			return tasklog.RebuildState{}, fmt.Errorf("no projector is running: %w", err)
		}
		if err != nil {
			return tasklog.RebuildState{}, err
		}
		if projector.Rebuild == nil {
			return tasklog.RebuildState{Done: true}, nil
		}
		state := *projector.Rebuild
		if state.Done {
			return state, nil
		}
		if progress != nil {
			progress(state)
		}
		if err := delay.Wait(ctx); err != nil {
			return state, err
		}
	}
}
