package opencode

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// markMissed notes that events after a time may have been missed, which makes a full catch-up pending.
func (f *follower) markMissed(since time.Time) {
	if f.missedSince.IsZero() || since.Before(f.missedSince) {
		f.missedSince = since
	}
}

// scheduleRetry postpones the pending catch-up after a request to the server has failed.
func (f *follower) scheduleRetry(ctx context.Context, cause error) {
	f.retryAt = time.Now().Add(f.config.RetryDelay)
	if ctx.Err() == nil {
		f.warn(fmt.Errorf("could not fetch missed events from opencode, and will try again: %w", cause))
	}
}

// catchUp performs the pending catch-up, which covers all sessions. If a request to the server fails, it records
// what it could fetch, and the catch-up stays pending. It returns an error only if recording fails.
func (f *follower) catchUp(ctx context.Context) error {
	state, fetchErr := fetchServerState(ctx, f.conn, f.missedSince, f.openTasks(), allSessions)
	if err := f.recordState(state); err != nil {
		return err
	}
	if fetchErr != nil {
		f.scheduleRetry(ctx, fetchErr)
	} else {
		f.missedSince = time.Time{}
		f.serverProcess = state.activity.process
	}
	return nil
}

// catchUpSession catches up on one root session and its subagents. If a request to the server fails, a full
// catch-up becomes pending. It returns an error only if recording fails.
func (f *follower) catchUpSession(ctx context.Context, root string, since time.Time) error {
	state, fetchErr := fetchServerState(ctx, f.conn, since, f.openTasks(), []string{root})
	if fetchErr != nil {
		f.markMissed(since)
		f.scheduleRetry(ctx, fetchErr)
	}
	return f.recordState(state)
}

// fillSequenceGap checks the number of an event. If earlier numbers were skipped, it logs the gap and catches up.
func (f *follower) fillSequenceGap(ctx context.Context, head opencode.Head) error {
	root, _, _ := f.lookUpSession(head.SeqSession)
	skipped, since := f.runs.advanceSequence(root, head)
	if skipped == 0 {
		return nil
	}
	gapErr := f.decoder.Gap(root, skipped)
	catchUpErr := f.catchUpSession(ctx, root, since)
	return cmp.Or(gapErr, catchUpErr)
}

// recordAncestry fetches a session and its ancestors and records a frame for each, from which the selector
// learns the run that the session belongs to. It returns the id of the root session.
func (f *follower) recordAncestry(ctx context.Context, sessionID string) (root string, err error) {
	ancestry, err := newServerState(f.conn).fetchAncestry(ctx, sessionID)
	if err != nil {
		return "", err
	}
	var firstErr error
	for _, session := range ancestry {
		err := f.recordSynthesized(f.protocol.SessionFrame(session))
		firstErr = cmp.Or(firstErr, err)
	}
	return ancestry[0].ID, firstErr
}

// recordState records first the frames that the stream would have carried, and then, for each task that is
// left without an end, whether it is still running.
func (f *follower) recordState(state *serverState) error {
	synthesized := synthesizeFrames(state, f.serverProcess)
	// A catch-up on only some sessions says nothing about what the others missed.
	if state.coversAll() && synthesized.latest.After(f.lastEventAt) {
		f.lastEventAt = synthesized.latest
	}
	for _, frame := range synthesized.frames {
		if err := f.recordSynthesized(frame); err != nil {
			return err
		}
	}
	return f.checkOpenTasks(state, synthesized)
}

// checkOpenTasks records what the server showed of the open tasks in the sessions that were fetched in full.
func (f *follower) checkOpenTasks(state *serverState, synthesized *synthesis) error {
	wasFetched := func(task opencode.Task) bool { return slices.Contains(state.completeRoots, task.Root) }
	checked := map[string]bool{}
	for _, task := range slices.Concat(state.openTasks, f.selector.Live()) {
		if !wasFetched(task) || checked[task.Life] {
			continue
		}
		checked[task.Life] = true
		check := synthesized.check(task)
		changed := !check.Running || check.Answered
		// An unchanged task is recorded once after each reconnect, because its run may have been closed meanwhile.
		if changed || f.unchecked[task.Life] {
			if err := f.recordSynthesized(check.Frame(task, state.conn.serverTime())); err != nil {
				return err
			}
		}
		delete(f.unchecked, task.Life)
	}
	f.inherited = slices.DeleteFunc(f.inherited, wasFetched)
	return nil
}

// recordSynthesized records a frame that was made from the server's responses, under an id that shows this.
func (f *follower) recordSynthesized(frame wire.Object) error {
	frame = frame.With("id", wire.Quote(opencode.SynthesizedIDPrefix+ulid.Make().String()))
	return f.record(frames.Piece{Text: []byte(frame.JSON())})
}
