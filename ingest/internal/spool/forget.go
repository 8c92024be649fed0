package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Forget removes the lines of erased runs from every spool in the folder, whichever log it is meant for and
// even if it was set aside as damaged. It also removes damaged lines, because they may belong to such a run.
//
// A spool that a recorder has locked is left alone. Forget returns the paths of those that have erased runs.
func (d Dir) Forget(isErased func(run string) bool) (inUse []string, err error) {
	for _, path := range d.list(spoolSuffix, damagedSuffix) {
		blocked, err := forgetInSpool(path, isErased)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("remove erased runs from %s: %w", path, err)
		}
		if blocked {
			inUse = append(inUse, path)
		}
	}
	return inUse, nil
}

// forgetInSpool does the work of [Dir.Forget] for one spool. blocked is true if the spool has lines of
// erased runs, but another process has it locked.
func forgetInSpool(path string, isErased func(run string) bool) (blocked bool, err error) {
	lock := newLock(path)
	locked, err := lock.TryLock()
	if err != nil {
		return false, err
	}
	defer lock.Close()
	text, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}

	kept, erased, damaged := filterLines(text, isErased)
	onlyHeaderLeft := len(kept) <= 1
	switch {
	case !locked:
		return erased > 0, nil
	case erased+damaged == 0:
		return false, nil
	case onlyHeaderLeft:
		return false, os.Remove(path)
	default:
		return false, renameio.WriteFile(path, bytes.Join(kept, nil), 0o600, renameio.WithTempDir(filepath.Dir(path)))
	}
}

// filterLines returns the lines of a spool that stay, which include its header, and counts the others.
func filterLines(text []byte, isErased func(run string) bool) (kept [][]byte, erased, damaged int) {
	for line := range bytes.Lines(text) {
		isHeader := bytes.HasPrefix(line, []byte(Magic))
		run := runOfLine(line)
		switch {
		case isHeader:
			kept = append(kept, line)
		case run == "":
			damaged++
		case isErased(run):
			erased++
		default:
			kept = append(kept, line)
		}
	}
	return kept, erased, damaged
}

// runOfLine returns the id of the run that a line belongs to, or "" if the line is damaged.
func runOfLine(text []byte) string {
	// The header may be damaged, so the end of the line itself must show whether it has a checksum.
	const endSize = 32
	end := text[max(len(text)-endSize, 0):]
	hasChecksum := bytes.Contains(end, []byte(checksumKey))

	line, intact := parseLine(text, hasChecksum)
	switch {
	case !intact:
		return ""
	case line.Recording != nil:
		return line.Recording.ID
	default:
		return line.Run
	}
}
