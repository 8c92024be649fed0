package daemon

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/source/exec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// wipe removes the bytes of every pruned run from the home. No server may be running.
func (h Home) wipe(logger *slog.Logger) error {
	runs, err := h.store().Wipe()
	if err != nil || len(runs) == 0 {
		return err
	}
	// Nobody can tell whose bytes were set aside as unreadable, so those go too.
	errs := []error{os.RemoveAll(h.Aside()), os.RemoveAll(h.Path(SnapshotFile))}

	ids := map[string]bool{}
	for _, run := range runs {
		ids[run.ID], ids[run.Session] = true, true
	}
	held, err := record.Dir{Dir: h.Path(SpoolDir)}.Forget(func(run string) bool { return ids[run] })
	errs = append(errs, err)
	if held != nil {
		errs = append(errs, fmt.Errorf("a recorder still holds frames of a pruned run in %s", strings.Join(held, ", ")))
	}
	// What followers remember can be had again from the agents' own files.
	for _, folder := range []string{ClaudeDir, FollowDir} {
		errs = append(errs, h.removeFiles(folder, func(path string) bool { return mentions(path, ids) }))
	}
	// The output of `exec` holds the frames of an agent that it ran, too.
	commands := slices.DeleteFunc(slices.Clone(runs), func(run eventlog.Run) bool { return len(run.Session) != ulid.EncodedSize })
	errs = append(errs, h.removeFiles(OutputDir, func(path string) bool { return isOutputOf(path, commands) || mentions(path, ids) }))
	logger.Info("the bytes of pruned runs were wiped", "runs", len(runs))
	return errors.Join(errs...)
}

func (h Home) removeFiles(folder string, doomed func(path string) bool) error {
	entries, err := os.ReadDir(h.Path(folder))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if path := filepath.Join(h.Path(folder), entry.Name()); doomed(path) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// mentions reports whether a file has one of the ids as a JSON string.
func mentions(path string, ids map[string]bool) bool {
	text, _ := os.ReadFile(path) // one that is gone mentions nothing
	for word := range bytes.SplitSeq(text, []byte(`"`)) {
		if ids[string(word)] {
			return true
		}
	}
	return false
}

// isOutputOf reports whether an output file, which is named after its task, is that of one of the runs.
func isOutputOf(path string, runs []eventlog.Run) bool {
	task := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	return slices.ContainsFunc(runs, func(run eventlog.Run) bool { return run.ID == stored.RunID(exec.Dialect.Name, run.Session, task) })
}
