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

// drainTimeout is how long Drain retries while the log takes nothing. It is short, because whoever drains
// has work of its own, and a spool can wait.
const drainTimeout = 3 * time.Second

// errLogUnavailable marks a failure that would be the same for every spool.
var errLogUnavailable = errors.New("the log takes nothing")

// Dir is the folder in which a user's recorders keep their spools, as seen by a recorder for one log.
// The folder may also hold spools for other logs, and need not exist.
type Dir struct {
	Path string
	// Log names the log. New spools carry this name, and Drain delivers only spools that do.
	Log string
	// Limit is the most bytes in one spool.
	Limit int64
}

// Waiting returns the paths of the spools that are not empty, whichever log they are meant for.
func (d Dir) Waiting() (paths []string) {
	for _, path := range d.list(spoolSuffix) {
		if info, err := os.Stat(path); err == nil && info.Size() > 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// list returns the paths of the files that have one of the suffixes, oldest first.
func (d Dir) list(suffixes ...string) (paths []string) {
	entries, _ := os.ReadDir(d.Path) // A folder that does not exist has no spools.
	for _, entry := range entries {
		if slices.Contains(suffixes, filepath.Ext(entry.Name())) {
			paths = append(paths, filepath.Join(d.Path, entry.Name()))
		}
	}
	return paths
}

// Drain delivers and removes, oldest first, the spools for this log whose recorders are gone. It returns how
// many frames were new to the log, even if there is an error too.
//
// A damaged spool is delivered as far as it can be read, and then renamed. Drain goes on to the next spool
// after any error, unless the log is unavailable.
func (d Dir) Drain(ctx context.Context, js jetstream.JetStream) (frames int, err error) {
	var errs []error
	for _, path := range d.list(spoolSuffix) {
		stored, err := d.drainSpool(ctx, js, path)
		frames += stored

		// A spool that has vanished since it was listed was delivered by another process.
		notOurs := errors.Is(err, errOtherLog) || errors.Is(err, os.ErrNotExist)
		if err != nil && !notOurs {
			errs = append(errs, fmt.Errorf("deliver %s: %w", path, err))
		}
		if errors.Is(err, errLogUnavailable) {
			break
		}
	}
	return frames, errors.Join(errs...)
}

// newLock returns the lock of an existing spool. Taking it does not create the file if that is gone.
func newLock(path string) *flock.Flock { return flock.New(path, flock.SetFlag(os.O_RDONLY)) }

// drainSpool delivers one spool, unless another process has it locked, and returns how many frames were new.
func (d Dir) drainSpool(ctx context.Context, js jetstream.JetStream, path string) (frames int, err error) {
	lock := newLock(path)
	locked, err := lock.TryLock()
	if !locked {
		return 0, err
	}
	defer lock.Close()
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()

	importer := appender.NewImporterWithTimeout(ctx, js, drainTimeout)
	summary, replayErr := replayFor(d.Log, file, importer)
	if err := importer.Close(); err != nil {
		return 0, fmt.Errorf("%w: %w", errLogUnavailable, err)
	}
	damaged := errors.Is(replayErr, errDamagedSpool)
	if replayErr != nil && !damaged {
		return 0, replayErr
	}

	// A second attempt would deliver no more, so what was lost is reported once, and the spool is taken away.
	for _, recording := range summary.Recordings {
		frames += recording.Result.Stored
	}
	lossErr := describeLosses(summary, replayErr)
	if damaged {
		keptAs := path + damagedSuffix
		lossErr = fmt.Errorf("%w. It is kept as %s, which `tasklog ingest` takes", lossErr, keptAs)
		return frames, errors.Join(lossErr, os.Rename(path, keptAs))
	}
	return frames, errors.Join(lossErr, os.Remove(path))
}

// describeLosses returns an error for whatever of a delivered spool the log did not get, or nil.
// damageErr is nil, or the replay's errDamagedSpool.
func describeLosses(summary Summary, damageErr error) error {
	err := damageErr
	if err == nil && summary.Broken > 0 {
		err = errors.New("its last line was cut short, and is given up")
	}
	for _, recording := range summary.Recordings {
		if errors.Is(recording.Result.Err, appender.ErrRewritten) {
			err = errors.Join(err, fmt.Errorf("its frames of run %s are given up: %w", recording.ID, appender.ErrRewritten))
		}
	}
	return err
}
