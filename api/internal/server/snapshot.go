package server

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/tasklog-dev/tasklog/api/internal/index"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// The snapshot holds the private daemon's index from a clean stop until the next start. It is removed
// once read, so that it never keeps the words of a task that is pruned afterwards.

func (s *service) saveSnapshot() {
	x, _ := s.current()
	if s.Local == nil || s.Local.Snapshot == "" || x == nil {
		return
	}
	if _, err := views.Open(s.js, x.Generation.Name).Info(context.Background()); err != nil {
		return // the views may have been wiped, and then their words must not be written again
	}
	path := s.Local.Snapshot
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		err = cmp.Or(x.Save(file), file.Close())
	}
	if err != nil {
		s.Logger.Warn("the index was not saved, so the next start reads every view", "cause", errors.Join(err, os.Remove(path)))
	}
}

// loadSnapshot fills a new index from the snapshot, if there is one.
func (s *service) loadSnapshot(ctx context.Context, x *index.Index) {
	switch {
	case s.Local == nil || s.Local.Snapshot == "":
	case s.Local.AroundLoad != nil:
		s.Local.AroundLoad(func() { s.readSnapshot(ctx, x) })
	default:
		s.readSnapshot(ctx, x)
	}
}

func (s *service) readSnapshot(ctx context.Context, x *index.Index) {
	path := s.Local.Snapshot
	file, err := os.Open(path)
	if err != nil {
		return // the last stop was not a clean one
	}
	defer os.Remove(path)
	defer file.Close()
	latest, err := views.Open(s.js, x.Generation.Name).Checkpoint(ctx)
	if err == nil {
		err = x.Load(file, latest)
	}
	if err != nil {
		s.Logger.Info("every view is read again", "cause", err)
	}
}
