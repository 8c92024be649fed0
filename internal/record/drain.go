package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go/jetstream"
)

// Spools is the folder in which a user's recorders keep what one log has not taken yet.
type Spools struct {
	Dir string
	// Log names the log. A spool drains by itself only to the log that it names.
	Log string
	// Limit is the most bytes in one spool.
	Limit int64
}

// Waiting returns the paths of the spools that are not empty, whichever log they are meant for.
func (s Spools) Waiting() (paths []string) {
	for _, path := range s.all() {
		if info, err := os.Stat(path); err == nil && info.Size() > 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

func (s Spools) all() (paths []string) {
	entries, _ := os.ReadDir(s.Dir) // no folder, no spools
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == spoolSuffix {
			paths = append(paths, filepath.Join(s.Dir, entry.Name()))
		}
	}
	return paths
}

// Drain delivers and removes, oldest first, the spools whose recorders are gone.
// It returns how many frames were new to the log.
func (s Spools) Drain(ctx context.Context, js jetstream.JetStream) (frames int, err error) {
	var errs []error
	for _, path := range s.all() {
		n, err := s.drain(ctx, js, path)
		if frames += n; err != nil && !errors.Is(err, errOtherLog) && !errors.Is(err, os.ErrNotExist) {
			errs = append(errs, fmt.Errorf("deliver %s: %w", path, err))
		}
	}
	return frames, errors.Join(errs...)
}

func (s Spools) drain(ctx context.Context, js jetstream.JetStream, path string) (frames int, err error) {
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

	var tally Tally
	importer := NewImporter(ctx, js)
	err = replaySpool(file, s.Log, importer, &tally)
	if err = cmp.Or(importer.Close(), err); err != nil {
		return 0, err
	}
	for _, recording := range tally.Recordings {
		frames += recording.Result.Stored
	}
	return frames, os.Remove(path)
}
