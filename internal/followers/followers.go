// Package followers lets only one process at a time follow a target into a log, and lets others see who does.
//
// Each target has two files in a recorder's folder. The follower holds a lock on one for as long as it runs, and
// keeps its [State] in the other. The state outlasts the follower, so that the next one knows the last event.
package followers

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/subdir"
)

const (
	folderName = "followers"
	// lockInterval is how often a follower that stands by tries the lock.
	lockInterval = time.Second
	// saveInterval is how often a follower saves a state that has changed, and looks for its folder.
	saveInterval = 2 * time.Second
)

// errFolderGone means that the recorder's folder was deleted while a follower ran.
var errFolderGone = errors.New("TASKLOG_HOME was deleted, so following has stopped")

// Target is what a follower records, and where to.
type Target struct {
	Source tasklog.Source `json:"source"`
	// Name is a folder without links in its path, or a server.
	Name string `json:"target"`
	// Log is the name of the log.
	Log string `json:"log"`
}

// State is what a follower has done. Its JSON form is also part of `tasklog status --json`.
type State struct {
	Target
	PID int `json:"pid,omitzero"`
	// Started is true once the follower knows what there is to follow.
	Started bool `json:"started"`
	// Sessions counts those that exist, Unread those that the follower has yet to catch up with, and Live those
	// that are running. They are 0 for a server.
	Sessions int `json:"sessions"`
	Unread   int `json:"unread"`
	Live     int `json:"live"`
	// LastEventAt is when a frame was last new to the log.
	LastEventAt time.Time `json:"last_event_at,omitzero"`
	// Problem says why nothing is being recorded now.
	Problem string `json:"problem,omitempty"`
}

func (t Target) stem(dir string) string {
	sum := sha256.Sum256(codec.MustMarshal(t))
	return filepath.Join(dir, folderName, fmt.Sprintf("%s-%x", t.Source, sum[:8]))
}

// Running returns the state of each follower that is running with a recorder's folder, ordered by source and target.
func Running(dir string) []State {
	entries, _ := os.ReadDir(filepath.Join(dir, folderName)) // There is no folder until the first follower.
	var states []State
	for _, entry := range entries {
		stem, isLock := strings.CutSuffix(filepath.Join(dir, folderName, entry.Name()), ".lock")
		if !isLock || !isHeld(stem+".lock") {
			continue
		}
		if state := readState(stem); state.Source != "" {
			states = append(states, state)
		}
	}
	slices.SortFunc(states, func(a, b State) int { return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Name, b.Name)) })
	return states
}

func isHeld(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// readState returns the saved state, or the zero value if there is none.
func readState(stem string) State {
	var state State
	data, _ := os.ReadFile(stem + ".json")
	_ = codec.Unmarshal(data, &state)
	return state
}

// Slot is the right to follow a target. It is safe for concurrent use.
type Slot struct {
	// stem is the path of the target's two files without their suffixes. It is empty if there is no folder.
	stem string

	mu           sync.Mutex
	state, saved State
}

// Hold calls follow while it holds the slot of a target. If another process has that, it first calls onWait and
// waits. The context of follow ends with errFolderGone if dir is deleted. If dir is empty, there is no lock.
func Hold(ctx context.Context, dir string, target Target, onWait func(holder State), follow func(context.Context, *Slot) error) error {
	if dir == "" {
		return follow(ctx, &Slot{})
	}
	if err := subdir.Make(filepath.Join(dir, folderName)); err != nil {
		return err
	}
	slot := &Slot{stem: target.stem(dir)}
	lock := flock.New(slot.stem + ".lock")
	defer lock.Close()
	if isHeld(lock.Path()) {
		onWait(readState(slot.stem))
	}
	if _, err := lock.TryLockContext(ctx, lockInterval); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	slot.state = State{Target: target, PID: os.Getpid(), LastEventAt: readState(slot.stem).LastEventAt}
	slot.save()
	defer slot.save()

	followCtx, cancel := context.WithCancelCause(ctx)
	var saving sync.WaitGroup
	saving.Go(func() { cancel(slot.keepSaving(followCtx, lock)) })
	err := follow(followCtx, slot)
	cancel(nil)
	saving.Wait()
	if cause := context.Cause(followCtx); errors.Is(cause, errFolderGone) {
		return cause
	}
	return err
}

// keepSaving saves the state from time to time, until ctx ends or the lock's file is gone.
func (s *Slot) keepSaving(ctx context.Context, lock *flock.Flock) error {
	held, _ := lock.Stat() // If this fails, SameFile reports false.
	for backoff.SleepToMultiple(ctx, saveInterval) == nil {
		current, err := os.Stat(lock.Path())
		wasReplaced := err == nil && !os.SameFile(held, current)
		if errors.Is(err, os.ErrNotExist) || wasReplaced {
			return errFolderGone
		}
		s.save()
	}
	return nil
}

// Update changes the state. Others see that within a few seconds, and at once if the follower has just started or
// caught up.
func (s *Slot) Update(change func(*State)) {
	s.mu.Lock()
	change(&s.state)
	justStarted := s.state.Started != s.saved.Started
	justCaughtUp := s.state.Unread == 0 && s.saved.Unread > 0
	s.mu.Unlock()
	if justStarted || justCaughtUp {
		s.save()
	}
}

// save writes the state if it has changed. A failure costs only the accuracy of `tasklog status`.
func (s *Slot) save() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stem == "" || s.state == s.saved {
		return
	}
	staged := s.stem + ".new"
	if err := os.WriteFile(staged, codec.MustMarshal(s.state), 0o600); err != nil {
		return
	}
	if err := os.Rename(staged, s.stem+".json"); err != nil {
		return
	}
	s.saved = s.state
}
