package server

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/tasklog-dev/tasklog/api/internal/index"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// The snapshot holds the private daemon's index from a clean stop until the next start. It is removed once
// it has been read, so that the text of a task that is pruned afterwards does not stay on disk.

// snapshotPath is empty if the service keeps no snapshot.
func (s *service) snapshotPath() string {
	if s.Local == nil {
		return ""
	}
	return s.Local.Snapshot
}

// saveSnapshot writes the current index to the snapshot. A failure only slows the next start, so it is logged.
func (s *service) saveSnapshot() {
	path := s.snapshotPath()
	idx, _ := s.currentIndex()
	if path == "" || idx == nil {
		return
	}
	if _, err := views.Open(s.js, idx.Generation.Name).Info(context.Background()); err != nil {
		return // the views may have been wiped, and then their text must not be written to disk again
	}
	if err := writeSnapshot(path, idx); err != nil {
		removeErr := os.Remove(path)
		s.Logger.Warn("the index was not saved, so the next start reads every view", "cause", errors.Join(err, removeErr))
	}
}

func writeSnapshot(path string, idx *index.Index) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	saveErr := idx.Save(file)
	closeErr := file.Close()
	return cmp.Or(saveErr, closeErr)
}

// loadSnapshot fills a new index from the snapshot. If there is no usable one, the index stays empty.
func (s *service) loadSnapshot(ctx context.Context, idx *index.Index) {
	if s.snapshotPath() == "" {
		return
	}
	load := func() { s.readSnapshot(ctx, idx) }
	if s.Local.AroundLoad != nil {
		s.Local.AroundLoad(load)
	} else {
		load()
	}
}

func (s *service) readSnapshot(ctx context.Context, idx *index.Index) {
	path := s.snapshotPath()
	file, err := os.Open(path)
	if err != nil {
		return // the last stop was not a clean one
	}
	defer os.Remove(path)
	defer file.Close()
	latest, err := views.Open(s.js, idx.Generation.Name).Checkpoint(ctx)
	if err == nil {
		err = idx.Load(file, latest)
	}
	if err != nil {
		s.Logger.Info("the saved index cannot be used, so every view is read again", "cause", err)
	}
}
