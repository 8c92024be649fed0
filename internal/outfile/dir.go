// Package outfile writes the output files of `tasklog exec`, and reads the output file of any task.
//
// A [Dir] holds one file for each command. A [File] is only appended to and stays within its size limit.
// Its writer holds a lock on it, which shows other processes that the command's supervisor is alive.
// [Dir.Open] does not trust the path in a task's view, so the log cannot make it read an unrelated file.
package outfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

const (
	fileExtension = ".log"
	// retention is how long a file is kept after its last write.
	retention = 14 * 24 * time.Hour
	// sweepInterval is the least time between two sweeps of a folder.
	sweepInterval = 24 * time.Hour
	// sweepStampName names the file whose modification time is that of the last sweep.
	sweepStampName = "swept"
)

// Dir is the folder of one user's output files.
type Dir string

// In returns the folder of output files within a recorder's folder.
func In(recorderDir string) Dir { return Dir(filepath.Join(recorderDir, "output")) }

// Prepare creates the folder, and checks that files can be created in it.
func (d Dir) Prepare() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	if err := unix.Access(string(d), unix.W_OK); err != nil {
		return &fs.PathError{Op: "write to", Path: string(d), Err: err}
	}
	return nil
}

// path returns the path of a task's file. The path is inside the folder even if the id contains slashes.
func (d Dir) path(taskID string) string {
	return filepath.Join(string(d), filepath.Base(taskID+fileExtension))
}

// InUse reports whether a supervisor on this machine holds the lock on a task's file.
func (d Dir) InUse(taskID string) bool { return isLocked(d.path(taskID)) }

// isLocked reports whether a writer holds the file's lock. A file that cannot be opened counts as unlocked.
func isLocked(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	acquired, err := lock.TryRLock()
	return err == nil && !acquired
}

// Sweep removes the output files that have expired and are not in use. It does nothing if the folder was
// swept within the last day. It ignores errors, because a later sweep tries again.
func (d Dir) Sweep(now time.Time) {
	stampPath := filepath.Join(string(d), sweepStampName)
	stamp, err := os.Stat(stampPath)
	sweptRecently := err == nil && now.Sub(stamp.ModTime()) < sweepInterval
	if sweptRecently {
		return
	}
	_ = os.WriteFile(stampPath, []byte(now.Format(time.RFC3339)), 0o600)

	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		path := filepath.Join(string(d), entry.Name())
		if isExpiredOutput(entry, now) && !isLocked(path) {
			_ = os.Remove(path)
		}
	}
}

func isExpiredOutput(entry fs.DirEntry, now time.Time) bool {
	if filepath.Ext(entry.Name()) != fileExtension {
		return false
	}
	info, err := entry.Info()
	return err == nil && now.Sub(info.ModTime()) > retention
}
