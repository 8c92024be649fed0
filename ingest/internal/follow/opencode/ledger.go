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
)

// place is how far a server has been followed. Its times are by the server's clock.
type place struct {
	// Heard is the time up to which nothing was missed.
	Heard   time.Time `json:"heard,omitzero"`
	Process string    `json:"process,omitempty"`
	// Open holds the tasks that had not ended by then.
	Open []opencode.Task `json:"open,omitempty"`
}

// ledger keeps a place in a file, from one follower to the next. Whoever holds it is the only one
// to follow its server into its log. The zero ledger keeps nothing.
type ledger struct {
	path  string
	lock  *flock.Flock
	saved []byte
}

// openLedger waits until no other follower holds the ledger, and calls busy if one does.
func openLedger(ctx context.Context, dir, name string, busy func()) (*ledger, error) {
	if dir == "" {
		return &ledger{}, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(name))
	stem := filepath.Join(dir, fmt.Sprintf("opencode-%x", sum[:8]))
	l := &ledger{path: stem + ".json", lock: flock.New(stem + ".lock")}
	locked, err := l.lock.TryLock()
	if err == nil && !locked {
		busy()
		_, err = l.lock.TryLockContext(ctx, 250*time.Millisecond)
	}
	return l, err
}

func (l *ledger) load() (p place, err error) {
	if l.saved, err = os.ReadFile(l.path); errors.Is(err, os.ErrNotExist) {
		return p, nil
	} else if err != nil {
		return p, err
	}
	if err := codec.Unmarshal(l.saved, &p); err != nil {
		return place{}, fmt.Errorf("read %s: %w", l.path, err)
	}
	return p, nil
}

func (l *ledger) save(p place) error {
	data, err := codec.Marshal(p)
	if err != nil || l.path == "" || bytes.Equal(data, l.saved) {
		return err
	}
	if err := renameio.WriteFile(l.path, data, 0o600, renameio.WithTempDir(filepath.Dir(l.path))); err != nil {
		return err
	}
	l.saved = data
	return nil
}

func (l *ledger) close() error {
	if l.lock == nil {
		return nil
	}
	return l.lock.Close()
}
