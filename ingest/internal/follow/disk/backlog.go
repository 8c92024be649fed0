package disk

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source"
)

// A follower reads what is already on disk in batches, newest first, and polls between them. So today's tasks show
// within moments, however long the past takes. The first batch is small, and each is twice the one before.
const (
	firstBatchSessions = 16
	maxBatchSessions   = 512
	maxBatchBytes      = 128 << 20
)

// scanAll lists all sessions afresh, and puts them in the backlog.
func (f *follower) scanAll() {
	f.byPath = map[string]*Session{}
	f.byID = map[string][]*Session{}
	f.active = map[*Session]uint64{}
	f.roots = newRoots(f.place.Roots, f.place.Depth)
	f.folderQueue = nil
	f.sessionQueue = nil
	f.batchSize = firstBatchSessions

	f.backlog, _ = GroupSessions([]*source.Layout{f.config.Layout}, listExisting(f.place.Roots...))
	f.backlog = append(f.backlog, f.deletedSessions(f.place.Home, f.backlog)...)
	for _, s := range f.backlog {
		f.add(s)
	}
	if f.hasChildSessions() {
		slices.SortFunc(f.backlog, childrenFirst) // Such ids begin with the time.
	} else {
		slices.SortFunc(f.backlog, func(a, b *Session) int { return cmp.Compare(b.polledVersion.modified, a.polledVersion.modified) })
	}
	// The sessions that are alive come before all others.
	var alive, others []*Session
	for _, s := range f.backlog {
		if f.liveness.Alive[s.id] {
			alive = append(alive, s)
		} else {
			others = append(others, s)
		}
	}
	f.backlog = slices.Concat(alive, others)
	f.report(Outcome{})
}

// catchUp records the whole backlog, and returns the sum of its batches. After an error it may be called again.
func (f *follower) catchUp(ctx context.Context) (Outcome, error) {
	var total Outcome
	if len(f.backlog) == 0 {
		return total, nil
	}
	defer f.saveCheckpoint()
	polledAt := time.Now()
	for len(f.backlog) > 0 {
		outcome, err := f.recordBatch(ctx)
		total.Files = append(total.Files, outcome.Files...)
		total.Sessions += outcome.Sessions
		total.Unchanged += outcome.Unchanged
		total.Alive += outcome.Alive
		pollIsDue := len(f.backlog) > 0 && time.Since(polledAt) >= pollInterval
		if err == nil && pollIsDue {
			err = f.poll(ctx)
			polledAt = time.Now()
		}
		if err != nil {
			return total, err
		}
	}
	f.backlog = nil
	return total, nil
}

// recordBatch records the first sessions of the backlog, and takes them out of it if that succeeds.
func (f *follower) recordBatch(ctx context.Context) (Outcome, error) {
	var batch []*Session
	var bytes int64
	taken := 0
	for _, s := range f.backlog {
		if len(batch) == f.batchSize || bytes > maxBatchBytes {
			break
		}
		taken++
		// A poll has taken over a session that changed while it waited here.
		if s.wasActive {
			continue
		}
		s.alive = f.liveness.Alive[s.id]
		s.waitingSince = f.liveness.WaitingSince[s.id]
		batch = append(batch, s)
		bytes += s.Size()
	}
	outcome, err := f.recordActive(ctx, batch)
	if err != nil {
		return outcome, err
	}
	f.backlog = f.backlog[taken:]
	f.batchSize = min(2*f.batchSize, maxBatchSessions)
	f.report(outcome)
	return outcome, nil
}
