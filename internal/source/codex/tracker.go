package codex

import (
	"path/filepath"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source"
)

// threadTracker learns which threads a process has loaded. A thread's commands and turns last no longer than that.
//
// Releases from 0.155.1 on hold a lock for each loaded thread, which can be seen on any system and from another
// container. Every release keeps the thread's rollout open for writing, which can be seen only on Linux.
// The files of the locks prove nothing by themselves, because a killed process leaves them behind.
type threadTracker struct {
	host     source.Host
	home     string
	liveness source.Liveness
	// hasUnlocked is true if the latest look found a thread only by its open rollout.
	hasUnlocked bool
}

func newThreadTracker(host source.Host, home string) source.Tracker {
	return &threadTracker{host: host, home: home, liveness: source.Liveness{Exited: map[string]bool{}}}
}

func (t *threadTracker) Refresh(search bool) source.Liveness {
	loaded := t.loadedThreads(search)
	for thread := range t.liveness.Alive {
		t.liveness.Exited[thread] = true
	}
	for thread := range loaded {
		delete(t.liveness.Exited, thread)
	}
	t.liveness.Alive = loaded
	return t.liveness
}

func (t *threadTracker) loadedThreads(search bool) map[string]bool {
	loaded := map[string]bool{}
	for _, lock := range t.host.List(filepath.Join(t.home, locksFolder)) {
		// The folder also has a lock of its own, which must be left alone.
		if thread := strings.TrimSuffix(lock.Name, ".lock"); source.IsUUID(thread) && t.host.IsLocked(lock.Path) {
			loaded[thread] = true
		}
	}
	// A search of all processes is worth its cost only while a thread without a lock may be alive.
	if !search && !t.hasUnlocked {
		return loaded
	}
	t.hasUnlocked = false
	for _, path := range t.host.OpenForWriting("codex", filepath.Join(t.home, sessionsFolder)) {
		if thread, _ := identify(path); thread != "" && !loaded[thread] {
			loaded[thread] = true
			t.hasUnlocked = true
		}
	}
	return loaded
}
