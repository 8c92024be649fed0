package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// Forget removes the lines of some runs from every spool in the folder, whichever log it is meant for,
// and the lines whose run cannot be told. It leaves alone a spool that a recorder holds, and returns
// the paths of those that have such runs.
func (s Dir) Forget(isErased func(run string) bool) (held []string, err error) {
	for _, path := range s.withSuffix(spoolSuffix, damagedSuffix) {
		inUse, err := forgetIn(path, isErased)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("remove erased runs from %s: %w", path, err)
		}
		if inUse {
			held = append(held, path)
		}
	}
	return held, nil
}

func forgetIn(path string, isErased func(run string) bool) (inUse bool, err error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	if err != nil {
		return false, err
	}
	defer lock.Close()
	text, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	var kept [][]byte
	erased, unknown := 0, 0
	for line := range bytes.Lines(text) {
		switch run := runOfLine(line); {
		case bytes.HasPrefix(line, []byte(Magic)):
			kept = append(kept, line)
		case run == "":
			unknown++
		case isErased(run):
			erased++
		default:
			kept = append(kept, line)
		}
	}
	switch {
	case !locked:
		return erased > 0, nil
	case erased+unknown == 0:
		return false, nil
	case len(kept) <= 1:
		return false, os.Remove(path)
	}
	return false, renameio.WriteFile(path, bytes.Join(kept, nil), 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// runOfLine returns "" for a line that is damaged.
func runOfLine(text []byte) string {
	var line spoolLine
	hasSum := bytes.Contains(text[max(len(text)-32, 0):], []byte(`"sum":`))
	if codec.Unmarshal(text, &line) != nil || hasSum && !codec.HasValidChecksum(text) {
		return ""
	}
	if line.Recording != nil {
		return line.Recording.ID
	}
	return line.Run
}
