package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/outfile"
	"github.com/tasklog-dev/tasklog/internal/source/exec"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Forget removes from the recorder's folder all that it holds of some runs, such as pruned ones: their
// frames in spools, the output files of their commands, and the followers' checkpoints that name them.
// Only each run's ID and Session are used. A spool that a live recorder holds is left as it is, and is
// reported as an error.
func (r *Recorder) Forget(runs ...tasklog.Run) error {
	if r.config.Dir == "" {
		return nil
	}
	ids := map[string]bool{}
	for _, run := range runs {
		ids[run.ID] = true
		ids[run.Session] = true
	}
	delete(ids, "") // It would match every file that has an empty string.
	held, err := r.spools().Forget(func(run string) bool { return ids[run] })
	errs := []error{err}
	if held != nil {
		errs = append(errs, fmt.Errorf("a recorder still holds frames of a pruned run in %s", strings.Join(held, ", ")))
	}
	mentionsRuns := func(path string) bool { return mentions(path, ids) }
	// A whole checkpoint can be removed, because a follower can read the agent's own records again.
	for _, dir := range checkpointDirs() {
		errs = append(errs, removeFiles(r.subdir(dir), mentionsRuns))
	}
	// An output file belongs to the run of its command, whose session id is always a ULID. If the command was
	// an agent, the file also holds the frames of that agent's runs.
	commands := slices.DeleteFunc(slices.Clone(runs), func(run tasklog.Run) bool { return len(run.Session) != ulid.EncodedSize })
	belongsToRuns := func(path string) bool { return isOutputOf(path, commands) || mentionsRuns(path) }
	errs = append(errs, removeFiles(string(outfile.In(r.config.Dir)), belongsToRuns))
	return errors.Join(errs...)
}

// removeFiles removes the entries of a folder that match. A missing folder is not an error.
func removeFiles(folder string, matches func(path string) bool) error {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if path := filepath.Join(folder, entry.Name()); matches(path) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// mentions reports whether a file has one of the ids as a JSON string.
func mentions(path string, ids map[string]bool) bool {
	text, _ := os.ReadFile(path) // A file that cannot be read mentions nothing.
	for word := range bytes.SplitSeq(text, []byte(`"`)) {
		if ids[string(word)] {
			return true
		}
	}
	return false
}

// isOutputOf reports whether an output file, which is named after its task, is that of one of the runs.
func isOutputOf(path string, runs []tasklog.Run) bool {
	task := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	return slices.ContainsFunc(runs, func(run tasklog.Run) bool { return run.ID == stored.RunID(exec.Dialect.Name, run.Session, task) })
}
