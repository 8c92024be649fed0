package claude

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source/claude"
)

const (
	// sweepBatchSize is how many project folders, and how many sessions, one poll checks.
	sweepBatchSize = 50
	// modTimeResolution is the coarsest resolution that a file system's modification times are expected to have.
	modTimeResolution = 2 * time.Second
)

// sweep checks the next few project folders for new sessions, and the next few closed sessions for changes.
// It takes only a few of each, so that the cost of a poll does not depend on how many there are.
func (f *follower) sweep() {
	f.refillQueues()
	for _, folder := range popBatch(&f.folderQueue) {
		f.discoverSessions(folder)
	}
	for _, s := range popBatch(&f.sessionQueue) {
		_, isActive := f.active[s]
		forgotten := f.byPath[s.path] != s
		if isActive || forgotten {
			continue
		}
		if changed := s.pollTranscript(); changed {
			f.activate(s)
		}
	}
}

// refillQueues starts a new pass over the folders, or over the sessions, once the previous one has finished.
func (f *follower) refillQueues() {
	followsOneProject := f.root != f.projects
	if followsOneProject {
		f.folderQueue = []string{f.root}
	} else if len(f.folderQueue) == 0 {
		entries, _ := os.ReadDir(f.projects) // The folder does not exist before the first session.
		for _, entry := range entries {
			f.folderQueue = append(f.folderQueue, filepath.Join(f.projects, entry.Name()))
		}
	}
	if len(f.sessionQueue) == 0 {
		f.sessionQueue = slices.Collect(maps.Values(f.byPath))
	}
}

// popBatch removes up to sweepBatchSize items from the front of a queue, and returns them.
func popBatch[T any](queue *[]T) []T {
	size := min(len(*queue), sweepBatchSize)
	batch := (*queue)[:size]
	*queue = (*queue)[size:]
	return batch
}

// discoverSessions adds the new transcripts in a project's folder. It lists the folder only if that has changed.
func (f *follower) discoverSessions(folder string) {
	info, err := os.Stat(folder)
	if err != nil || !info.IsDir() {
		return
	}
	if info.ModTime().Equal(f.listedAt[folder]) {
		return
	}
	// A folder that has only just changed may change again without getting a new time, so it will be listed again.
	if time.Since(info.ModTime()).Abs() > modTimeResolution {
		f.listedAt[folder] = info.ModTime()
	}
	entries, _ := os.ReadDir(folder) // A folder that cannot be read has no sessions to add.
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		mayBeTranscript := strings.HasSuffix(path, transcriptExt) && !entry.IsDir()
		if !mayBeTranscript || f.byPath[path] != nil {
			continue
		}
		// A transcript that was only just created shows no dialect yet.
		dialect := detectDialect(path)
		if dialect == nil || dialect == claude.Transcript {
			f.add(&Session{path: path})
		} else if !f.warned[path] {
			f.warned[path] = true
			f.config.Warn("%s is not a transcript, so it is not followed; record it with `tasklog ingest`", path)
		}
	}
}
