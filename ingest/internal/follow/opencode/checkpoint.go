package opencode

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/tasklog-dev/tasklog/internal/source/opencode"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/subdir"
)

// lockPollInterval is how often a follower on standby tries to take the lock.
const lockPollInterval = 250 * time.Millisecond

// checkpoint is how far a server has been followed. Its times are by the server's clock.
type checkpoint struct {
	// CompleteUntil is the time up to which no event was missed.
	CompleteUntil time.Time `json:"heard,omitzero"`
	// ServerProcess identifies the server's process, so that the next follower can tell whether it has restarted.
	ServerProcess string `json:"process,omitempty"`
	// OpenTasks holds the tasks whose end had not been seen.
	OpenTasks []opencode.Task `json:"open,omitempty"`
}

// checkpointFile keeps a checkpoint from one follower to the next. Whoever holds its lock is the only follower
// of that server for that log. The zero value keeps nothing and locks nothing.
type checkpointFile struct {
	path string
	lock *flock.Flock
	// content is what the file is known to hold. It lets save skip a write that would change nothing.
	content []byte
}

// openCheckpointFile locks the file for a key. If another follower holds the lock, it calls onWait and waits.
// If dir is empty, it returns the zero value.
func openCheckpointFile(ctx context.Context, dir, key string, onWait func()) (*checkpointFile, error) {
	if dir == "" {
		return &checkpointFile{}, nil
	}
	if err := subdir.Make(dir); err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(key))
	stem := filepath.Join(dir, fmt.Sprintf("opencode-%x", sum[:8]))
	file := &checkpointFile{path: stem + ".json", lock: flock.New(stem + ".lock")}
	locked, err := file.lock.TryLock()
	if err == nil && !locked {
		onWait()
		_, err = file.lock.TryLockContext(ctx, lockPollInterval)
	}
	return file, err
}

// load returns the zero checkpoint if there is no file, and also along with any error.
func (f *checkpointFile) load() (checkpoint, error) {
	data, err := os.ReadFile(f.path)
	if errors.Is(err, os.ErrNotExist) {
		return checkpoint{}, nil
	}
	if err != nil {
		return checkpoint{}, err
	}
	f.content = data
	var saved checkpoint
	if err := codec.Unmarshal(data, &saved); err != nil {
		return checkpoint{}, fmt.Errorf("read %s: %w", f.path, err)
	}
	return saved, nil
}

// save replaces the file atomically, unless it already holds the checkpoint.
func (f *checkpointFile) save(c checkpoint) error {
	data, err := codec.Marshal(c)
	if err != nil {
		return err
	}
	if f.path == "" || bytes.Equal(data, f.content) {
		return nil
	}
	if err := renameio.WriteFile(f.path, data, 0o600, renameio.WithTempDir(filepath.Dir(f.path))); err != nil {
		return err
	}
	f.content = data
	return nil
}

// close releases the lock.
func (f *checkpointFile) close() error {
	if f.lock == nil {
		return nil
	}
	return f.lock.Close()
}
