package server

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/tasklog-dev/tasklog/api/internal/index"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// A snapshot is saved again once a start would have to read minUnsaved records past it, and a twentieth as many
// as there are. So a start reads few, and a record costs the same share of a save however large the log is.
const (
	minUnsaved   = 1000
	unsavedShare = 20
)

// While records keep coming, the pause after a save is pauseFactor times as long as the save took, and at least
// minSavePause. Changes do not reach the index during a save.
const (
	pauseFactor  = 40
	minSavePause = 10 * time.Second
)

// snapshotFile keeps the index that answers in a file, so that the next start need not read every view. The file
// holds words of tasks, so it is removed as soon as the index learns of a prune, or is replaced.
type snapshotFile struct {
	service *service
	// path is empty if the service keeps no snapshot.
	path string

	// mu guards the fields below, and the file.
	mu sync.Mutex
	// holds is the index that the file was loaded into or saved from, and saved is its checkpoint at that time.
	// Both are zero if there is no file.
	holds *index.Index
	saved views.Checkpoint
	// pausedUntil is when the next save may begin.
	pausedUntil time.Time
	// failed is true if the latest save failed. Only the first of a series of failures is logged.
	failed bool
}

// stagedPath is where a snapshot is written before it takes the place of the last.
func (f *snapshotFile) stagedPath() string { return f.path + ".new" }

// load fills a new index from the file. If there is no usable one, the index stays empty.
func (f *snapshotFile) load(ctx context.Context, idx *index.Index) {
	if f.path == "" {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.read(ctx, idx)
	if err == nil {
		f.holds = idx
		f.saved, _ = idx.Checkpoint()
		_ = os.Remove(f.stagedPath()) // A crash may have left one.
		return
	}
	if ctx.Err() != nil {
		return
	}
	if !errors.Is(err, fs.ErrNotExist) {
		f.service.Logger.Info("the saved index cannot be used, so every view is read again", "cause", err)
	}
	f.remove()
}

func (f *snapshotFile) read(ctx context.Context, idx *index.Index) error {
	archive, err := zip.OpenReader(f.path)
	if err != nil {
		return err
	}
	defer archive.Close()
	latest, err := views.Open(f.service.js, idx.Generation.Name).Checkpoint(ctx)
	if err != nil {
		return err
	}
	return idx.Load(&archive.Reader, latest)
}

// update removes the file if it is outdated, and saves the index if that is due. It does nothing unless the index
// is the one that answers.
func (f *snapshotFile) update(ctx context.Context, idx *index.Index) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if current, _ := f.service.currentIndex(); f.path == "" || idx != current {
		return
	}
	checkpoint := f.removeIfOutdated(idx)
	unsaved := checkpoint.Revision - f.saved.Revision
	isWorthSaving := unsaved >= max(minUnsaved, checkpoint.Messages/unsavedShare)
	if isWorthSaving && time.Now().After(f.pausedUntil) {
		f.save(ctx, idx)
	}
}

// close saves the index that answers, unless the file has all of it. No index may be following its stream.
func (f *snapshotFile) close() {
	idx, _ := f.service.currentIndex()
	if f.path == "" || idx == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if checkpoint := f.removeIfOutdated(idx); checkpoint.Revision > f.saved.Revision {
		f.save(context.Background(), idx)
	}
}

// removeOther removes the file unless it holds an index that has just come to answer.
func (f *snapshotFile) removeOther(idx *index.Index) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.removeIfOutdated(idx)
}

// removeIfOutdated removes a file that may have words which the index has dropped, and returns the index's checkpoint.
func (f *snapshotFile) removeIfOutdated(idx *index.Index) views.Checkpoint {
	checkpoint, _ := idx.Checkpoint()
	isOutdated := f.holds != idx || f.saved.Totals.Erasures != checkpoint.Totals.Erasures
	if f.holds != nil && isOutdated {
		f.remove()
	}
	return checkpoint
}

func (f *snapshotFile) remove() {
	if err := errors.Join(os.RemoveAll(f.path), os.RemoveAll(f.stagedPath())); err != nil {
		f.service.Logger.Warn("the saved index was not removed, and may have words of pruned tasks", "cause", err)
	}
	f.holds = nil
	f.saved = views.Checkpoint{}
}

// save replaces the file, unless this is a bad moment. A failure only slows the next start, so it is logged.
func (f *snapshotFile) save(ctx context.Context, idx *index.Index) {
	began := time.Now()
	checkpoint, _ := idx.Checkpoint()
	// An index that has yet to learn of a prune or a wipe must not write its words to disk again.
	latest, err := views.Open(f.service.js, idx.Generation.Name).Checkpoint(ctx)
	if err != nil || latest.Totals.Erasures != checkpoint.Totals.Erasures || !f.hasRoom(checkpoint) {
		return
	}
	err = f.write(idx)
	if errors.Is(err, index.ErrMidCommit) {
		return
	}
	if err == nil {
		f.holds = idx
		f.saved = checkpoint
	} else if !f.failed {
		f.service.Logger.Warn("the index was not saved, so the next start reads more views", "cause", err)
	}
	f.failed = err != nil
	f.pausedUntil = time.Now().Add(max(minSavePause, pauseFactor*time.Since(began)))
}

// hasRoom reports whether a snapshot leaves the log all the room that it may need soon.
func (f *snapshotFile) hasRoom(checkpoint views.Checkpoint) bool {
	// This is more than the row of a task with the longest text takes.
	const maxBytesPerRecord = 4 << 10
	local := f.service.Local
	if local == nil || local.Space == nil {
		return true
	}
	free, reserved := local.Space()
	return subtractOrZero(free, reserved) > checkpoint.Messages*maxBytesPerRecord
}

// write does not sync the file, because the checksums show if a power cut has torn it.
func (f *snapshotFile) write(idx *index.Index) error {
	// Services may share the path, and two of them must never write to one file.
	_ = os.Remove(f.stagedPath())
	file, err := os.OpenFile(f.stagedPath(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	saveErr := idx.Save(file)
	closeErr := file.Close()
	if err := cmp.Or(saveErr, closeErr); err != nil {
		return errors.Join(err, os.RemoveAll(f.stagedPath()))
	}
	return os.Rename(f.stagedPath(), f.path)
}
