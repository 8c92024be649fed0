package spool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
)

// Dir is the folder in which a user's recorders keep what one log has not taken yet.
type Dir struct {
	Path string
	// Log names the log. A spool drains by itself only to the log that it names.
	Log string
	// Limit is the most bytes in one spool.
	Limit int64
}

// Waiting returns the paths of the spools that are not empty, whichever log they are meant for.
func (s Dir) Waiting() (paths []string) {
	for _, path := range s.all() {
		if info, err := os.Stat(path); err == nil && info.Size() > 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

func (s Dir) all() []string { return s.withSuffix(spoolSuffix) }

func (s Dir) withSuffix(suffixes ...string) (paths []string) {
	entries, _ := os.ReadDir(s.Path) // no folder, no spools
	for _, entry := range entries {
		if slices.Contains(suffixes, filepath.Ext(entry.Name())) {
			paths = append(paths, filepath.Join(s.Path, entry.Name()))
		}
	}
	return paths
}

// drainPatience is short, because whoever drains has work of its own, and the spool can wait.
const drainPatience = 3 * time.Second

// errLogAway marks a failure that would be the same for every spool.
var errLogAway = errors.New("the log takes nothing")

// Drain delivers and removes, oldest first, the spools whose recorders are gone.
// It returns how many frames were new to the log.
func (s Dir) Drain(ctx context.Context, js jetstream.JetStream) (frames int, err error) {
	var errs []error
	for _, path := range s.all() {
		n, err := s.drain(ctx, js, path)
		if frames += n; err != nil && !errors.Is(err, errOtherLog) && !errors.Is(err, os.ErrNotExist) {
			errs = append(errs, fmt.Errorf("deliver %s: %w", path, err))
		}
		if errors.Is(err, errLogAway) {
			break
		}
	}
	return frames, errors.Join(errs...)
}

func (s Dir) drain(ctx context.Context, js jetstream.JetStream, path string) (frames int, err error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	if locked, err := lock.TryLock(); !locked {
		return 0, err
	}
	defer lock.Close()
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()

	var summary Summary
	importer := appender.NewImporterWithTimeout(ctx, js, drainPatience)
	err = replaySpool(file, s.Log, importer, &summary)
	if err := importer.Close(); err != nil {
		return 0, fmt.Errorf("%w: %w", errLogAway, err)
	}
	if err != nil && !errors.Is(err, errDamagedSpool) {
		return 0, err
	}
	// What could not be delivered now never can be, so it is told once and the spool goes.
	if err == nil && summary.Broken > 0 {
		err = errors.New("its last line was cut short, and is given up")
	}
	for _, recording := range summary.Recordings {
		if frames += recording.Result.Stored; errors.Is(recording.Result.Err, appender.ErrRewritten) {
			err = errors.Join(err, fmt.Errorf("its frames of run %s are given up: %w", recording.ID, appender.ErrRewritten))
		}
	}
	if errors.Is(err, errDamagedSpool) {
		aside := path + damagedSuffix
		return frames, errors.Join(fmt.Errorf("%w. It is kept as %s, which `tasklog ingest` takes", err, aside), os.Rename(path, aside))
	}
	return frames, errors.Join(err, os.Remove(path))
}
