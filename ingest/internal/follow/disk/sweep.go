package disk

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog/internal/compressed"
)

const (
	// sweepBatchSize is how many folders, and how many sessions, one poll checks.
	sweepBatchSize = 32
	// eagerBatchSize takes its place for folders while a session is alive whose main file has not been found.
	eagerBatchSize = 256
	// maxJustClosed is how many of the sessions that were active last are checked by every poll.
	maxJustClosed = 8
	// modTimeResolution is the coarsest resolution that a file system's modification times are expected to have.
	modTimeResolution = 2 * time.Second
)

// folder is a folder in which new sessions may appear.
type folder struct {
	path string
	// depth is how many more levels of folders are searched below this one.
	depth int
	// listedAt is the modification time that the folder had when it was last listed.
	listedAt time.Time
	// children holds the folders of that listing, by path.
	children map[string]*folder
}

// newRoots returns the folders at which a search of a place begins.
func newRoots(paths []string, depth int) []*folder {
	roots := make([]*folder, len(paths))
	for i, path := range paths {
		roots[i] = &folder{path: path, depth: depth}
	}
	return roots
}

// sweep checks the next few folders for new sessions, and the next few closed sessions for changes.
// It takes only a few of each, so that the cost of a poll does not depend on how many there are.
func (f *follower) sweep() {
	f.sweepFolders()
	f.sweepSessions()
}

// sweepFolders goes on with a walk through all the folders, or begins the next one.
func (f *follower) sweepFolders() {
	if len(f.folderQueue) == 0 {
		f.folderQueue = slices.Clone(f.roots)
	}
	size := sweepBatchSize
	for id := range f.liveness.Alive {
		if len(f.byID[id]) == 0 {
			size = eagerBatchSize
		}
	}
	for checked := 0; checked < size && len(f.folderQueue) > 0; checked++ {
		next := f.folderQueue[0]
		for _, path := range next.listIfChanged() {
			f.discover(path)
		}
		f.folderQueue = slices.AppendSeq(f.folderQueue[1:], maps.Values(next.children))
	}
}

func (f *follower) sweepSessions() {
	if len(f.sessionQueue) == 0 {
		f.sessionQueue = slices.Collect(maps.Values(f.byPath))
	}
	size := min(len(f.sessionQueue), sweepBatchSize)
	batch := f.sessionQueue[:size]
	f.sessionQueue = f.sessionQueue[size:]
	for _, s := range slices.Concat(f.justClosed, batch) {
		_, isActive := f.active[s]
		forgotten := f.byPath[s.path] != s
		if isActive || forgotten {
			continue
		}
		changed := s.pollMain()
		if changed {
			f.activate(s)
		}
	}
}

// listIfChanged updates the folder's children and returns the paths of its files, unless it has not changed.
func (d *folder) listIfChanged() (files []string) {
	info, err := os.Stat(d.path)
	if err != nil || info.ModTime().Equal(d.listedAt) {
		return nil
	}
	// A folder that has only just changed may change again without getting a new time, so it will be listed again.
	if time.Since(info.ModTime()).Abs() > modTimeResolution {
		d.listedAt = info.ModTime()
	}
	previous := d.children
	d.children = map[string]*folder{}
	entries, _ := os.ReadDir(d.path) // A folder that cannot be read has no sessions to add.
	for _, entry := range entries {
		path := filepath.Join(d.path, entry.Name())
		isFolder := !entry.Type().IsRegular() && host{}.IsFolder(path)
		switch {
		case !isFolder:
			files = append(files, path)
		case previous[path] != nil:
			d.children[path] = previous[path]
		case d.depth > 0:
			d.children[path] = &folder{path: path, depth: d.depth - 1}
		}
	}
	return files
}

// isCopyOfPlain reports whether a file is compressed, and the file without the suffix exists too.
func isCopyOfPlain(path string) bool {
	return compressed.HasSuffix(path) && isRegular(compressed.TrimSuffix(path))
}

// discover adds the session of a file, if that is a new main file.
func (f *follower) discover(path string) {
	layout := f.config.Layout
	plain := compressed.TrimSuffix(path)
	if f.byPath[path] != nil || isCopyOfPlain(path) {
		return
	}
	id, certain := layout.Identify(plain)
	if id == "" {
		return
	}
	dialect := layout.Main
	if !certain {
		dialect = host{}.DialectOf(path)
	}
	// A file that was only just created shows no dialect yet.
	if dialect == nil || dialect == layout.Main {
		s := newSession(layout, path)
		f.add(s)
		f.activate(s)
	} else if !f.warned[path] {
		f.warned[path] = true
		f.config.Warn("%s is not a transcript, so it is not followed; record it with `tasklog ingest`", path)
	}
}
