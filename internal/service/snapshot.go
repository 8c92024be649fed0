package service

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/tasklog-dev/tasklog/internal/index"
	"github.com/tasklog-dev/tasklog/internal/views"
)

// snapshotFile holds the private daemon's index from a clean stop until the next start. It is removed
// once read, so that it never keeps the words of a task that is pruned afterwards.
const snapshotFile = "index.snapshot"

func (s *service) saveSnapshot() {
	x, _ := s.current()
	if s.Home == "" || x == nil {
		return
	}
	path := filepath.Join(s.Home, snapshotFile)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		err = cmp.Or(x.Save(file), file.Close())
	}
	if err != nil {
		s.Logger.Warn("the index was not saved, so the next start reads every view", "cause", errors.Join(err, os.Remove(path)))
	}
}

func (s *service) loadSnapshot(ctx context.Context, x *index.Index) {
	path := filepath.Join(s.Home, snapshotFile)
	file, err := os.Open(path)
	if err != nil {
		return // the last stop was not a clean one
	}
	defer os.Remove(path)
	defer file.Close()
	info, err := views.Open(s.js, x.Generation.Name).Info(ctx)
	if err == nil {
		err = x.Load(file, info.State.LastSeq)
	}
	if err != nil {
		s.Logger.Info("every view is read again", "cause", err)
	}
}
